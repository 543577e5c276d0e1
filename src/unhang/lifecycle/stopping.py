"""Asks children to stop at exit, and ends those that do not."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing import connection
from typing import Any

from unhang.lifecycle import exiting, family, feeders

# A signal of our own leaves SIGTERM as it is: `terminate()` must work on a child that is stuck in C code, and a torch
# worker answers its parent's SIGTERM with an immediate `_exit(0)`.
REQUEST = signal.SIGRTMAX - 5 if sys.platform == "linux" else signal.SIGVTALRM
STOPPED = 128 + signal.SIGTERM
GRACE = 5.0
_HEAD_START = 0.25  # for a child that has only just been started, or been sent its sentinel
_LAST_CALL = 1.0
_POLL = 0.05


@dataclass
class Child:
    """What is known of one child. multiprocessing's Popen object is its key, and lives as long as it runs."""

    name: str
    grace: float = GRACE
    request: int = signal.SIGTERM
    ours: bool = False  # made by our context's Process, so nobody counts on its being awaited
    pooled: bool = False  # a pool or a manager stops it, and would replace or miss it if we did so first
    starter: threading.Thread | None = None
    deadline: float | None = None


_children: weakref.WeakKeyDictionary[Any, Child] = weakref.WeakKeyDictionary()
_shared_with_stopped: set[int] = set()
_stops_all = False


def adopt(popen: Any, child: Child) -> None:
    _children[popen] = child
    arm()


def arm() -> None:
    exiting.add_stopper(_stop_own, rank=1)
    # At equal priority the oldest finalizer runs last, so this follows those of pools and managers.
    exiting.add_finalizer(_stop_the_rest, 0)


def stop_all_at_exit() -> None:
    """Also the children of other contexts, which multiprocessing would wait for."""
    global _stops_all
    _stops_all = True


def was_asked(popen: Any) -> bool:
    return popen in _children and _children[popen].deadline is not None


def ask(popen: Any) -> None:
    child = _children.get(popen)  # none in a fork, whose exit must leave its parent's children alone
    if child and child.deadline is None:
        _shared_with_stopped.update(getattr(popen, "_fds", ()))
        child.deadline = time.monotonic() + child.grace
        _send(popen, child.request)


def ask_all() -> None:
    for popen, _ in _known(others_too=True):
        ask(popen)


def stop(popens: Sequence[Any], head_start: float = 0) -> None:
    """Ask all at once, and return when they are gone."""
    with _sigchld_unhandled():
        try:
            _wait(popens, time.monotonic() + head_start)
            for popen in popens:
                ask(popen)
            while living := _living(popens):
                _wait(living, min(_children[popen].deadline or 0 for popen in living))
                if late := [each for each in _living(living) if (_children[each].deadline or 0) <= time.monotonic()]:
                    _end(late)
                    popens = [popen for popen in living if popen not in late]
        except BaseException:  # such as Ctrl-C: whoever joins them next must not wait again
            _kill(popens)
            raise


def _end(popens: Sequence[Any]) -> None:
    """Leaves first, as a parent is often only waiting for them and can then finish its own clean-up."""
    depths = {popen: len(family.generations(popen.pid)) for popen in popens}
    for depth in reversed(range(max(depths.values()))):
        for popen in _living(popens):
            _kill_pids(family.generations(popen.pid)[depth:])
        _wait(popens, time.monotonic() + _LAST_CALL)
    for popen in popens:
        _send(popen, _children[popen].request)
    _wait(popens, time.monotonic() + _LAST_CALL)
    stubborn = _living(popens)
    _kill(stubborn)
    for popen in popens:
        if popen in stubborn or depths[popen]:
            popen.returncode = popen.returncode or STOPPED  # whatever it says, some of its work was cut short
            _announce("" if popen in stubborn else "the children of ", popen)


def _announce(what: str, popen: Any) -> None:
    child = _children[popen]
    with contextlib.suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(
            f"unhang: killed {what}{child.name} (pid {popen.pid}), which was still running {child.grace:g} s after it"
            " was asked to stop; if it needs longer, raise its `grace`\n"
        )


def _kill(popens: Sequence[Any]) -> None:
    for popen in _living(popens):
        _kill_pids([[popen.pid], *family.generations(popen.pid)])
    _wait(popens, time.monotonic() + GRACE)


def _kill_pids(generations: list[list[int]]) -> None:
    for pid in (pid for generation in generations for pid in generation):
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _send(popen: Any, number: int) -> None:
    if _living([popen]):
        with contextlib.suppress(OSError):
            os.kill(popen.pid, number)
            os.kill(popen.pid, signal.SIGCONT)


def _living(popens: Sequence[Any]) -> list[Any]:
    return [popen for popen in popens if popen.poll() is None and not _was_reaped(popen)]


def _was_reaped(popen: Any) -> bool:
    """By `os.wait()` or an ignored SIGCHLD. `poll` cannot tell, and the pid may be someone else's by now."""
    if popen.method == "forkserver" or not hasattr(os, "waitid"):
        return False
    try:
        os.waitid(os.P_PID, popen.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    return False


def _wait(popens: Sequence[Any], deadline: float) -> None:
    # A sentinel shows an observer whom we wait for, but is only a hint: a child can close it, or a grandchild keep it.
    while (living := _living(popens)) and time.monotonic() < deadline:
        if connection.wait([popen.sentinel for popen in living], _POLL):
            time.sleep(_POLL / 10)


@contextlib.contextmanager
def _sigchld_unhandled() -> Iterator[None]:
    """torch's handler raises if a worker ends with any status but 0, unless the worker has been reaped by then."""
    handler = signal.getsignal(signal.SIGCHLD)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGCHLD, handler)
        signal.raise_signal(signal.SIGCHLD)  # for any other child that ended meanwhile


def _known(others_too: bool) -> list[tuple[Any, Child]]:
    processes: list[Any] = multiprocessing.active_children() if others_too else []
    for process in processes:
        if process._popen and process._parent_pid == os.getpid():
            _children.setdefault(process._popen, Child(process.name))
    popens = [popen for reference in _children.keyrefs() if (popen := reference())]
    return [(popen, _children[popen]) for popen in _living(popens)]


def _stop_own(threads_run: bool) -> bool:
    own = {popen: child.starter for popen, child in _known(others_too=False) if child.ours and not child.pooled}
    in_use = [popen for popen, starter in own.items() if threads_run and starter and starter.is_alive()]
    unused = [popen for popen in own if popen not in in_use]
    stop(unused, head_start=0 if _stops_all else _HEAD_START)
    return bool(in_use)


def _stop_the_rest() -> None:
    stop([popen for popen, child in _known(others_too=_stops_all) if child.ours or _stops_all])
    feeders.abandon_unread(_shared_with_stopped)


def _forget_the_parents() -> None:
    global _stops_all
    _stops_all = False
    _children.clear()
    _shared_with_stopped.clear()


os.register_at_fork(after_in_child=_forget_the_parents)
