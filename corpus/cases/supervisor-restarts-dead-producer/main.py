import queue
import threading
import time
from pathlib import Path


def read_quotes(quotes, attempt):
    quotes.put(101)
    if attempt == 0:
        raise ConnectionResetError("feed dropped")
    quotes.put(103)
    quotes.put(None)


def supervise(quotes):
    for attempt in range(2):
        reader = threading.Thread(target=read_quotes, args=(quotes, attempt))
        reader.start()
        reader.join()
        time.sleep(9)


quotes = queue.Queue()
threading.Thread(target=supervise, args=(quotes,), daemon=True).start()
Path("quotes.txt").write_text(repr(list(iter(quotes.get, None))))
