import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

slots = threading.BoundedSemaphore(3)


def ingest(line):
    record = json.loads(line)
    slots.release()
    return record["id"]


def submit_all(pool, lines):
    futures = []
    for line in lines:
        slots.acquire()
        futures.append(pool.submit(ingest, line))
    return futures


def main():
    lines = [json.dumps({"id": n})[: 5 if n % 4 == 3 else None] for n in range(30)]
    with open("ids.txt", "w") as out:
        sorter = subprocess.Popen(["sort", "-n"], stdin=subprocess.PIPE, stdout=out, text=True)
    with ThreadPoolExecutor(2) as pool:
        futures = submit_all(pool, lines)
    sorter.communicate("".join(f"{future.result()}\n" for future in futures if not future.exception()))


main()
