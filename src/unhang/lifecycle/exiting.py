"""Runs code when the main code has ended and nothing has been joined yet.

A process shuts down in one of two orders, so there are two triggers, and the first to fire does the work:

    a main process, and from 3.13 a multiprocessing child: threading's hooks, threads, atexit, children
    a multiprocessing child up to 3.12: multiprocessing's finalizers, children, threading's hooks, threads, atexit
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")

# Told whether non-daemon threads still run, it stops what they cannot need, and says whether it spared anything.
Stopper = Callable[[bool], bool]

_threading: Any = threading
_functions: list[Callable[[], object]] = []
_stoppers: dict[Stopper, int] = {}
_finalizers: dict[Callable[[], object], Any] = {}
_begun = _functions_ran = bool(_threading._SHUTTING_DOWN)


def before_exit(function: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Callable[_P, _T]:
    """Call `function` when this process's main code ends, before its threads and children are joined.

    As with `atexit.register`, the last one registered runs first, an exception is printed and stops no other, and the
    function is returned, so this works as a decorator. If that moment has passed, it is called at once.
    """
    if not callable(function):
        raise TypeError(f"before_exit needs a function, not {type(function).__name__}; pass it without calling it")
    _functions.append(functools.partial(function, *args, **kwargs))
    _arm()
    if _functions_ran:
        _run_functions()
    return function


def add_stopper(stopper: Stopper, rank: int) -> None:
    """Stoppers run after the user's functions, which may still need what they stop. The lowest rank goes first."""
    _stoppers[stopper] = rank
    _arm()


def add_finalizer(function: Callable[[], object], priority: int) -> None:
    """Have multiprocessing, if it is in use, call `function` once before it joins this process's children."""
    util = sys.modules.get("multiprocessing.util")
    if hasattr(util, "Finalize") and util and not (function in _finalizers and _finalizers[function].still_active()):
        _finalizers[function] = util.Finalize(None, function, exitpriority=priority)
        # A child of the fork server drops the finalizers that importing its main module made.
        util.register_after_fork(function, functools.partial(_add_again, priority=priority))


def _add_again(function: Callable[[], object], priority: int) -> None:
    if function in _finalizers:
        add_finalizer(function, priority)


def _arm() -> None:
    add_finalizer(_on_finalizers, sys.maxsize)


def _on_threading_shutdown() -> None:
    _begin()
    atexit.register(_run_stoppers, False)  # the last one registered runs first, right after the threads end


def _on_finalizers() -> None:
    if _begin():
        # Threads would be joined only after the children that they still use. A second call does nothing.
        _threading._shutdown()
        _run_stoppers(False)


def _begin() -> bool:
    """Return whether something is left to stop once the threads have ended."""
    global _begun, _functions_ran
    if _begun:
        return False
    _begun = True
    _run_functions()
    _functions_ran = True
    _run_functions()  # any that another thread added between the last two lines
    if not _stoppers:
        return False
    _finish_executors()
    this = threading.current_thread()
    threads_run = any(not each.daemon and each is not this for each in threading.enumerate())
    return _run_stoppers(threads_run)


def _run_functions() -> None:
    while True:
        try:
            function = _functions.pop()
        except IndexError:
            return
        _call(function)


def _call(function: Callable[[], _T]) -> _T | None:
    try:
        return function()
    except BaseException as error:  # Ctrl-C too ends only this one: the others may be what lets the process exit
        if sys.stderr and not (isinstance(error, SystemExit) and not error.code):
            with contextlib.suppress(OSError, ValueError):
                print("Exception ignored in a function run before exit:", file=sys.stderr)
                traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        return None


def _finish_executors() -> None:
    """Executors finish their submitted work at exit, so it must be done before their workers or sources are stopped."""
    for name in ("concurrent.futures.thread", "concurrent.futures.process"):
        if finish := getattr(sys.modules.get(name), "_python_exit", None):
            _call(finish)


def _run_stoppers(threads_run: bool) -> bool:
    ranked = sorted(_stoppers.copy(), key=_stoppers.__getitem__)
    spared = [_call(functools.partial(stopper, threads_run)) for stopper in ranked]
    return any(spared)


class _Hooks(list[Callable[[], None]]):
    """threading runs its hooks from the last. Ours stays last, since an executor's hook joins threads."""

    def append(self, hook: Callable[[], None]) -> None:
        self.insert(-1, hook)


def _forget_the_parents() -> None:
    global _begun, _functions_ran
    _begun = _functions_ran = False
    _functions.clear()
    _stoppers.clear()
    _finalizers.clear()


_threading._threading_atexits = _Hooks([*_threading._threading_atexits, _on_threading_shutdown])
if _begun:  # imported by a thread that outlasts the main code
    _on_threading_shutdown()
os.register_at_fork(after_in_child=_forget_the_parents)
