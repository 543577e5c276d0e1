import atexit
import socket
import threading
import time
from pathlib import Path


def make_cache(entries):
    table, disk = threading.Lock(), threading.Lock()

    def evict():
        with table:
            oldest = min(entries)
            time.sleep(0.3)
            with disk:
                Path(oldest).write_text(entries.pop(oldest))

    def write_back():
        with disk:
            Path("journal").write_text("begin\n")
            time.sleep(0.3)
            with table:
                Path("journal").write_text(repr(entries))

    return evict, write_back


def take_invalidations(channel, entries):
    while key := channel.recv(64):
        entries.pop(key.decode(), None)


entries = {"alpha": "1", "beta": "2"}
atexit.register(lambda: Path("keys.txt").write_text(" ".join(entries)))
inbound, outbound = socket.socketpair()
threading.Thread(target=take_invalidations, args=(inbound, entries), daemon=True).start()
for chore in make_cache(entries):
    threading.Thread(target=chore).start()
