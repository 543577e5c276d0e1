import logging
import logging.handlers
import queue
import threading
import time
from pathlib import Path


def download(name, done):
    time.sleep(0.2)
    done.append(name)
    logging.info("fetched %s", name)


def summarize_when_done(done):
    for thread in threading.enumerate():
        if thread not in (threading.current_thread(), threading.main_thread()):
            thread.join()
    Path("summary.txt").write_text(f"{len(done)} files\n")


def main():
    records = queue.Queue()
    logging.basicConfig(level=logging.INFO, handlers=[logging.handlers.QueueHandler(records)])
    logging.handlers.QueueListener(records, logging.StreamHandler()).start()
    done = []
    for name in ["a.csv", "b.csv", "c.csv"]:
        threading.Thread(target=download, args=(name, done)).start()
    threading.Thread(target=summarize_when_done, args=(done,)).start()


main()
