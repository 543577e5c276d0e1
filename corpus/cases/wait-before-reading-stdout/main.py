import logging
import logging.handlers
import queue
import subprocess


def list_frames(count):
    lister = subprocess.Popen(["seq", "-f", "frame-%06g.png", str(count)], stdout=subprocess.PIPE, text=True)
    if lister.wait() != 0:
        raise RuntimeError("could not list the frames")
    return lister.stdout.read().split()


def main():
    records = queue.Queue()
    listener = logging.handlers.QueueListener(records, logging.FileHandler("render.log"))
    listener.start()
    logging.basicConfig(level=logging.INFO, handlers=[logging.handlers.QueueHandler(records)])
    for count in (24, 240, 24000):
        logging.info("%d frames", len(list_frames(count)))
    listener.stop()


main()
