import multiprocessing
from concurrent.futures import ProcessPoolExecutor, as_completed


def find_rate(target):
    low, high = 0.0, target
    while high - low > 1e-12:
        middle = (low + high) / 2
        if middle * middle < target:
            low = middle
        else:
            high = middle
    return low


if __name__ == "__main__":
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("fork")) as pool:
        futures = [pool.submit(find_rate, target) for target in (2.0, 90.0, 7e11, 15.0)]
        for future in as_completed(futures):
            print(future.result(), flush=True)
