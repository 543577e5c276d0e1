import multiprocessing
from pathlib import Path


def highlight_blocks(connection):
    for block in iter(connection.recv, None):
        connection.send(f"<pre>{block}</pre>")


def main():
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    context.Process(target=highlight_blocks, args=(theirs,)).start()
    parts = []
    for block in ("import this", "print(1)"):
        ours.send(block)
        parts.append(ours.recv())
    Path("index.html").write_text("\n".join(parts))


if __name__ == "__main__":
    main()
