"""The job's processes and threads with look-alikes folded, so that 256 equal workers take one row."""

from __future__ import annotations

import enum
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from unhang.model.report import Report
from unhang.model.snapshot import Frame, Location, Process, Task, Thread
from unhang.render.view import latest_processes
from unhang.render.words import runs, some

Item = TypeVar("Item")
_NUMBERS = re.compile(r"\d+")
_IMPORTED = re.compile(r"(?:^|; ?)from ([\w.]+) import")
_CALLS = {
    "futex": "waits",
    "read": "waits to read",
    "write": "waits to write",
    "poll": "waits on descriptors",
    "accept": "waits for a connection",
    "connect": "connects",
    "child": "waits for a child",
    "sleep": "sleeps",
    "signal": "waits for a signal",
    "file-lock": "waits for a file lock",
    "open": "opens a file",
}
_STATES = {"R": "runs", "T": "is stopped", "t": "is stopped by a debugger", "Z": "has ended", "D": "waits for a disk"}


class Part(enum.IntEnum):
    """What something has to do with the findings."""

    CULPRIT = 0
    CHAIN = 1
    BYSTANDER = 2


@dataclass(frozen=True)
class Threads:
    """Threads of one process that stand at the same place."""

    members: Sequence[Thread]
    part: Part
    is_main: bool

    @property
    def first(self) -> Thread:
        return self.members[0]

    @property
    def name(self) -> str:
        return self.first.name or f"{'main' if self.is_main else 'unnamed' if self.first.python else 'native'} thread"

    @property
    def doing(self) -> str:
        call = self.first.call
        waits = _CALLS.get(call.kind, f"is in {call.name or 'a system call'}") if call else ""
        return _STATES.get(self.first.state, waits)

    @property
    def at(self) -> Location | None:
        return own_line(self.first.frames)

    @property
    def tasks(self) -> list[list[Task]]:
        return _fold(self.first.tasks, lambda task: _places(task.frames))

    def stands_at(self, frames: Sequence[Frame]) -> bool:
        return _places(frames) == _places(self.first.frames)


@dataclass(frozen=True)
class Processes:
    """Processes whose parents look alike, and whose threads stand at the same places. The first speaks for them."""

    members: Sequence[Process]
    threads: Sequence[Threads]
    part: Part
    depth: int

    @property
    def first(self) -> Process:
        return self.members[0]

    @property
    def name(self) -> str:
        """The command line without its folders. That of a helper or worker says little, so go by what it runs."""
        argv = self.first.argv
        frames = self.main.first.frames if self.main else ()
        inside = [*itertools.takewhile(lambda frame: frame.name != "_bootstrap", frames)]
        if len(inside) < len(frames):
            own = [frame.function for frame in inside if frame.origin != "stdlib"]
            return " ".join(["worker", *own[-1:]])
        for option, code in itertools.pairwise(argv):
            if option == "-c" and (imported := _IMPORTED.search(code)):
                return imported[1]
        paths = (
            os.path.basename(word) if word.startswith(("/", "~/", ".")) and " " not in word else word for word in argv
        )
        return " ".join(paths) or "process"

    @property
    def main(self) -> Threads | None:
        return next((each for each in self.threads if each.is_main), None)

    def other_thread_names(self, member: Process) -> list[str]:
        """The names that folding would hide."""
        return sorted({each.name for each in member.threads} - {each.name for each in self.first.threads})

    @property
    def identity(self) -> str:
        pids = [each.pid for each in self.members if each.pid > 0]  # a pasted dump may give none
        ranks = {each.rank for each in self.members if each.rank is not None}
        hosts = some((each.host for each in self.members if each.host), 2)
        facts = (
            f"rank{'s' * (len(ranks) > 1)} {runs(ranks, 3)}" if ranks else "",
            f"pid{'s' * (len(pids) > 1)} {runs(pids, 2)}" if pids and (len(pids) == 1 or not ranks) else "",
            hosts and f"on {hosts}",
        )
        return ", ".join(filter(None, facts))


def own_line(frames: Sequence[Frame]) -> Location | None:
    """The innermost line of the user's code, or else of a library, or else of anything."""
    frame = min(
        frames, key=lambda each: (each.origin != "user" or each.file[:1] == "<", each.origin != "library"), default=None
    )
    return Location(frame.file, frame.line, frame.function, frame.source) if frame else None


