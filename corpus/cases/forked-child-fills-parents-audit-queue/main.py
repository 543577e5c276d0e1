import multiprocessing
import queue
import threading

audit = queue.Queue(maxsize=50)


def write_audit():
    with open("audit.txt", "a", buffering=1) as out:
        while True:
            out.write(audit.get() + "\n")


def anonymize(table, rows):
    for row in range(rows):
        audit.put(f"masked {table} row {row}")


def main():
    threading.Thread(target=write_audit, daemon=True).start()
    audit.put("run started")
    context = multiprocessing.get_context("fork")
    jobs = [context.Process(target=anonymize, args=table) for table in [("staff", 12), ("customers", 400)]]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()


if __name__ == "__main__":
    main()
