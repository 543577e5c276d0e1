"""sticks.py exit|running SECONDS: works for that long, prints the time, and hangs in a way that can be proven."""

import queue
import sys
import threading
import time

until = time.monotonic() + float(sys.argv[2])
while time.monotonic() < until:
    sum(range(10_000))
print(time.monotonic(), flush=True)
if sys.argv[1] == "exit":
    threading.Thread(target=queue.Queue().get).start()
else:
    lock = threading.Lock()
    with lock, lock:
        pass
