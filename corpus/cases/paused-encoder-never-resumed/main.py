import atexit
import contextlib
import multiprocessing
import os
import signal
import time
from pathlib import Path


def encode_clips(clips, started):
    started.set()
    while True:
        Path(clips.get()).touch()


def make_thumbnails(clips):
    while True:
        Path(f"{clips.get()}.jpg").touch()


@contextlib.contextmanager
def paused(process):
    os.kill(process.pid, signal.SIGSTOP)
    time.sleep(0.2)
    yield
    os.kill(process.pid, signal.SIGCONT)


def main():
    atexit.register(Path("library.closed").touch)
    context = multiprocessing.get_context("fork")
    started, clips, stills = context.Event(), context.SimpleQueue(), context.SimpleQueue()
    context.Process(target=make_thumbnails, args=(stills,), daemon=True).start()
    encoder = context.Process(target=encode_clips, args=(clips, started), daemon=True)
    encoder.start()
    started.wait()
    clips.put("holiday.mp4")
    with paused(encoder):
        print(Path("live/stream.m3u8").read_text())


if __name__ == "__main__":
    main()
