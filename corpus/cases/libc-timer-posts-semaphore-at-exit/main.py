import atexit
import ctypes
import multiprocessing
import struct
import time

SIGEV_THREAD = 2
libc = ctypes.CDLL(None)
librt = ctypes.CDLL("librt.so.1")


def refill_every(tokens, seconds):
    post = ctypes.cast(libc.sem_post, ctypes.c_void_p).value
    event = struct.pack("PiiPP", tokens._semlock.handle, 0, SIGEV_THREAD, post, 0).ljust(64, b"\0")
    timer = ctypes.c_void_p()
    assert librt.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    assert librt.timer_settime(timer, 0, struct.pack("4l", seconds, 0, seconds, 0), None) == 0


def send(tokens, message, path):
    tokens.acquire()
    with open(path, "a") as file:
        print(message, file=file)


tokens = multiprocessing.get_context("fork").Semaphore(1)
refill_every(tokens, 10)
atexit.register(send, tokens, "job finished", "sent.txt")
send(tokens, "job started", "started.txt")
