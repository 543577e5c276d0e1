import contextlib
import fcntl
import multiprocessing.pool
from pathlib import Path

NEEDS = {"viewer": ["codec"], "codec": []}


@contextlib.contextmanager
def store_locked():
    with open("store.lock", "w") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def install(package, downloads):
    archive = downloads.apply(str.encode, (package,))
    with store_locked():
        for dependency in NEEDS[package]:
            install(dependency, downloads)
        Path(f"{package}.pkg").write_bytes(archive)


with multiprocessing.pool.ThreadPool(2) as downloads:
    try:
        install("viewer", downloads)
    finally:
        Path("history.txt").write_text("install viewer\n")
