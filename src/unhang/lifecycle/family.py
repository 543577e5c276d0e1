"""What the system says of a child and its descendants."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator


def _read(path: str) -> bytes:
    try:
        with open(f"/proc/{path}", "rb") as file:
            return file.read()
    except OSError:
        return b""  # the process is gone


def _stat(path: str) -> list[bytes]:
    """The fields from the state on."""
    return _read(f"{path}/stat").rpartition(b")")[2].split()


def _has_own_procfs() -> bool:
    """In a PID namespace that kept the host's /proc, our pids name other processes."""
    try:
        return os.readlink("/proc/self") == str(os.getpid())
    except OSError:
        return False


def cpu_seconds_if_asleep(pid: int) -> float | None:
    """The CPU time of its main thread, or None if that runs or waits for a disk. Without /proc, always 0."""
    fields = _stat(f"{pid}/task/{pid}") if _has_own_procfs() else []
    if not fields:
        return 0.0
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK") if fields[0] == b"S" else None


def _living() -> Iterator[tuple[int, int]]:
    """Each process with its parent."""
    if _has_own_procfs():
        for name in filter(str.isdigit, os.listdir("/proc")):
            if (fields := _stat(name)) and fields[0] != b"Z":
                yield int(name), int(fields[1])
    elif not os.path.exists("/proc/self"):
        with os.popen("ps -A -o pid= -o ppid= -o state= 2>/dev/null") as table:
            yield from ((int(pid), int(parent)) for pid, parent, state in map(str.split, table) if state[0] != "Z")


def generations(pid: int) -> list[list[int]]:
    """Its living descendants: the children, then the grandchildren, and so on.

    Any program but a multiprocessing child forms one generation with all that is below it, parents first: a shell
    script that outlived its command would go on to the next.
    """
    children = defaultdict(list)
    for each, parent in _living():
        children[parent].append(each)
    found, parents = [], [pid]
    while generation := [child for parent in parents for child in children.pop(parent, ())]:
        parents = [each for each in generation if b"--multiprocessing-fork" in _read(f"{each}/cmdline")]
        for each in generation:
            generation += [] if each in parents else children.pop(each, ())
        found.append(generation)
    return found
