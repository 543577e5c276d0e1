import atexit
import socket
from pathlib import Path


def connect(address, patience):
    link = socket.socket()
    link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, patience * 1000)
    link.connect(address)
    return link


def ship(link, payload):
    try:
        link.sendall(payload)
    except OSError:
        Path("spool.bin").write_bytes(payload)


listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
link = connect(listener.getsockname(), 9)
collector, _ = listener.accept()
atexit.register(ship, link, bytes(2_000_000))
print("profile recorded")
