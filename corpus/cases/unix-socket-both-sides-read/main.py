import socket
import subprocess
import sys
import threading
import time
from pathlib import Path


def check_spelling(text):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("speller.sock")
        connection.sendall(text.encode())
        return connection.recv(4096).decode()


def keep_draft(text):
    while True:
        Path("draft.txt").write_text(text)
        time.sleep(4)


text = "the quick brwon fox"
threading.Thread(target=keep_draft, args=(text,), daemon=True).start()
speller = subprocess.Popen([sys.executable, "speller.py"], stdout=subprocess.PIPE)
speller.stdout.readline()
print(check_spelling(text))
speller.terminate()
