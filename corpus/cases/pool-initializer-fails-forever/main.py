import multiprocessing
import time
from pathlib import Path


def load_model():
    time.sleep(1)
    Path("weights.bin").read_bytes()


def score_all():
    with multiprocessing.Pool(1, load_model) as pool:
        return pool.map(abs, range(8))


if __name__ == "__main__":
    print(score_all())
