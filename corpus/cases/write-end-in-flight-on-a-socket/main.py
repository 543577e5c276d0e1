import os
import socket
import time
from pathlib import Path


def serve_one(control):
    time.sleep(10)
    request, (reply,), _, _ = socket.recv_fds(control, 64, 1)
    os.write(reply, request.upper())


def ask(control, request):
    readable, writable = os.pipe()
    socket.send_fds(control, [request], [writable])
    os.close(writable)
    control.close()
    with open(readable, "rb") as reply:
        return reply.read()


ours, theirs = socket.socketpair()
if (pid := os.fork()) == 0:
    ours.close()
    serve_one(theirs)
    os._exit(0)
theirs.close()
assert (answer := ask(ours, b"status")) == b"STATUS"
Path("answer.txt").write_bytes(answer)
os.waitpid(pid, 0)
