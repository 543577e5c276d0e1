"""Takes samples of a job on Linux."""

from __future__ import annotations

import datetime
import os
import platform
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from msgspec import structs

from unhang.model.snapshot import Call, Frame, Interpreter, Process, Sample, Snapshot, Socket, Thread
from unhang.observe import descriptors, family, output, procfs, syscalls
from unhang.observe.masking import encodable, mask_arguments
from unhang.observe.memory import Memory
from unhang.observe.python import pyspy, stacks
from unhang.observe.python.describe import Describer
from unhang.observe.python.heap import Reading, RecordedHeap
from unhang.observe.python.runtime import Runtime, find_runtime, read_interpreter
from unhang.observe.records import Records
from unhang.observe.sockets import sockets

NO_PTRACE = "system calls and stacks, since ptrace access is denied; run as root, or start the job under `unhang run`"


@dataclass(frozen=True)
class Scope:
    """The processes to look at."""

    root: int
    adopter: int | None = None  # a subreaper, all of whose descendants belong to the job
    ignored: Collection[int] = ()


class Observer(Protocol):
    scope: Scope

    def glance(self) -> Sample:
        """Return only who is there and their counters, which costs little."""

    def sample(self) -> Sample: ...


def snapshot_of(root: int, samples: Sequence[Sample]) -> Snapshot:
    now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
    return Snapshot(root, tuple(samples), platform.node(), f"{platform.system()} {platform.machine()}", now)


