import queue
import threading
import time
import weakref
from pathlib import Path

local = threading.local()


class Upload:
    pass


def write_journal(entries):
    Path("journal.txt").write_text("\n".join(iter(entries.get, None)))


def open_journal():
    entries = queue.Queue()
    entries.put("upload opened")
    threading.Thread(target=write_journal, args=(entries,), daemon=False).start()
    local.upload = Upload()
    weakref.finalize(local.upload, entries.put, None)


def handle_upload(accepted):
    open_journal()
    accepted.set()
    time.sleep(10)


accepted = threading.Event()
threading.Thread(target=handle_upload, args=(accepted,), daemon=True).start()
accepted.wait()
print("upload accepted")
