"""What the program's own exit hooks can get at. A thread or process among that is taken to be stopped by them."""

from __future__ import annotations

import gc
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from unhang.leaks import starts

_DEEPEST, _MOST_OBJECTS = 8, 20_000
_PLAIN = (str, bytes, float, bool, type(None), CodeType, FrameType)
_SIGNALLING = {("threading", "Event"), ("threading", "Condition"), ("queue", "Queue"), ("_queue", "SimpleQueue")}
# The hooks that do the waiting. They get at every executor and child, and stop none that is busy.
_JOINERS = {
    ("concurrent.futures.thread", "_python_exit"),
    ("concurrent.futures.process", "_python_exit"),
    ("multiprocessing.util", "_exit_function"),
    ("unhang.lifecycle.exiting", "_on_threading_shutdown"),
    ("unhang.lifecycle.exiting", "_on_finalizers"),
    ("unhang.lifecycle.stopping", "_stop_the_rest"),
}


class ExitHooks:
    def __init__(self) -> None:
        ours = getattr(sys.modules.get("unhang.lifecycle.exiting"), "_functions", ())
        early = [*getattr(threading, "_threading_atexits", ()), *ours]
        self._before_threads = _reach(early)
        self._at_all = self._before_threads | _reach(_late_hooks())

    def stop_thread(self, thread: threading.Thread, stack: Iterable[FrameType]) -> bool:
        """An `atexit` handler runs only after the threads have been joined."""
        if not self._before_threads:
            return False
        variables = [thread, *(each for frame in stack for each in _variables(frame))]
        signals = (key for key, each in _reach(variables, depth=3).items() if _is_for_signalling(each))
        return id(thread) in self._before_threads or not self._before_threads.keys().isdisjoint(signals)

    def stop_process(self, pid: int) -> bool:
        return any(pid == _pid_of(each) for each in self._at_all.values())


def finalizers() -> dict[tuple[int | None, int], Any]:
    """Those of multiprocessing, by priority and age."""
    return dict(getattr(sys.modules.get("multiprocessing.util"), "_finalizer_registry", {}))


def _late_hooks() -> list[object]:
    """A multiprocessing finalizer runs at exit only if it has a priority, as those of managers and pools do."""
    return [
        *starts.exit_handlers,
        *(each for (priority, _), each in finalizers().items() if priority is not None),
        *((each.func, each.args, each.kwargs) for each in list(vars(weakref.finalize)["_registry"].values())),
    ]


def _is_for_signalling(value: object) -> bool:
    return any((base.__module__, base.__name__) in _SIGNALLING for base in type(value).__mro__)


def _pid_of(value: object) -> object:
    """Of subprocess's Popen and multiprocessing's, or a bare one, as in `atexit.register(os.kill, pid, 15)`."""
    if type(value) is int:
        return value
    return vars(value).get("pid") if any(base.__name__ == "Popen" for base in type(value).__mro__) else None


def _variables(frame: FrameType) -> list[object]:
    return [*frame.f_locals.values(), *_named(frame.f_code, frame.f_globals)]


def _named(code: CodeType, scope: dict[str, object]) -> Iterator[object]:
    """The globals that the code names, and the attributes that it names of those that are modules or classes."""
    for value in (scope[name] for name in code.co_names if name in scope):
        yield value
        if issubclass(type(value), ModuleType | type):
            yield from (each for name, each in list(_namespace(value).items()) if name in code.co_names)
    for inner in code.co_consts:
        if type(inner) is CodeType:
            yield from _named(inner, scope)


def _namespace(value: object) -> dict[str, object]:
    """Without the object's own `__getattribute__`, which would load a lazy module."""
    base = type if issubclass(type(value), type) else ModuleType
    return dict(base.__getattribute__(value, "__dict__"))


def _parts(value: object) -> list[object]:
    if type(value) is FunctionType:
        if (value.__module__, value.__name__) in _JOINERS:
            return []
        return [*_named(value.__code__, value.__globals__), value.__closure__, value.__defaults__]
    if type(value) is MethodType:
        return [value.__self__, value.__func__]
    if issubclass(type(value), weakref.ref):
        return [weakref.ref.__call__(value)]  # type: ignore[arg-type]
    if issubclass(type(value), ModuleType | type) or str(type(value).__module__).startswith(("_pytest.", "logging")):
        return []  # these lead to everything
    return gc.get_referents(value)


def _reach(roots: Iterable[object], depth: int = _DEEPEST) -> dict[int, object]:
    """By id. It calls none of the program's code."""
    found: dict[int, object] = {}
    pending = [(root, 0) for root in roots]
    for value, steps in pending:
        if id(value) not in found and type(value) not in _PLAIN:
            found[id(value)] = value
            if steps < depth and len(pending) < _MOST_OBJECTS:
                pending += [(each, steps + 1) for each in _parts(value)]
    return found
