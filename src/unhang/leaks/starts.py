"""Records which line started each thread, process and executor task, and on whose behalf."""

from __future__ import annotations

import atexit
import contextlib
import functools
import inspect
import itertools
import multiprocessing.process
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from types import FrameType
from typing import Any

from unhang.leaks.places import Place, callers, telling

_ATTRIBUTE = "_unhang_start"
_MOST_CHILDREN = 10_000


@dataclass(frozen=True)
class Start:
    number: int  # counts up
    owner: object  # what `on_behalf_of` was given
    places: tuple[Place, ...]

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """An object that bears one can be copied and pickled as before."""
        return type(None), ()


@dataclass(frozen=True)
class Child:
    start: Start
    command: str = ""
    reads_from_us: bool = False  # so its input ends when we do


children: dict[int, Child] = {}  # by pid, since holding a Popen would put off its ResourceWarning
exit_handlers: list[tuple[object, ...]] = []  # each function with its arguments
next_number = itertools.count().__next__

_owner: object = None
_recordings = 0
_undo: list[Callable[[], None]] = []
_lock = threading.RLock()
_get_ident, _open = threading.get_ident, open  # bound early: a test that mocks them would count our calls


def of(thing: object) -> Start | None:
    """Return the start of a Thread, a multiprocessing Process or a Future."""
    start = getattr(thing, "__dict__", {}).get(_ATTRIBUTE)
    return start if isinstance(start, Start) else None


@contextlib.contextmanager
def on_behalf_of(owner: object) -> Iterator[None]:
    global _owner
    outer, _owner = _owner, owner
    try:
        yield
    finally:
        _owner = outer


@contextlib.contextmanager
def recording() -> Iterator[None]:
    global _recordings
    with _lock:
        _recordings += 1
        if _recordings == 1:
            _install()
    try:
        yield
    finally:
        with _lock:
            _recordings -= 1
            if not _recordings:
                while _undo:
                    _undo.pop()()
                children.clear()
                exit_handlers.clear()


def _here(frame: FrameType | None) -> Start:
    """What a background thread starts belongs to that thread's owner, whichever test is running by then."""
    starter = vars(threading)["_active"].get(_get_ident())
    inherited = None if starter in pool_threads() else of(starter)
    return Start(next_number(), inherited.owner if inherited else _owner, telling(callers(frame)))


def pool_threads() -> Any:
    """The threads of every ThreadPoolExecutor. Importing its module would change the order of the exit hooks."""
    return getattr(sys.modules.get("concurrent.futures.thread"), "_threads_queues", ())


def _wrap(
    holder: object, name: str, before: Callable[..., None] | None = None, after: Callable[..., None] | None = None
) -> None:
    original = getattr(holder, name)

    def notice(function: Callable[..., None] | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if function and _recordings:
            with contextlib.suppress(Exception):  # the job's tests may have mocked anything
                function(*args, **kwargs)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        notice(before, args, kwargs)
        result = original(*args, **kwargs)
        notice(after, args, kwargs)
        return result

    stand_in = _like_a_builtin(wrapper) if inspect.isbuiltin(original) else wrapper

    def undo() -> None:
        if getattr(holder, name) is stand_in:  # else another wrapper has gone on top, and ours stays and does nothing
            setattr(holder, name, original)

    setattr(holder, name, stand_in)
    _undo.append(undo)


def _like_a_builtin(function: Callable[..., Any]) -> object:
    """A class that keeps it does not bind it, and it is pickled by its name."""
    kind = type("builtin", (), {"__call__": staticmethod(function), "__reduce__": lambda _: function.__name__})
    return functools.update_wrapper(kind(), function)


def _install() -> None:
    _wrap(threading.Thread, "start", before=_note_thread)
    _wrap(Future, "__init__", after=_note)
    # Afterwards, since the spawn method pickles the object.
    _wrap(multiprocessing.process.BaseProcess, "start", after=_note)
    _wrap(subprocess.Popen, "_execute_child", after=_note_popen)
    _wrap(atexit, "register", after=_note_exit_handler)
    _wrap(atexit, "unregister", after=_forget_exit_handler)
    _watch_forks()


def _note(thing: object, *_: object) -> None:
    vars(thing).setdefault(_ATTRIBUTE, _here(sys._getframe()))


def _note_thread(thread: threading.Thread) -> None:
    _note(thread)
    # Where the probe keeps it, so that a diagnosis names the line too.
    vars(thread).setdefault("_unhang_origin", vars(thread)[_ATTRIBUTE].places)


def _note_child(pid: int, child: Child) -> None:
    children.pop(pid, None)
    children[pid] = child
    if len(children) > _MOST_CHILDREN:
        for old in list(children)[: _MOST_CHILDREN // 2]:
            try:
                os.getpgid(old)
            except OSError:
                children.pop(old, None)


def _note_popen(process: subprocess.Popen[Any], *_: object) -> None:
    words = [process.args] if isinstance(process.args, str | bytes | os.PathLike) else process.args
    command = " ".join(map(os.fsdecode, words))
    _note_child(process.pid, Child(_here(sys._getframe()), command, process.stdin is not None))


def _note_exit_handler(function: object, /, *args: object, **kwargs: object) -> None:
    exit_handlers.append((function, args, kwargs))


def _forget_exit_handler(function: object) -> None:
    exit_handlers[:] = [each for each in exit_handlers if each[0] != function]


@functools.cache
def _watch_forks() -> None:
    """A wrapper around `os.fork` would become the origin of its warnings, which the job may filter by module."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_parent=_note_fork, after_in_child=_leave_the_parent)


def _note_fork() -> None:
    if _recordings:
        with contextlib.suppress(Exception), _open("/proc/thread-self/children", "rb") as listing:
            _note_child(int(listing.read().split()[-1]), Child(_here(sys._getframe())))


def _leave_the_parent() -> None:
    global _lock
    _lock = threading.RLock()
    children.clear()
