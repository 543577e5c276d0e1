import multiprocessing
import time


def convert_files(jobs):
    for name in iter(jobs.get, None):
        print("converted", name, flush=True)


def start_worker(jobs):
    worker = multiprocessing.Process(target=convert_files, args=(jobs,))
    worker.start()
    return worker


jobs = multiprocessing.SimpleQueue()
worker = start_worker(jobs)
time.sleep(0.6)
worker.terminate()
worker.join()
start_worker(jobs)
jobs.put("cover.png")
jobs.put(None)
