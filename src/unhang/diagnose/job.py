"""A snapshot arranged for questions: who is there, and who has which pipe, lock or queue."""

from __future__ import annotations

import functools
import signal
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from unhang.diagnose import libraries
from unhang.diagnose.activity import UNBOUNDED, Activity, measure
from unhang.diagnose.collectives import without_busy_waiting
from unhang.diagnose.crowd import Crowd, Others
from unhang.model.snapshot import Call, Death, Descriptor, Frame, Hold, Process, Snapshot, Thread

T = TypeVar("T")


@dataclass(eq=False)
class Party:
    """A thread of the job, as it stood when last seen at rest."""

    process: Process
    thread: Thread
    history: Sequence[Thread]
    activity: Activity

    def __post_init__(self) -> None:
        self.pid, self.tid = self.process.pid, self.thread.tid
        self.call: Call | None = self.thread.call
        self.is_main = self.tid == self.pid

    @functools.cached_property
    def frames(self) -> tuple[Frame, ...]:
        """The stack without the frames that a forked child took over from its parent."""
        frames = self.thread.frames
        starts = (i for i, f in enumerate(frames) if (f.module, f.name) == ("multiprocessing.process", "_bootstrap"))
        return frames[: next(starts, len(frames)) + 1]

    @functools.cached_property
    def own_frames(self) -> tuple[Frame, ...]:
        return tuple(frame for frame in self.frames if frame.origin != "stdlib")

    @functools.cached_property
    def primitive(self) -> tuple[Frame, ...]:
        """The standard library's frames at the top of the stack."""
        return self.frames[: self.frames.index(self.own_frames[0])] if self.own_frames else self.frames

    def frame_in(self, module: str, *names: str) -> Frame | None:
        for frame in self.frames:
            if frame.module == module and frame.name in names:
                return frame
        return None

    def descriptor(self, fd: int | None) -> Descriptor | None:
        known = self.process.descriptors or ()
        if fd is not None and 0 <= fd < len(known) and known[fd].fd == fd:  # most are numbered without a gap
            return known[fd]
        return next((each for each in known if each.fd == fd), None)

    def touches(self, tag: str) -> bool:
        return any(tag in frame.touches for frame in self.own_frames)

    def catches(self, exception: str) -> bool:
        return any(exception in frame.catches for frame in self.own_frames)

    @property
    def repeats(self) -> bool:
        return any(frame.loop in UNBOUNDED for frame in self.own_frames)

    @property
    def never_ends(self) -> bool:
        """It goes round a loop that has no exit, or none but a flag."""
        return any(frame.loop in ("flag", "endless") for frame in self.own_frames)

    @property
    def inert(self) -> bool:
        return len(self.own_frames) == 1 and self.own_frames[0].inert

    @property
    def place(self) -> tuple[object, ...]:
        """Equal for those at the same lines of the job's own, such as the readers who take turns at one queue."""
        return tuple((f.file, f.line) for f in self.own_frames) or self.signature

    @functools.cached_property
    def signature(self) -> tuple[object, ...]:
        """Equal for look-alikes."""
        return tuple((f.file, f.line) for f in self.frames) or (self.process.argv, self.call and self.call.kind)


