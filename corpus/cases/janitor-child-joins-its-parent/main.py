import multiprocessing
import shutil
from pathlib import Path


def sweep_after_parent(folder):
    multiprocessing.parent_process().join()
    shutil.rmtree(folder, ignore_errors=True)


def render_tile(path):
    path.write_bytes(bytes(256))
    return path.stat().st_size


def main():
    scratch = Path("tiles")
    scratch.mkdir()
    multiprocessing.Process(target=sweep_after_parent, args=(scratch,)).start()
    with multiprocessing.Pool(2) as pool:
        sizes = pool.map(render_tile, [scratch / f"{n}.raw" for n in range(6)])
    Path("summary.txt").write_text(f"{sum(sizes)} bytes\n")


if __name__ == "__main__":
    main()
