import queue
import socket
import subprocess
import sys
import threading
from pathlib import Path


def upload(receiver, port, blocks):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        for _ in range(blocks):
            connection.sendall(bytes(16384))
            connection.recv(1)
    receiver.wait()
    Path("uploaded.txt").write_text(f"{blocks} blocks\n")


def show_notices(notices):
    while True:
        print(notices.get(), flush=True)


threading.Thread(target=show_notices, args=(queue.Queue(),), daemon=True).start()
receiver = subprocess.Popen([sys.executable, "receiver.py"], stdout=subprocess.PIPE)
threading.Thread(target=upload, args=(receiver, int(receiver.stdout.readline()), 90)).start()
