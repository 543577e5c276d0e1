import sys
import time

while block := sys.stdin.buffer.read(32768):
    sys.stdout.buffer.write(block)
    sys.stdout.buffer.flush()
    time.sleep(0.1)
