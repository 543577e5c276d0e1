"""What a recognizer says about one thread: what it waits for, and who could end the wait."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from unhang.diagnose.job import Party
from unhang.model.report import Cause
from unhang.model.snapshot import Death, Process, Task

Kind = Literal[
    "running",
    "join",  # for a thread to end
    "child",  # for a process to end
    "lock",
    "file-lock",
    "slot",  # for a place in a pool, or for work that is queued for one
    "result",  # of work that is under way
    "input",  # an item from a queue
    "room",  # in a full queue
    "event",  # or condition
    "completion",  # a future, barrier or drained queue that no one party owes
    "read",
    "write",
    "sleep",
    "gil",
    "stopped",
    "collective",
    "native",
    "unknown",
]
Outside = Literal["", "listener", "network", "terminal", "outsider", "disk", "signal"]


@dataclass(frozen=True)
class AnyThread:
    """Stands for every thread and signal handler of a process that could act on others."""

    pid: int


@dataclass(frozen=True)
class Anyone:
    """Stands for every party that could kill a process; with `at_all`, for every thread of the job."""

    at_all: bool = False


@dataclass(frozen=True, eq=False)
class AnyProcess:
    """Stands for `AnyThread` of each of these. The waits on one shared object have the same node."""

    pids: Sequence[int]


Node = Party | AnyThread | AnyProcess | Anyone
AnyOf = Sequence[Node]


@dataclass(frozen=True)
class Fault:
    """A cause that the wait shows by itself."""

    cause: Cause
    problem: str  # completes "<the waiter> <waits>, ..."
    parties: Sequence[Party] = ()
    outsiders: Sequence[Process] = ()
    dead: Sequence[Death | None] = ()  # None for one that left no trace
    evidence: Sequence[str] = ()
    tentative: bool = False  # only if the waiter is known to be on the chain
    tasks: Sequence[Task] = ()  # of the culprit's event loop


@dataclass(frozen=True)
class Wait:
    kind: Kind
    text: str  # completes "<the waiter> ..."
    needs: Sequence[AnyOf] = ()  # it ends once each of these has a live member
    doubt: str = ""  # or for this reason, whatever the others do
    timed: bool = False
    outside: Outside = ""
    firm: Sequence[Party] = ()  # those that it is known to wait for
    related: Sequence[Party] = ()  # those whose code can get at what it waits on
    around: Sequence[int] = ()  # processes in which any thread might end it
    later: Sequence[Party] = ()  # those that shutdown will wait for next
    keys: Sequence[str] = ()
    shared: bool = False  # its object is one that other processes use
    fault: Fault | None = None
    evidence: Sequence[str] = ()

    @property
    def is_for_input(self) -> bool:
        return self.kind in ("input", "event", "read") and not self.timed and self.outside not in ("network", "disk")
