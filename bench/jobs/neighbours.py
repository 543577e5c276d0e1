"""neighbours.py PROCESSES DESCRIPTORS: idle processes that have nothing to do with the job."""

import os
import signal
import sys

for _ in range(int(sys.argv[2])):
    os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
for _ in range(int(sys.argv[1])):
    os.posix_spawnp("sleep", ["sleep", "3600"], {})
print("ready", flush=True)
signal.pause()
