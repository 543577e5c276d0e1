import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

import requests


def archive(documents):
    while True:
        Path("archive.json").write_text(documents.get())


def start_gateway():
    subprocess.run(["sh", "-c", '"$0" gateway.py >gateway.log 2>&1 &', sys.executable], check=True)
    while not Path("gateway.port").exists():
        time.sleep(0.05)
    return int(Path("gateway.port").read_text())


def fetch_rates(port):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{port}/rates").text


documents = queue.Queue()
threading.Thread(target=archive, args=(documents,), daemon=True).start()
documents.put(fetch_rates(start_gateway()))