def abridged(frames: Sequence[Frame], most: int) -> list[tuple[Frame | None, int]]:
    """Each frame with how often it occurs in a row. None stands for the middle of a stack that is still too deep."""
    groups = (list(each) for _, each in itertools.groupby(frames, lambda each: (each.file, each.line, each.function)))
    rows: list[tuple[Frame | None, int]] = [(group[0], len(group)) for group in groups]
    if len(rows) > most:
        middle = slice(most * 2 // 3, -most // 3 + 1)
        rows[middle] = [(None, sum(times for _, times in rows[middle]))]
    return rows


def process_tree(report: Report) -> list[Processes]:
    """The rows of the latest sample, each parent before its children, and those at fault before their siblings."""
    processes = latest_processes(report.snapshot)
    parts = _parts(report)
    threads = {id(each): _threads(each, parts) for each in processes}

    def part_of(process: Process) -> Part:
        # A zombie has no threads, and a dead process may be blamed without a thread id.
        own = (parts.get((process.host, process.pid, tid), Part.BYSTANDER) for tid in (process.pid, None))
        return min([*own, *(each.part for each in threads[id(process)])])

    def looks(process: Process) -> Hashable:
        stands = frozenset((_looks(each.first), len(each.members)) for each in threads[id(process)])
        return _NUMBERS.sub("", " ".join(process.argv)), stands, part_of(process), process.member

    children: dict[tuple[str, int], list[Process]] = defaultdict(list)
    for process in processes:
        children[process.host, process.ppid].append(process)
    known = {(each.host, each.pid) for each in processes}
    rows: list[Processes] = []
    placed: set[int] = set()

    def rows_of(siblings: Iterable[Process], depth: int) -> list[Processes]:
        fresh = [each for each in siblings if id(each) not in placed]
        placed.update(map(id, fresh))
        groups = [Processes(each, threads[id(each[0])], part_of(each[0]), depth) for each in _fold(fresh, looks)]
        return sorted(groups, key=lambda each: each.part)[::-1]  # for a stack

    # Reused pids can make processes each other's ancestors, and the second round takes those.
    for tops in ([each for each in processes if (each.host, each.ppid) not in known], processes):
        pending = rows_of(tops, 0)
        while pending:
            rows.append(row := pending.pop())
            below = (child for each in row.members for child in children.pop((each.host, each.pid), ()))
            pending += rows_of(below, row.depth + 1)
    return rows


def _parts(report: Report) -> dict[Hashable, Part]:
    """By host, pid and tid, and by stack for the look-alikes that a step stands for."""
    steps = {
        (step.host, step.pid, step.tid): step for finding in report.findings for step in finding.chain if not step.task
    }
    parts: dict[Hashable, Part] = dict.fromkeys(steps, Part.CHAIN)
    groups = {step.at for finding in report.findings for step in finding.chain if step.pid == 0 and step.at}
    for process in latest_processes(report.snapshot):
        for thread in process.threads:
            if process.rank is not None and groups and own_line(thread.frames) in groups:
                parts[_places(thread.frames)] = Part.CHAIN
            if (step := steps.get((process.host, process.pid, thread.tid))) and step.alike and thread.frames:
                parts[_places(thread.frames)] = Part.CHAIN
    for finding in report.findings:
        parts |= {(each.host, each.pid, each.tid): Part.CULPRIT for each in finding.culprits}
    return parts


def _threads(process: Process, parts: dict[Hashable, Part]) -> list[Threads]:
    def part_of(thread: Thread) -> Part:
        return parts.get((process.host, process.pid, thread.tid), parts.get(_places(thread.frames), Part.BYSTANDER))

    groups = _fold(process.threads, lambda each: (_looks(each), part_of(each), each.tid == process.pid))
    return sorted(
        (Threads(group, part_of(group[0]), group[0].tid == process.pid) for group in groups),
        key=lambda each: (not each.is_main, each.part, not each.first.frames),
    )


def _looks(thread: Thread) -> Hashable:
    tasks = frozenset(_places(task.frames) for task in thread.tasks)
    return (
        _places(thread.frames) or _NUMBERS.sub("", thread.name),
        thread.state,
        thread.call and thread.call.kind,
        tasks,
    )


def _places(frames: Sequence[Frame]) -> tuple[tuple[str, int], ...]:
    return tuple([(frame.file, frame.line) for frame in frames])


def _fold(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
