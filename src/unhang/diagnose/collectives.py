"""Tells whether a thread stands in a call that waits for other ranks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from unhang.diagnose import libraries
from unhang.diagnose.activity import Activity
from unhang.model.snapshot import Process, Thread

_CALL = re.compile(r"([\w.]+|\)\.\w+)\(")
_COMMUNICATOR = re.compile(r"comm|world|cart|mpi", re.IGNORECASE)
_COSTLY = re.compile(r"@|\*\*")
_CHEAP = frozenset({"bool", "float", "int", "len", "print", "round", "str", "append", "item", "Get_rank", "Get_size"})


@dataclass(frozen=True)
class Collective:
    name: str
    sure: bool = True  # False if the same line may as well be computing

    @property
    def is_for_all(self) -> bool:
        """Every rank of the group must make the same call."""
        return self.name.lower() not in libraries.UNMATCHED_CALLS


def collective_of(process: Process, thread: Thread) -> Collective | None:
    if frame := libraries.find(libraries.COLLECTIVES, thread.frames):
        return Collective(frame.name)
    if process.launch is None or process.rank is None or process.python is None:
        return None
    if not thread.frames:
        # mpi4py leaves MPI_Finalize, which waits for every rank, until the interpreter is gone.
        finalized = process.python.finalizing or process.python.stage == "teardown"
        polls = thread.state == "R" or bool(thread.call and thread.call.kind in ("sleep", "poll"))
        ours = process.launch.mpi and finalized and polls and thread.tid == process.pid and not thread.python
        return Collective("Finalize") if ours else None
    innermost, blocked = thread.frames[0], bool(thread.call and thread.call.kind == "futex" and not thread.call.for_gil)
    if innermost.origin == "stdlib":
        return None
    if blocked and libraries.find(libraries.HIDDEN_COLLECTIVES, (innermost,)):
        return Collective(libraries.HIDDEN_NAMES.get(innermost.name, innermost.name))
    return _on_the_line(innermost.source, blocked)


def _on_the_line(source: str, blocked: bool) -> Collective | None:
    """A compiled method leaves no frame, so only the line that calls it can tell."""
    code = source.partition("  #")[0]
    calls = [each.rpartition(".") for each in _CALL.findall(code)]
    for receiver, dot, name in calls:
        named = dot and name in libraries.MPI_CALLS
        ambiguous = name in libraries.COMMON_MPI_CALLS and _COMMUNICATOR.search(receiver)
        if named or ambiguous or (dot and blocked and name == "wait"):
            return Collective(name, not _COSTLY.search(code) and all(c[2] in (name, *_CHEAP) for c in calls))
    return None


def without_busy_waiting(process: Process, threads: Sequence[Thread], activity: Activity) -> Activity:
    """MPI burns a core while it waits, which is neither work nor a fault."""
    if activity.still or activity.advanced or activity.bytes_read or activity.bytes_written or activity.new:
        return activity
    legible = [each for each in threads if each.frames] or threads
    # MPI_Finalize may nap between its polls, and has no frames by which to tell a spin.
    if len(legible) < 2 or (legible[0].frames and not activity.spins):
        return activity
    places = {tuple((frame.file, frame.line) for frame in each.frames) for each in legible}
    if len(places) > 1 or not all(collective_of(process, each) for each in legible):
        return activity
    return replace(activity, busy=False, spins=False, busy_waits=True)
