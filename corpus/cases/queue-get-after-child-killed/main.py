import multiprocessing
import resource
from pathlib import Path


def grade(name, rounds, scores):
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
    scores.put((name, sum(n % 7 for n in range(rounds))))


def publish(board):
    while True:
        Path("board.txt").write_text(board.recv())


def main():
    context = multiprocessing.get_context("spawn")
    incoming, board = context.Pipe(duplex=False)
    context.Process(target=publish, args=(incoming,), daemon=True).start()
    scores = context.Queue()
    entries = {"ada": 1000, "bo": 10**12, "cy": 2000}
    for name, rounds in entries.items():
        context.Process(target=grade, args=(name, rounds, scores)).start()
    for _ in entries:
        board.send(repr(scores.get()))


if __name__ == "__main__":
    main()
