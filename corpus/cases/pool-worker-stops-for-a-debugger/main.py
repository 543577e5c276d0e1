import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor

SETTINGS = {"attach_on_error": True}


def hold_for_debugger(error):
    print(f"{error!r}: attach to {os.getpid()}", file=sys.stderr, flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)


def mean_speed(trip):
    distance, hours = trip
    try:
        return distance / hours
    except ArithmeticError as error:
        if SETTINGS["attach_on_error"]:
            hold_for_debugger(error)
        raise


def main():
    trips = [(120, 2), (90, 1), (15, 0), (300, 4), (42, 1)]
    with ProcessPoolExecutor(3, multiprocessing.get_context("fork")) as executor:
        print(list(executor.map(mean_speed, trips)))


if __name__ == "__main__":
    main()
