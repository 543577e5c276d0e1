import os
import queue
import threading
import time
from pathlib import Path


def render(requests):
    while True:
        name = requests.get()
        Path(name).write_text(f"contents of {name}\n")
        requests.task_done()


def hand_over(command, grace):
    threading.main_thread().join()
    time.sleep(grace)
    os.execvp(command[0], command)


requests = queue.Queue()
threading.Thread(target=render, args=(requests,)).start()
threading.Thread(target=hand_over, args=(["sh", "-c", "cat *.page > packed.txt"], 10), daemon=True).start()
for name in ["one.page", "two.page"]:
    requests.put(name)
requests.join()
