import atexit
import queue
import threading
import time
import weakref
from pathlib import Path


def index_documents(inbox):
    while (document := inbox.get()) is not None:
        print("indexed", document)


class Indexer:
    def __init__(self):
        self.inbox = queue.SimpleQueue()
        threading.Thread(target=index_documents, args=(self.inbox,)).start()
        weakref.finalize(self, self.inbox.put, None)


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
atexit.register(Path("index.txt").write_text, "closed\n")
indexer = Indexer()
indexer.inbox.put("manual")