@dataclass
class Job:
    snapshot: Snapshot
    processes: dict[int, Process] = field(init=False)
    parties: dict[int, Party] = field(init=False)

    def __post_init__(self) -> None:
        samples = self.snapshot.samples
        self.latest = samples[-1]
        self.seconds = self.latest.time - samples[0].time
        self.processes = {process.pid: process for process in self.latest.processes}
        histories: dict[tuple[int, int], list[tuple[float, Thread]]] = defaultdict(list)
        for sample in samples:
            for process in sample.processes:
                for thread in process.threads:
                    histories[thread.tid, process.start_ticks].append((sample.time, thread))
        self.parties = {
            thread.tid: self._party(process, histories[thread.tid, process.start_ticks])
            for process in self.latest.processes
            for thread in process.threads
        }
        self._threads: dict[int, list[Party]] = defaultdict(list)
        self._children: dict[int, list[Process]] = defaultdict(list)
        self._ends: dict[str, list[tuple[Process, Descriptor]]] = defaultdict(list)
        self._reachers: dict[tuple[int, str], list[Party]] = defaultdict(list)
        self._holders: dict[tuple[int, str], list[tuple[Party, Hold]]] = defaultdict(list)
        self._mappers: dict[str, list[Process]] = defaultdict(list)
        self._answers: dict[object, Any] = {}
        self.pids = list(self.processes)
        self._index()

    def _party(self, process: Process, history: list[tuple[float, Thread]]) -> Party:
        threads = [thread for _, thread in history]
        activity = measure(history, len(history) < len(self.snapshot.samples), self._bytes_sent(process, threads))
        if not activity.still and any(libraries.find(libraries.RESTLESS_HELPERS, each.frames) for each in threads):
            activity = Activity(activity.wakes, activity.cpu_share)
        activity = without_busy_waiting(process, threads, activity)
        resting = [each for each in threads if each.call and not each.call.for_gil and each.state != "R"]
        resting = [each for each in resting if each.call and not each.call.inferred] or resting
        legible = [each for each in threads if each.frames] or threads
        # A poller may be caught awake, which says nothing of what it waits for.
        return Party(process, (legible if activity.busy else resting or legible)[-1], threads, activity)

    def _bytes_sent(self, process: Process, threads: Sequence[Thread]) -> int:
        if threads[0].cpu_ns == threads[-1].cpu_ns:
            return 0
        calls = [thread.call for thread in threads if thread.call]
        used = {f"fd:{fd}" for call in calls for fd in (*call.reads, *call.writes)}.union(threads[-1].reaches or ())
        before, after = self.snapshot.samples[0].sockets, self.latest.sockets
        keys = {each.key for each in process.descriptors or () if f"fd:{each.fd}" in used and each.key in after}
        return sum(after[key].bytes_moved - (before[key].bytes_moved if key in before else 0) for key in keys)

    def _index(self) -> None:
        for process in self.processes.values():
            if process.member:
                self._children[process.ppid].append(process)
            for descriptor in process.descriptors or ():
                self._ends[descriptor.key].append((process, descriptor))
            for key in process.shared_memory:
                self._mappers[key].append(process)
        for party in self.parties.values():
            self._threads[party.pid].append(party)
            # A running thread's variables cannot be read in every sample.
            for key in {key for thread in party.history for key in thread.reaches or ()}:
                self._reachers[_scoped(party.pid, key)].append(party)
            for hold in party.thread.holds:
                self._holders[_scoped(party.pid, hold.key)].append((party, hold))

    def once(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Work out only once what many threads ask. The answer is shared, so it must not be changed."""
        if question not in self._answers:
            self._answers[question] = answer()
        return cast("T", self._answers[question])

    @property
    def top(self) -> Party | None:
        return self.main_of(self.snapshot.root)

    def threads_of(self, pid: int) -> list[Party]:
        return self._threads.get(pid, [])

    def main_of(self, pid: int | None) -> Party | None:
        threads = self.threads_of(pid or 0)
        return self.parties.get(pid or 0, threads[0]) if threads else None

    def mains(self, processes: Iterable[Process]) -> list[Party]:
        return [main for process in processes if (main := self.main_of(process.pid))]

    def children_of(self, pid: int) -> list[Process]:
        return self._children.get(pid, [])

    def ancestors_of(self, pid: int) -> Iterator[Process]:
        seen = {pid}
        while (parent := self.processes.get(self.processes[pid].ppid)) and parent.member and parent.pid not in seen:
            seen.add(pid := parent.pid)
            yield parent

    def is_orphan(self, process: Process) -> bool:
        root = self.snapshot.root
        return process.member and process.pid != root and all(p.pid != root for p in self.ancestors_of(process.pid))

    def may_die_of_an_alarm(self, process: Process) -> bool:
        """A pending alarm shows nowhere in /proc, and outlives exec, so the parent's code may have set it too."""

        def names_one(each: Process) -> bool:
            return bool(each.python and "alarm" in each.python.mentions) and signal.SIGALRM not in each.caught_signals

        return self.once(
            ("alarm", process.pid),
            lambda: (
                signal.SIGALRM not in process.caught_signals
                and any(map(names_one, (process, *self.ancestors_of(process.pid))))
            ),
        )

    def ends_of(self, key: str) -> list[tuple[Process, Descriptor]]:
        return self._ends.get(key, []) if key else []

    def mappers_of(self, key: str) -> list[Process]:
        return self._mappers.get(key.partition("+")[0], [])

    def reachers_of(self, pid: int, key: str) -> list[Party]:
        return [party for each in _aliases(pid, key) for party in self._reachers.get(each, ())]

    def others_reaching(self, party: Party, keys: Sequence[str]) -> Others:
        """The other threads whose code can get at any of these."""
        aliases = tuple(each for key in keys for each in _aliases(party.pid, key) if each in self._reachers)
        reachers = (each for alias in aliases for each in self._reachers[alias])
        return Others(self.once(("reachers", aliases), lambda: Crowd(reachers)), party)

    def holders_of(self, pid: int, key: str) -> list[tuple[Party, Hold]]:
        return [holder for each in _aliases(pid, key) for holder in self._holders.get(each, ())]

    def was_ever_held(self, pid: int, key: str) -> bool:
        """A lock that changes hands may have no holder in one sample."""
        return not self._ever_held.isdisjoint(_aliases(pid, key))

    @functools.cached_property
    def _ever_held(self) -> set[tuple[int, str]]:
        histories = ((party.pid, thread) for party in self.parties.values() for thread in party.history)
        return {_scoped(pid, hold.key) for pid, thread in histories for hold in thread.holds}

    def deaths_in(self, pid: int) -> list[Death]:
        """The ended threads and children of a process, latest last."""
        return self.once(("deaths", pid), lambda: self._deaths_in(pid))

    def _deaths_in(self, pid: int) -> list[Death]:
        deaths = list(self.processes[pid].deaths)
        for child in self.children_of(pid):
            if child.state == "Z" and all(death.pid != child.pid for death in deaths):
                python = child.python
                deaths.append(
                    Death(
                        child.pid,
                        child.pid,
                        status=python.status if python and child.exit_status is None else child.exit_status,
                        exception=python.exception if python else "",
                        raised_at=python.raised_at if python else None,
                        started_at=child.started_at,
                        worker=True,
                    )
                )
        return deaths

    @functools.cached_property
    def all_descriptors_seen(self) -> bool:
        return all(process.descriptors is not None for process in self.processes.values())


def _scoped(pid: int, key: str) -> tuple[int, str]:
    return (0 if key.startswith(("shm:", "managed:", "pid:")) else pid), key


def _aliases(pid: int, key: str) -> list[tuple[int, str]]:
    managed = [(0, key.replace("object:", "managed:"))] if key.startswith("object:") else []
    return [_scoped(pid, key), *managed]
