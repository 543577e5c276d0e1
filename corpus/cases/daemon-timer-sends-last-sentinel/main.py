import queue
import threading
from pathlib import Path

events = queue.SimpleQueue()


def gather_batch():
    Path("batch.txt").write_text(",".join(iter(events.get, None)))


window = threading.Timer(8, events.put, [None])
window.daemon = True
window.start()
threading.Thread(target=gather_batch).start()
events.put("login")
