"""Puts the dumps together: which are of the same process, which thread is the main one, and who died before."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from unhang.model.snapshot import Death, Frame, Interpreter, Location, Process, Sample, Snapshot, Thread
from unhang.observe.dumps.frames import kept
from unhang.observe.dumps.prefixes import Writer
from unhang.observe.dumps.shelf import Dump, Failure, Shelf, Stack
from unhang.observe.masking import mask_arguments

_MOST_SAMPLES = 3
_VERSION = re.compile(r"[/-](3\.\d+\.\d+)[/-].*lib/python3|/lib(?:64)?/python(3\.\d+)t?/")
_RANK_IN_NAME = re.compile(r"rank[-_]?(\d{1,6})", re.IGNORECASE)
_START_METHODS = {
    "multiprocessing.spawn": "spawn",
    "multiprocessing.popen_spawn_posix": "spawn",
    "multiprocessing.forkserver": "forkserver",
    "multiprocessing.popen_forkserver": "forkserver",
}
_OVERFLOWED = (
    "the earlier dumps, or some threads: there were too many to keep; give only the part of the log that matters"
)


def snapshot_of(shelf: Shelf) -> Snapshot | None:
    dumps = _worth_reading([dump for dump in shelf.dumps if dump.tool != "crash" and _has_python(dump)])
    if not dumps:
        return None
    series: dict[object, list[Dump]] = defaultdict(list)
    for dump in _with_test_threads(dumps):
        series[_identity(dump)].append(dump)
    ids = _Ids()
    histories = [_history(each, ids, list(shelf.failures)) for each in series.values()]
    depth = max(map(len, histories))
    samples = [
        Sample(float(depth - age), tuple(history[-age] for history in histories if len(history) >= age))
        for age in range(depth, 0, -1)
    ]
    samples[-1] = replace(samples[-1], unseen=(_OVERFLOWED,) if shelf.overflowed else ())
    latest = samples[-1].processes
    pids = {process.pid for process in latest}
    root = min(latest, key=lambda each: (each.ppid in pids, _is_child(each.threads[0].frames), each.rank or 0))
    return Snapshot(root.pid, tuple(samples), pasted=tuple(dict.fromkeys(dump.tool for dump in dumps)))


def _has_python(dump: Dump) -> bool:
    has_heading = bool(dump.version and dump.stacks) or any(stack.ident for stack in dump.stacks)
    if dump.tool in ("py-spy", "pystack") and has_heading:
        return True  # late in shutdown a process has no frames left
    frames = [frame for stack in dump.stacks for frame in stack.printed]
    return bool(frames) if has_heading else len(frames) > 1 and any(frame.origin == "stdlib" for frame in frames)


def _worth_reading(dumps: list[Dump]) -> list[Dump]:
    """Scraps count only if there is nothing better, and Ctrl-C only adds to what a fuller dump has shown."""
    dumps = [dump for dump in dumps if any(stack.ident for stack in dump.stacks)] or dumps
    dumped = {dump.writer for dump in dumps if dump.tool != "ctrl-c" and any(stack.printed for stack in dump.stacks)}
    spied = {dump.writer for dump in dumps if dump.tool == "py-spy" and dump.pid}
    return [dump for dump in dumps if dump.writer not in {"ctrl-c": dumped, "faulthandler": spied}.get(dump.tool, ())]


def _with_test_threads(dumps: Sequence[Dump]) -> list[Dump]:
    """Under its signal method, pytest-timeout prints the other threads apart from the test's own."""
    whole: list[Dump] = []
    halves: dict[Writer, Dump] = {}
    for dump in dumps:
        is_half = dump.tool == "pytest-timeout" and (len(dump.stacks) == 1 or _main_of(dump) is None)
        other = halves.pop(dump.writer, None) if is_half else None
        if other and (_main_of(other) is None) != (_main_of(dump) is None):
            other.stacks += dump.stacks
            continue
        whole.append(dump)
        if is_half:
            halves[dump.writer] = dump
    return whole


def _is_child(frames: Sequence[Frame]) -> bool:
    return any(
        (frame.module, frame.name) == ("multiprocessing.process", "_bootstrap")
        or (frame.module.startswith("multiprocessing.") and frame.name in ("main", "spawn_main"))
        for frame in frames
    )


def _main_of(dump: Dump) -> Stack | None:
    def likelihood(stack: Stack) -> int:
        outermost = stack.outermost
        started = outermost is not None and outermost.module == "threading" and outermost.name.startswith("_bootstrap")
        if stack.ident == str(dump.pid) or stack.name == "MainThread" or _is_child(stack.printed):
            return 4
        if started or stack.name or (dump.pid and stack.ident.isdigit() and dump.stacks[0] is not stack):
            return 3 if stack.is_surely_main else 0
        return 3 if stack.is_surely_main else 1

    # py-spy lists the main thread first, and the others last.
    best = max(dump.stacks if dump.tool == "py-spy" else reversed(dump.stacks), key=likelihood)
    # The name may be the program's, which the kernel gives to every thread.
    last = dump.stacks[-1]
    if not likelihood(best) and dump.tool in ("pystack", "faulthandler") and last.outermost:
        return last if last.outermost.module != "threading" else None
    return best if likelihood(best) else None


def _identity(dump: Dump) -> object:
    main = _main_of(dump)
    if dump.tool == "pystack" and main and main.ident.isdigit():
        dump.pid = int(main.ident)
    if dump.pid:
        return dump.writer._replace(log=dump.writer.log if _rank(dump) is not None else ""), dump.pid
    if main is None or dump.tool == "pytest-timeout" or (dump.tool == "ctrl-c" and _is_child(main.printed)):
        return dump
    # A forked child has its parent's thread id, and one pytest process may hang in several tests.
    starts = [i for i, f in enumerate(main.frames) if f.module in ("multiprocessing.process", "_pytest.python")]
    entry = [frame.function for frame in main.frames[: starts[0]] if frame.origin != "stdlib"][-1:] if starts else []
    return dump.writer, dump.tool, main.ident, bool(starts), *entry


