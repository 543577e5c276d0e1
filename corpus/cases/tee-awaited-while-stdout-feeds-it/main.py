import atexit
import os
import subprocess
import sys
import threading
import time
from pathlib import Path


def finish_transcript(copier):
    sys.stdout.flush()
    copier.stdin.close()
    copier.wait()


def start_transcript(path):
    copier = subprocess.Popen(["tee", path], stdin=subprocess.PIPE)
    os.dup2(copier.stdin.fileno(), sys.stdout.fileno())
    os.dup2(copier.stdin.fileno(), sys.stderr.fileno())
    atexit.register(finish_transcript, copier)


def sample_load():
    while True:
        Path("load").write_text(str(os.getloadavg()))
        time.sleep(2)


start_transcript("train.log")
threading.Thread(target=sample_load, daemon=True).start()
for epoch in range(1, 4):
    print(f"epoch {epoch} loss {1 / epoch:.3f}")
