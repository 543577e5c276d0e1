import multiprocessing
import threading


def throttled(records, window):
    for record in records:
        window.acquire()
        yield record


def normalize(record):
    return record.strip().lower()


def total_length(records):
    window = threading.Semaphore(8)
    total = 0
    with multiprocessing.Pool(2) as pool:
        for record in pool.imap(normalize, throttled(records, window), chunksize=16):
            total += len(record)
            window.release()
    return total


if __name__ == "__main__":
    print(total_length(f" Record {n} " for n in range(1000)))
