"""starts.py threads|forks|workers COUNT: starts that many, one after another, and waits for each."""

import os
import sys

kind, count = sys.argv[1], int(sys.argv[2])
if kind == "threads":
    from threading import Thread as Runner
elif kind == "workers":
    from multiprocessing import get_context

    Runner = get_context("fork").Process

for _ in range(count):
    if kind == "forks":
        os.waitpid(os.fork() or os._exit(0), 0)
    else:
        runner = Runner(target=int)
        runner.start()
        runner.join()
