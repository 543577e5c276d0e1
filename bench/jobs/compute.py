"""compute.py ROUNDS: one thread that only computes."""

import sys

total = 0
for number in range(int(sys.argv[1]) * 1_000_000):
    total += number * number % 7