@dataclass
class ProcObserver:
    scope: Scope
    records: Records | None = None
    native: bool = False
    _strays: dict[int, int] = field(default_factory=dict)  # start times by pid
    _unseen: set[str] = field(default_factory=set)
    _py_spy_hangs: str = ""

    def glance(self) -> Sample:
        return Sample(time.monotonic(), tuple(self._outline(stat) for stat in self._members()))

    def sample(self) -> Sample:
        self._unseen = set()
        if self.records:
            self.records.refresh()
        outlines = self.glance()
        pids = {process.pid for process in outlines.processes}
        members = [self._describe(process, pids) for process in outlines.processes]
        known = sockets({each.key for member in members for each in member.descriptors or () if each.kind == "socket"})
        outsiders = list(family.sharers(_awaited_keys(members, known), {*pids, *self.scope.ignored, os.getpid()}))
        if self._adopt(outsiders, members):
            return self.sample()
        return Sample(
            time=outlines.time,
            processes=(*members, *outsiders),
            sockets=known,
            oom_kills=procfs.oom_kills(self.scope.root),
            unseen=tuple(sorted(self._unseen)),
        )

    def _members(self) -> list[procfs.Stat]:
        scope = self.scope
        strays = [
            pid for pid, start in self._strays.items() if (stat := procfs.stat(pid)) and stat.start_ticks == start
        ]
        found = family.descendants([scope.adopter or scope.root, *strays], {*scope.ignored, os.getpid()})
        return [stat for stat in found if stat.pid != scope.adopter]

    def _adopt(self, outsiders: Sequence[Process], members: Sequence[Process]) -> bool:
        root = next((process for process in members if process.pid == self.scope.root), None)
        if root is None or self.scope.adopter or not outsiders:
            return False
        above = family.ancestors(root.pid)
        strays = {each.pid: each.start_ticks for each in outsiders if family.is_stray(each, root, above)}
        new = strays.items() - self._strays.items()
        self._strays |= strays
        return bool(new)

    @staticmethod
    def _outline(stat: procfs.Stat) -> Process:
        return Process(
            pid=stat.pid,
            start_ticks=stat.start_ticks,
            ppid=stat.ppid,
            session=stat.session,
            state="Z" if stat.dead else stat.state.replace("Z", "S"),
            argv=(stat.name,),
            forked=stat.forked,
            exit_status=os.waitstatus_to_exitcode(stat.wait_status) if stat.dead else None,
            threads=() if stat.dead else tuple(each for each in procfs.threads(stat.pid) if each.state not in "ZX"),
        )

    def _describe(self, process: Process, pids: Collection[int]) -> Process:
        pid = process.pid
        stat = procfs.stat(pid)
        if process.state == "Z" or stat is None:
            return self.records.annotate(process, is_python=True) if self.records else process
        maps = procfs.mappings(pid)
        runtime = find_runtime(pid, maps)
        process = structs.replace(
            process,
            argv=mask_arguments(procfs.argv(pid)) or process.argv,
            frozen=procfs.is_frozen(pid),
            caught_signals=procfs.caught_signals(pid),
            has_timers=bool(procfs.read(f"/proc/{pid}/timers")),
            descriptors=descriptors.descriptors(pid),
            shared_memory=procfs.shared_memory(maps),
            python=Interpreter() if runtime else None,
        )
        if self.records:
            process = self.records.annotate(process, is_python=runtime is not None)
        process = output.with_logged_crashes(process, is_root=pid == self.scope.root)
        with Memory(pid) as memory:
            if not memory.is_open and procfs.stat(pid):
                self._unseen.add(NO_PTRACE)
            tids = {thread.inner_tid or thread.tid: thread.tid for thread in process.threads}
            decoder = syscalls.Decoder(pid, memory, maps, tids, runtime.state if runtime else range(0))
            registers = {tid: found for tid in tids.values() if (found := syscalls.registers(pid, tid))}
            calls = {tid: decoder.decode(each) for tid, each in registers.items()}
            process = structs.replace(process, threads=tuple(_with_call(pid, each, calls) for each in process.threads))
            reading = self._read(pid, memory, runtime) if runtime and memory.is_open else None
            if reading is None:
                return process
            pointers = {tid: each.stack_pointer for tid, each in registers.items()}
            placed = stacks.by_thread(reading, pid, tids, pointers)
            process = Describer(process, reading, placed, maps, pids, stat.started).describe()
        return self._with_native_frames(process, {stack.ident: tid for tid, stack in placed.items()})

    def _read(self, pid: int, memory: Memory, runtime: Runtime) -> Reading | None:
        try:
            if self._py_spy_hangs:
                raise pyspy.Failed(self._py_spy_hangs)
            spied = pyspy.dump(pid)
        except pyspy.Failed as failure:
            if isinstance(failure, pyspy.Hung):
                self._py_spy_hangs = str(failure)
            reading = read_interpreter(memory, runtime)
            if procfs.stat(pid):
                missing = "who holds the interpreter lock" if reading else f"the stacks of pid {pid}"
                self._unseen.add(f"{missing}, since {failure}; see `unhang doctor`")
            return reading
        reading = read_interpreter(memory, runtime)
        if reading is None:
            self._unseen.add(f"which locks and queues pid {pid} uses, since its build of Python is not one we can read")
            return Reading(RecordedHeap(), spied)
        return replace(reading, stacks=stacks.with_variables(spied, reading))

    def _with_native_frames(self, process: Process, tids: dict[int, int]) -> Process:
        if not self.native or any(thread.state == "D" for thread in process.threads):
            return process
        try:
            spied = pyspy.dump(process.pid, native=True)
        except pyspy.Failed as failure:
            self._unseen.add(f"the native frames of pid {process.pid}, since {failure}")
            return process
        frames = {
            tids.get(stack.ident): tuple(
                Frame(encodable(frame.function), encodable(frame.file), frame.line, "native")
                for frame in stack.frames
                if not frame.file.endswith((".py", ">"))
            )
            for stack in spied
        }
        threads = (structs.replace(each, native_frames=frames.get(each.tid, ())) for each in process.threads)
        return structs.replace(process, threads=tuple(threads))


def _with_call(pid: int, thread: Thread, calls: dict[int, Call]) -> Thread:
    call = calls.get(thread.tid)
    if call is None and thread.state == "S" and (kind := syscalls.channel_kind(pid, thread.tid)):
        call = Call(kind, timed=kind == "sleep", inferred=True)
    return structs.replace(thread, call=call)


def _awaited_keys(members: Sequence[Process], known: dict[str, Socket]) -> set[str]:
    """Return what the job's threads wait on that someone outside the job might hold."""
    keys = set()
    for process in members:
        by_fd = {each.fd: each.key for each in process.descriptors or () if each.kind in ("pipe", "socket", "file")}
        for call in filter(None, (thread.call for thread in process.threads)):
            keys |= {by_fd[fd] for fd in (*call.reads, *call.writes) if fd in by_fd}
            keys.add(call.shared.partition("+")[0])
    return (
        {key for key in keys if not key.startswith("socket:")} | {known[key].peer for key in keys if key in known}
    ) - {""}
