"""Takes samples of a job on Linux."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from msgspec import structs

from unhang.model.snapshot import Call, Frame, Interpreter, Process, Sample, Socket, Thread
from unhang.observe import descriptors, family, output, procfs, syscalls
from unhang.observe.masking import encodable, mask_arguments
from unhang.observe.memory import Memory
from unhang.observe.observer import Observer, Scope
from unhang.observe.python import answers, pyspy, stacks
from unhang.observe.python.describe import Describer
from unhang.observe.python.heap import Reading, RecordedHeap
from unhang.observe.python.runtime import Runtime, find_runtime, read_interpreter
from unhang.observe.records import FOLDER_VARIABLE, Records
from unhang.observe.sockets import sockets

_NO_PTRACE = "system calls, since ptrace access is denied; `unhang doctor` says how to get it"
_NO_STACKS = "stacks, for the same reason; use sudo, or start the job under `unhang run`"
_COUNTERS = ("cpu_ns", "wakes", "bytes_read", "bytes_written")
_SETTLES_WITHIN = 0.5


class LinuxObserver(Observer):
    def __init__(self, scope: Scope, records: Records | None = None, ptrace: bool = True) -> None:
        super().__init__(scope, records)
        self._ptrace = ptrace
        self._known: dict[int, int] = {}  # start times by pid, so that a member is still found as an orphan
        self._described: dict[int, tuple[Process, Process]] = {}  # each process's outline, and what it led to
        self._our_doing: dict[int, dict[str, int]] = {}  # what answering us has added to each thread's counters
        self._tids: dict[int, dict[int, int]] = {}  # for each process, its threads by their Python ident
        self._unseen: set[str] = set()
        self._py_spy_hangs = ""

    def start_of(self, pid: int) -> int | None:
        stat = procfs.stat(pid)
        return stat.start_ticks if stat and not stat.dead else None

    def pulse(self, pid: int, tid: int) -> Thread | None:
        return procfs.thread_counters(pid, tid)

    def glance(self) -> Sample:
        return Sample(time.monotonic(), tuple(self._outline(stat) for stat in self._members()))

    def sample(self) -> Sample:
        if self.records:
            self.records.refresh()
        outlines = self.glance()
        pids = {process.pid for process in outlines.processes}
        if not self._described.keys() >= pids:
            self._unseen, self._described, self._tids = set(), {}, {}
        self._described = {each.pid: (each, self._describe_if_changed(each, pids)) for each in outlines.processes}
        members = [process for _, process in self._described.values()]
        known = sockets({each.key for member in members for each in member.descriptors or () if each.kind == "socket"})
        outsiders = list(family.sharers(_awaited_keys(members, known), {*pids, os.getpid()}))
        if self._adopt(outsiders, members):
            return self.sample()
        return Sample(
            time=time.monotonic(),
            processes=self.ranks.label([*map(self._brought_up_to_date, members), *outsiders]),
            sockets=known,
            oom_kills=procfs.oom_kills(self.scope.root),
            unseen=tuple(sorted(self._unseen)),
        )

    def _members(self) -> list[procfs.Stat]:
        scope = self.scope
        known = [pid for pid, start in self._known.items() if (stat := procfs.stat(pid)) and stat.start_ticks == start]
        found = [
            stat for stat in family.descendants([scope.adopter or scope.root, *known]) if stat.pid != scope.adopter
        ]
        self._known = {} if scope.adopter else {stat.pid: stat.start_ticks for stat in found}
        return found

    def _adopt(self, outsiders: Sequence[Process], members: Sequence[Process]) -> bool:
        root = next((process for process in members if process.pid == self.scope.root), None)
        if root is None or self.scope.adopter or not outsiders:
            return False
        above = family.ancestors(root.pid)
        belongs = self._is_marked if self.scope.guarded else lambda each: family.is_stray(each, root, above)
        strays = {each.pid: each.start_ticks for each in outsiders if belongs(each)}
        self._known |= strays
        return bool(strays)

    def adopt_holders(self, keys: Collection[str]) -> None:
        if self.records:
            self.records.refresh()
        self._known |= {each.pid: each.start_ticks for each in family.sharers(keys, ()) if self._is_marked(each)}

    def _is_marked(self, process: Process) -> bool:
        """/proc shows a forked child's environment as it was before `guard` added to it, but the probe saw the fork."""
        return self.records is not None and (
            procfs.environment_value(process.pid, FOLDER_VARIABLE) == self.records.folder
            or (process.forked and process.pid in self.records.processes)
        )

    def _describe_if_changed(self, outline: Process, pids: Collection[int]) -> Process:
        """A process none of whose threads has run is as it was."""
        before, described = self._described.get(outline.pid, (None, outline))
        complete = described.python is None or any(thread.frames for thread in described.threads)
        running = any(thread.state == "R" for thread in outline.threads)
        return described if before == outline and complete and not running else self._describe(outline, pids)

    def _brought_up_to_date(self, process: Process) -> Process:
        process = self._without_our_doing(self._recounted(process))
        return self.records.with_heartbeat(process) if self.records else process

    def _recounted(self, process: Process) -> Process:
        """Read the counters again. A sample takes time, and only a thread that did not run in it is as described."""

        def recount(thread: Thread) -> Thread:
            now = self.pulse(process.pid, thread.tid)
            if now is None or now.state in "ZX":
                return structs.replace(thread, state="R")  # it had to run to end
            state = "R" if "R" in (now.state, thread.state) else thread.state
            return structs.replace(thread, state=state, **{name: getattr(now, name) for name in _COUNTERS})

        return structs.replace(process, threads=tuple(map(recount, process.threads)))

    def _without_our_doing(self, process: Process) -> Process:
        threads = (
            structs.replace(
                each, **{name: getattr(each, name) - ours for name, ours in self._our_doing.get(each.tid, {}).items()}
            )
            for each in process.threads
        )
        return structs.replace(process, threads=tuple(threads)) if self._our_doing else process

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
            if not (memory.is_open and self._ptrace):
                return self._without_ptrace(process, maps, pids, stat.started)
            tids = {thread.inner_tid or thread.tid: thread.tid for thread in process.threads}
            decoder = syscalls.Decoder(pid, memory, maps, tids, runtime.state if runtime else range(0))
            registers = {tid: found for tid in tids.values() if (found := syscalls.registers(pid, tid))}
            calls = {tid: decoder.decode(each) for tid, each in registers.items()}
            process = _with_calls(process, calls)
            reading = self._read(pid, memory, runtime) if runtime else None
            if reading is None:
                return process
            pointers = {tid: each.stack_pointer for tid, each in registers.items()}
            placed = stacks.by_thread(reading, pid, tids, pointers)
            self._tids[pid] = {stack.ident: tid for tid, stack in placed.items()}
            return Describer(process, reading, placed, maps, pids, stat.started).describe()

    def _without_ptrace(
        self, process: Process, maps: list[procfs.Mapping], pids: Collection[int], started: float
    ) -> Process:
        if self.start_of(process.pid) is None:
            return process
        self._unseen |= {_NO_PTRACE} if self.ask else {_NO_PTRACE, _NO_STACKS}
        process = _with_calls(process, {})
        main = next((each for each in process.threads if each.tid == process.pid), None)
        # A handled signal would end `signal.pause()`.
        if not (self.ask and self.may_ask and main and main.call and main.call.kind != "signal" and process.python):
            return process
        answer = self.ask(process)
        threads = self._settled(process)
        reading = answers.parse(answer, process.pid) if answer else None
        process = structs.replace(process, threads=threads)
        if reading is None:
            return process
        placed = stacks.by_thread(reading, process.pid, {each.tid: each.tid for each in threads}, {})
        return Describer(process, reading, placed, maps, pids, started).describe()

    def _settled(self, process: Process) -> tuple[Thread, ...]:
        """Wait until the main thread has gone back to its wait, and note what answering has cost it."""
        deadline = time.monotonic() + _SETTLES_WITHIN
        while (now := self.pulse(process.pid, process.pid)) and now.state == "R" and time.monotonic() < deadline:
            time.sleep(0.005)
        threads = list(process.threads)
        for index, before in enumerate(threads):
            if now and before.tid == now.tid:
                ours = self._our_doing.setdefault(before.tid, dict.fromkeys(_COUNTERS, 0))
                for name in _COUNTERS:
                    ours[name] += getattr(now, name) - getattr(before, name)
                threads[index] = structs.replace(before, **{name: getattr(now, name) for name in _COUNTERS})
        return tuple(threads)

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

    def with_native_frames(self, sample: Sample) -> Sample:
        processes = tuple(map(self._with_native_frames, sample.processes))
        return structs.replace(sample, processes=processes, unseen=tuple(sorted(self._unseen)))

    def _with_native_frames(self, process: Process) -> Process:
        tids = self._tids.get(process.pid)
        # A process in state D cannot be paused, and py-spy would hang on it.
        if not tids or any(thread.state == "D" for thread in process.threads):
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


def _with_calls(process: Process, calls: dict[int, Call]) -> Process:
    threads = (
        structs.replace(each, call=calls.get(each.tid) or _guessed_call(process, each)) for each in process.threads
    )
    return structs.replace(process, threads=tuple(threads))


def _guessed_call(process: Process, thread: Thread) -> Call | None:
    kind = syscalls.channel_kind(process.pid, thread.tid) if thread.state == "S" else None
    if kind is None:
        return None
    # A filter such as gzip reads its standard input and writes its standard output.
    pipes = {each.fd for each in process.descriptors or () if each.kind == "pipe" and process.python is None}
    reads, writes = ((fd,) if fd in pipes and kind == way else () for fd, way in ((0, "read"), (1, "write")))
    return Call(kind, timed=kind == "sleep", reads=reads, writes=writes, inferred=True)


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
