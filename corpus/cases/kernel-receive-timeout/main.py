import socket
import struct
from pathlib import Path


def collect_changes(channel, quiet):
    channel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", quiet, 0))
    changes = []
    while True:
        try:
            changes.append(channel.recv(256).decode())
        except BlockingIOError:
            return changes


inbox, outbox = socket.socketpair(type=socket.SOCK_SEQPACKET)
for name in (b"style.css", b"index.html"):
    outbox.send(name)
Path("rebuilt.txt").write_text("\n".join(collect_changes(inbox, 9)))
