"""Processes and threads as /proc shows them. Any read may race with an exit, so absence is ordinary."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass

from unhang.model.snapshot import Thread
from unhang.observe.masking import encodable

_FORKED_WITHOUT_EXEC = 0x40


def read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return None


def numbered(folder: str) -> list[int]:
    try:
        return sorted(int(name) for name in os.listdir(folder) if name.isdigit())
    except OSError:
        return []


@dataclass(frozen=True)
class Stat:
    pid: int
    name: str
    state: str
    ppid: int
    session: int
    forked: bool
    thread_count: int
    start_ticks: int
    wait_status: int
    silent: bool = False  # its end sends its parent no signal

    @property
    def dead(self) -> bool:
        # A process whose main thread has left by itself also shows as a zombie.
        return self.state in "ZX" and self.thread_count <= 1

    @property
    def started(self) -> float:
        """The start, in seconds since the epoch."""
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - self.start_ticks / os.sysconf("SC_CLK_TCK")
        return time.time() - age


def stat(pid: int, tid: int | None = None) -> Stat | None:
    line = read(f"/proc/{pid}/stat" if tid is None else f"/proc/{pid}/task/{tid}/stat")
    if not line:
        return None
    # A process chooses its own name and may put ") " in it, so only the last ")" is a safe anchor.
    before, _, after = line.rpartition(b")")
    fields = after.split()
    return Stat(
        pid=pid,
        name=encodable(os.fsdecode(before.partition(b"(")[2])),
        state=fields[0].decode(),
        ppid=int(fields[1]),
        session=int(fields[3]),
        forked=bool(int(fields[6]) & _FORKED_WITHOUT_EXEC),
        thread_count=int(fields[17]),
        start_ticks=int(fields[19]),
        wait_status=int(fields[49]) if len(fields) > 49 else 0,
        silent=fields[35] == b"0",
    )


def table(path: str) -> dict[str, str]:
    """Read a file of `name: value` lines."""
    lines = (read(path) or b"").decode("ascii", "replace").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def argv(pid: int) -> list[str]:
    return [os.fsdecode(word) for word in (read(f"/proc/{pid}/cmdline") or b"").rstrip(b"\0").split(b"\0") if word]


def environment_value(pid: int, name: str) -> str | None:
    prefix = f"{name}=".encode()
    entries = (read(f"/proc/{pid}/environ") or b"").split(b"\0")
    return next((os.fsdecode(entry[len(prefix) :]) for entry in entries if entry.startswith(prefix)), None)


def thread_counters(pid: int, tid: int) -> Thread | None:
    folder = f"/proc/{pid}/task/{tid}"
    status = table(f"{folder}/status")
    if "State" not in status:
        return None
    io = table(f"{folder}/io")
    ids = status.get("NSpid", "").split()
    return Thread(
        tid=tid,
        inner_tid=int(ids[-1]) if len(ids) > 1 else None,
        name=encodable(status["Name"]),
        state=status["State"][0],
        cpu_ns=_cpu_ns(folder),
        wakes=int(status.get("voluntary_ctxt_switches", 0)),
        bytes_read=int(io.get("rchar", 0)),
        bytes_written=int(io.get("wchar", 0)),
    )


def _cpu_ns(folder: str) -> int:
    precise = read(f"{folder}/schedstat")
    if precise and (nanoseconds := int(precise.split()[0])):
        return nanoseconds
    ticks = (read(f"{folder}/stat") or b"").rpartition(b")")[2].split()[11:13]
    return sum(map(int, ticks)) * 10**9 // os.sysconf("SC_CLK_TCK")


def threads(pid: int) -> list[Thread]:
    return [thread for tid in numbered(f"/proc/{pid}/task") if (thread := thread_counters(pid, tid))]


def caught_signals(pid: int) -> tuple[int, ...]:
    mask = int(table(f"/proc/{pid}/status").get("SigCgt", "0"), 16)
    return tuple(number for number in range(1, 65) if mask >> (number - 1) & 1)


def _cgroup_file(pid: int, name: str) -> dict[str, str]:
    for line in os.fsdecode(read(f"/proc/{pid}/cgroup") or b"").splitlines():
        if line.startswith("0::"):
            words = (read(f"/sys/fs/cgroup{line[3:]}/{name}") or b"").decode().split()
            return dict(zip(words[::2], words[1::2], strict=False))
    return {}


def is_frozen(pid: int) -> bool:
    return _cgroup_file(pid, "cgroup.events").get("frozen") == "1"


def oom_kills(pid: int) -> int | None:
    """Count the OOM killer's victims in the process's cgroup, or failing that on the machine."""
    if count := _cgroup_file(pid, "memory.events").get("oom_kill"):
        return int(count)
    _, found, after = (read("/proc/vmstat") or b"").partition(b"\noom_kill ")
    return int(after.split()[0]) if found else None


@dataclass(frozen=True)
class Mapping:
    start: int
    end: int
    writable: bool
    shared: bool
    offset: int
    file: str  # device and inode
    path: str


def mappings(pid: int) -> list[Mapping]:
    found = []
    for line in os.fsdecode(read(f"/proc/{pid}/maps") or b"").split("\n")[:-1]:
        span, mode, offset, device, inode, *path = line.split(maxsplit=5)
        start, _, end = span.partition("-")
        found.append(
            Mapping(
                int(start, 16),
                int(end, 16),
                mode[1] == "w",
                mode[3] == "s",
                int(offset, 16),
                f"{device}:{inode}",
                "".join(path),
            )
        )
    return found


def shared_key(maps: list[Mapping], address: int) -> str:
    """Name a word of shared memory so that every process that maps it gets the same name."""
    for mapping in maps:
        if mapping.shared and mapping.start <= address < mapping.end:
            return f"shm:{mapping.file}+{address - mapping.start + mapping.offset}"
    return ""


def shared_memory(maps: list[Mapping]) -> tuple[str, ...]:
    return tuple(sorted({f"shm:{mapping.file}" for mapping in maps if mapping.shared and mapping.writable}))
