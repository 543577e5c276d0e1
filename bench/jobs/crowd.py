"""crowd.py PROCESSES THREADS [START_METHOD]: each process has that many idle threads, and the top one cannot exit."""

import multiprocessing
import queue
import sys
import threading


def serve(requests):
    for _ in iter(requests.get, None):
        pass


def start_threads(count):
    threading.stack_size(1 << 18)
    for _ in range(count - 1):
        threading.Thread(target=serve, args=(queue.Queue(),)).start()


def work(tasks, ready, threads):
    start_threads(threads)
    ready.release()
    serve(tasks)


if __name__ == "__main__":
    processes, threads = map(int, sys.argv[1:3])
    context = multiprocessing.get_context(*sys.argv[3:] or ["fork"])
    tasks, ready = context.Queue(), context.Semaphore(0)
    for _ in range(processes - 1):
        context.Process(target=work, args=(tasks, ready, threads)).start()
    for _ in range(processes - 1):
        ready.acquire()
    start_threads(threads)
    print("ready", flush=True)
