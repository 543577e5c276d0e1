"""Finds the threads and processes that a stretch of code left behind, and that would keep Python from exiting."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from unhang.cli.values import duration
from unhang.leaks import starts, suspects
from unhang.leaks.leak import Leak, explain

__all__ = ["Leak", "LeakError", "no_leaks"]


class LeakError(AssertionError):
    """A block left a thread or process running."""

    def __init__(self, message: str, leaks: Iterable[Leak] = ()) -> None:
        super().__init__(message)
        self.leaks = tuple(leaks)


@contextlib.contextmanager
def no_leaks(*, ignore: str | Iterable[str] = (), wait: str | float = suspects.WAIT) -> Iterator[None]:
    """Raise `LeakError` if the block leaves a thread or process that would block exit. Also works as a decorator.

    What is still running gets up to `wait` to end by itself. `ignore` takes shell patterns for the names of threads,
    processes and the functions that they run. A block that raises is not checked, so that its own error stands.
    """
    __tracebackhide__ = True
    patterns = [ignore] if isinstance(ignore, str) else list(ignore)
    seconds = duration(wait if isinstance(wait, str) else f"{wait:.3f}", "wait")
    with starts.recording():
        first = starts.next_number()
        yield
        found = suspects.lasting(lambda each: each.start.number > first and not each.matches(patterns), seconds)
    if leaks := [each.as_leak("the block") for each in found]:
        raise LeakError(explain(leaks), leaks)
