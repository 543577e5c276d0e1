"""Which of the recorded threads and processes would be in the way if Python were to exit now."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import gc
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from unhang.leaks import starts
from unhang.leaks.exit_hooks import ExitHooks, finalizers
from unhang.leaks.leak import Kind, Leak, Line
from unhang.leaks.places import Place, callers, frames, telling
from unhang.leaks.starts import Start

WAIT = 5.0
_WAIT_IF_PARKED = 0.5
_LONGEST_PAUSE = _COLLECT_AFTER = 0.1
_sleep = time.sleep  # bound early: a test may have mocked it


@dataclass(frozen=True)
class Suspect:
    kind: Kind
    name: str
    start: Start
    function: str = ""  # that it runs
    pid: int | None = None
    stands_at: tuple[Place, ...] = ()

    def matches(self, patterns: Collection[str], *other_names: str) -> bool:
        names = filter(None, (self.name, self.function, *other_names))
        return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for name in names for pattern in patterns)

    def as_leak(self, owner: str) -> Leak:
        started, stands = (tuple(map(Line.at, places)) for places in (self.start.places, self.stands_at[:1]))
        return Leak(self.kind, self.name, self.function, owner, self.pid, started, stands)


def lasting(wanted: Callable[[Suspect], bool], wait: float) -> list[Suspect]:
    """Return the wanted ones that do not end by themselves within that time."""
    # Pauses are added up, since a test may have frozen the clock.
    waited, parked_for, pause = 0.0, 0.0, 0.002
    while (found := list(filter(wanted, _suspects()))) and waited < wait and parked_for < _WAIT_IF_PARKED:
        parked_for = parked_for + pause if all(each.pid is None for each in found) and _all_are_parked() else 0.0
        if waited <= _COLLECT_AFTER < waited + pause:
            gc.collect()  # an object in a cycle may stop its thread when it goes
        _sleep(pause)
        waited, pause = waited + pause, min(pause * 2, _LONGEST_PAUSE)
    return sorted(found, key=lambda each: each.start.number)


def _all_are_parked() -> bool:
    """Every other thread waits on a condition with no timeout, so none of them will wake another."""
    others = (frame for ident, frame in sys._current_frames().items() if ident != threading.get_ident())
    return all(_is_in(frame, "threading", "wait") and frame.f_locals.get("timeout") is None for frame in others)


def _is_in(frame: FrameType, module: str, function: str) -> bool:
    return frame.f_code.co_name == function and frame.f_globals.get("__name__") == module


def _suspects() -> Iterator[Suspect]:
    hooks = functools.cache(ExitHooks)  # they take milliseconds to follow, and most looks find nobody to ask about
    stacks = sys._current_frames()
    pool_workers: set[int] = set()
    for thread in threading.enumerate():
        stack = list(frames(stacks.get(thread.ident or 0)))
        if thread is threading.current_thread():
            continue
        if thread in starts.pool_threads():
            yield from _task_in_hand(thread, stack)
        elif type(thread).__module__ == "concurrent.futures.process":
            pool_workers.update(vars(thread).get("processes") or ())
            yield from _tasks_in_other_processes(thread)
        elif _is_a_busy_feeder(thread, stack) and (start := starts.of(thread)):
            yield Suspect("feeder", thread.name, start)
        elif not thread.daemon and (start := starts.of(thread)) and not _is_seen_to(thread, stack, hooks):
            stands_at = telling(callers(stack[0] if stack else None))
            yield Suspect("thread", thread.name, start, _target_of(thread), stands_at=stands_at)
    workers = multiprocessing.active_children()
    for worker in workers:
        start, pid = starts.of(worker), worker.pid
        is_ended = worker.daemon or pid in pool_workers or type(worker).__module__.startswith("unhang.")
        if start and pid and not is_ended and not hooks().stop_process(pid):
            yield Suspect("process", worker.name, start, pid=pid)
    for pid, child in list(starts.children.items()):
        judged = any(pid == each.pid for each in workers)
        if not (judged or child.reads_from_us) and _would_outlive_us(pid) and not hooks().stop_process(pid):
            yield Suspect("child", child.command, child.start, pid=pid)


def _is_seen_to(thread: threading.Thread, stack: list[FrameType], hooks: Callable[[], ExitHooks]) -> bool:
    """It ends when the main thread does, by watching it or through a hook."""
    own = (frame for frame in stack if frame.f_globals.get("__name__") != "threading")
    watches_main = any("main_thread" in frame.f_code.co_names for frame in own)
    return watches_main or hooks().stop_thread(thread, stack)


def _is_a_busy_feeder(thread: threading.Thread, stack: list[FrameType]) -> bool:
    """A queue's feeder is a daemon, but multiprocessing joins it unless it was told not to."""
    joins = (each for each in finalizers().values() if _name_of(each._callback) == "_finalize_join")
    if not any(each._args[0]() is thread for each in joins):
        return False
    unsent = vars(thread).get("_args", ())[:1]
    return any(unsent) or not all(_is_in(frame, "threading", "wait") for frame in stack[:1])


def _target_of(thread: threading.Thread) -> str:
    return _name_of(vars(thread).get("_target") or vars(thread).get("function"))


def _name_of(function: Any) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", ""))


def _task_in_hand(thread: threading.Thread, stack: list[FrameType]) -> Iterator[Suspect]:
    """Exit stops an idle executor thread, and waits for a busy one. The blame is for whoever submitted the task."""
    runs = [frame for frame in stack if _is_in(frame, "concurrent.futures.thread", "run")]
    work = runs[-1].f_locals.get("self") if runs else None
    if start := starts.of(getattr(work, "future", None)):
        function = _name_of(getattr(work, "fn", None) or next(iter(getattr(work, "task", ())), None))
        yield Suspect("task", thread.name, start, function, stands_at=telling(callers(stack[0])))


def _tasks_in_other_processes(manager: threading.Thread) -> Iterator[Suspect]:
    for work in list(vars(manager).get("pending_work_items", {}).values()):
        if (start := starts.of(work.future)) and work.future.running():
            yield Suspect("task", "", start, _name_of(work.fn))


def _would_outlive_us(pid: int) -> bool:
    """One in a session of its own was set free on purpose, like a daemon."""
    with contextlib.suppress(OSError):
        os.getsid(pid)  # most have long been gone, and this spares the import
        import psutil

        with contextlib.suppress(psutil.Error):
            child = psutil.Process(pid)
            return child.ppid() == os.getpid() and child.status() != psutil.STATUS_ZOMBIE and os.getsid(pid) != pid
    return False
