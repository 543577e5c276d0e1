import atexit
import json
import queue
import sys
import threading
import time
from pathlib import Path


class Channel:
    def __init__(self, path, encode):
        self.path, self.encode = path, encode
        self.pending = queue.Queue()
        threading.Thread(target=self.write_out, name=path, daemon=True).start()
        atexit.register(self.pending.join)

    def write_out(self):
        while True:
            line = self.encode(self.pending.get())
            with open(self.path, "a") as out:
                out.write(line + "\n")
            self.pending.task_done()


atexit.register(Path("run.closed").touch)
notes, scalars = Channel("notes.txt", str), Channel("scalars.jsonl", json.dumps)
for epoch in range(4):
    notes.pending.put(f"epoch {epoch}")
    scalars.pending.put({"epoch": epoch, "classes": {1, 2} if epoch == 2 else [1, 2]})
    time.sleep(0.05)
sys.exit(4)