def _rank(dump: Dump) -> int | None:
    named = _RANK_IN_NAME.search(dump.writer.log)
    return int(named[1]) if named and dump.writer.rank is None else dump.writer.rank


class _Ids:
    """A dump's own ids where it has them and they do not clash with another host's, else negative ones."""

    def __init__(self) -> None:
        self._taken: set[int] = set()
        self._spare = itertools.count(-1, -1)

    def take(self, wanted: int | None) -> int:
        if not wanted or wanted in self._taken or wanted >= 2**31:
            return next(self._spare)
        self._taken.add(wanted)
        return wanted


def _history(dumps: list[Dump], ids: _Ids, failures: list[Failure]) -> list[Process]:
    interrupted: list[Frame] = []
    if dumps[-1].tool == "ctrl-c":
        # Each Ctrl-C moves the process on, so these are no series. The first at exit shows what held that up.
        chosen = next((each for each in dumps if each.stage != "running" or _in_shutdown(each)), dumps[-1])
        before = dumps[: dumps.index(chosen)]
        interrupted = before[-1].stacks[0].frames if before and before[-1].stacks[0].is_surely_main else []
        dumps = [chosen]
    last = dumps[-1]
    pid, tids = ids.take(last.pid), dict[str, int]()

    def tid(stack: Stack, position: int) -> int:
        key = stack.ident or str(-position)
        if key not in tids:
            tids[key] = ids.take(int(stack.ident) if stack.ident.isdigit() else None)
        return tids[key]

    history = []
    for dump in dumps[-_MOST_SAMPLES:]:
        main = _main_of(dump)
        others = {tid(stack, index): stack for index, stack in enumerate(dump.stacks) if stack is not main}
        # Where the main thread is missing, an empty one stands in for it.
        threads = [_thread(pid, main or Stack(name="?")), *itertools.starmap(_thread, others.items())]
        history.append(_process(dump, threads, whole=main is not None and main.whole))
    earlier = [each for each in failures if each.writer == last.writer and each.order < last.order]
    if interrupted:
        earlier.append(Failure(last.writer, "main", "", "KeyboardInterrupt", interrupted, last.order))
    if not _is_child(history[-1].threads[0].frames):
        history[-1] = _with_failures(history[-1], earlier, ids)
    return history


def _in_shutdown(dump: Dump) -> bool:
    return any((frame.module, frame.name) == ("threading", "_shutdown") for frame in dump.stacks[0].printed)


def _thread(tid: int, stack: Stack) -> Thread:
    frames = stack.frames
    handlers = (
        i for i, each in enumerate(frames) if each.file.endswith("pytest_timeout.py") and each.name == "handler"
    )
    frames = frames[next(handlers, -1) + 1 :]
    python = tuple(frame for frame in frames if frame.origin != "native")
    # Those above the innermost Python frame, as for a live job.
    native = tuple(itertools.takewhile(lambda frame: frame.origin == "native", frames))
    return Thread(
        tid,
        state=stack.state,
        name=stack.name,
        python=bool(python) or not native,
        holds_gil=stack.holds_gil,
        frames=python,
        native_frames=native,
    )


def _process(dump: Dump, threads: list[Thread], whole: bool) -> Process:
    frames = threads[0].frames
    natives = {frame.function.partition(".")[0] for stack in dump.stacks for frame in stack.printed if not frame.module}
    tearing_down = bool(natives & {"finalize_modules", "PyImport_Cleanup", "_PyGC_CollectNoFail"})
    stage = "teardown" if tearing_down else "atexit" if "atexit_callfuncs" in natives else dump.stage
    paths = (_VERSION.search(frame.file) for thread in threads for frame in thread.frames if frame.origin == "stdlib")
    methods = (_START_METHODS[frame.module] for frame in reversed(frames) if frame.module in _START_METHODS)
    forked = any((frame.module, frame.name) == ("multiprocessing.popen_fork", "_launch") for frame in frames[1:])
    python = Interpreter(
        version=dump.version or next((found[1] or found[2] for found in paths if found), ""),
        stage=stage,
        shutting_down=None if whole else False,  # a stack that lacks its outer end must not look like an exit handler
        start_method=next(methods, "fork" if forked else ""),
    )
    return Process(
        pid=threads[0].tid,
        ppid=dump.parent or 0,
        argv=mask_arguments(dump.command.split()),
        forked=forked,
        threads=tuple(threads),
        descriptors=None,
        python=python,
        host=kept(dump.writer.name or dump.writer.log),
        rank=_rank(dump),
    )


def _with_failures(process: Process, failures: Sequence[Failure], ids: _Ids) -> Process:
    deaths = tuple(
        Death(
            pid=process.pid if each.of == "thread" else ids.take(None),
            thread=each.of == "thread",
            name=each.name,
            exception=each.exception,
            raised_at=_raised_at(each),
            worker=each.of == "child",
        )
        for each in failures[-8:]
        if each.of != "main"
    )
    crash = next((each for each in reversed(failures) if each.of == "main"), None)
    if crash is None or process.python is None:
        return replace(process, deaths=deaths)
    python = replace(process.python, exception=crash.exception, raised_at=_raised_at(crash))
    return replace(process, deaths=deaths, python=python)


def _raised_at(failure: Failure) -> Location:
    frame = next((each for each in failure.frames if each.origin == "user"), failure.frames[0])
    return Location(frame.file, frame.line, frame.function, frame.source)
