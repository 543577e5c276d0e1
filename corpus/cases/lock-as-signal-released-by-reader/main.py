import subprocess
import threading
from pathlib import Path


class Reply:
    def __init__(self):
        self.arrived = threading.Lock()
        self.arrived.acquire()
        self.text = None

    def deliver(self, text):
        self.text = text
        self.arrived.release()

    def result(self):
        with self.arrived:
            return self.text


def read_replies(stream, pending):
    for line in stream:
        pending.pop(0).deliver(line)


reply = Reply()
with subprocess.Popen(["sh", "-c", "sleep 9; echo calibrated"], stdout=subprocess.PIPE, text=True) as instrument:
    threading.Thread(target=read_replies, args=(instrument.stdout, [reply]), daemon=True).start()
    Path("reply.txt").write_text(reply.result())
