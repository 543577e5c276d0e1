import argparse
import shlex
import time
from multiprocessing.pool import ThreadPool

JOBS = ["--width 100 a.png", "--width 200 b.png", "--width wide c.png", "--width 50 d.png"]


def resize(line):
    parser = argparse.ArgumentParser(prog="resize")
    parser.add_argument("--width", type=int)
    parser.add_argument("image")
    options = parser.parse_args(shlex.split(line))
    time.sleep(0.1)
    return f"{options.image} at {options.width}"


def run_batch(lines):
    with ThreadPool(3) as pool:
        return pool.map(resize, lines, chunksize=1)


print(*run_batch(JOBS), sep="\n")
