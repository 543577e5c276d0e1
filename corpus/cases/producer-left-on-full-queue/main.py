import atexit
import queue
import sched
import threading
from pathlib import Path


def scan_pages(pages):
    for number in range(500):
        pages.put((number, "total due" if number == 12 else "terms"))
    pages.put(None)


def find_invoice(pages):
    for number, text in iter(pages.get, None):
        if "total" in text:
            return number


chores = sched.scheduler()
chores.enter(1800, 0, Path("lamp-off").touch)
threading.Thread(target=chores.run, name="chores", daemon=True).start()
pages = queue.Queue(maxsize=8)
threading.Thread(target=scan_pages, args=(pages,)).start()
found = find_invoice(pages)
atexit.register(Path("found.txt").write_text, f"page {found}\n")
