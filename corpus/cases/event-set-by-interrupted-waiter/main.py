import multiprocessing
import signal
import threading
import time

stop = multiprocessing.Event()


def request_stop(number, frame):
    stop.set()


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
signal.signal(signal.SIGALRM, request_stop)
signal.setitimer(signal.ITIMER_REAL, 0.4)
stop.wait()
print("shift over")
