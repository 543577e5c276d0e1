import atexit
import socket
import urllib.request
from pathlib import Path

collector = socket.create_server(("127.0.0.1", 0))


def send_usage(report):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        opener.open(f"http://127.0.0.1:{collector.getsockname()[1]}/usage", data=report, timeout=8)
    except OSError:
        Path("usage.spool").write_bytes(report)


atexit.register(send_usage, b"command=format files=3")
print("3 files formatted")
