import multiprocessing
import sys
from pathlib import Path


def classify(documents):
    vocabulary = set(Path("vocabulary.txt").read_text().split())
    for document in iter(documents.get, None):
        print(len(vocabulary.intersection(document.split())))


def main():
    context = multiprocessing.get_context("spawn")
    documents = context.Queue()
    workers = [context.Process(target=classify, args=(documents,)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for n in range(500):
        documents.put(f"document {n} " * 100)
    for _ in workers:
        documents.put(None)
    for worker in workers:
        worker.join()
    if failed := [worker.name for worker in workers if worker.exitcode]:
        print("failed:", *failed, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
