import atexit
import threading
import time
from pathlib import Path

heat = [8.0, 4.0, 2.0, 1.0]
widths = [4, 4, 2, 4]
generation = threading.Barrier(len(heat))


def relax(strip):
    for step in range(4):
        heat[strip] += heat[strip - 1] / (widths[strip] - step)
        generation.wait()


def plot():
    while True:
        Path("plot.txt").write_text(" ".join(f"{value:.1f}" for value in heat))
        time.sleep(1.5)


atexit.register(lambda: Path("state.txt").write_text(repr(heat)))
threading.Thread(target=plot, daemon=True).start()
for strip in range(len(heat)):
    threading.Thread(target=relax, args=(strip,), name=f"strip-{strip}").start()
