"""Gives pytest-timeout's failures a diagnosis, and keeps the runner's own timers from spoiling a proof."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

import pytest

from unhang.pytest_plugin.board import Folder, real
from unhang.pytest_plugin.link import Link, Wrapper

# The helper starts looking before the time is up, but a short timeout or a loaded machine can beat it.
_WAIT_FOR_A_DIAGNOSIS = 15.0


def thread_ids() -> set[int]:
    try:
        return set(map(int, real.listdir("/proc/self/task")))
    except OSError:
        return {os.getpid()}


class Timeouts:
    def __init__(self, link: Link, last_words: tuple[Folder, str] | None) -> None:
        """`last_words` is where an xdist worker leaves a note for its controller, if it has to die."""
        self._link, self._last_words = link, last_words
        self._their_handler: Any = None
        self._seconds = 0.0
        self.is_set = False  # for the test in hand
        self._diagnosis = ""
        self._overran = False  # and the test has not been failed for that yet
        self._timers: tuple[int, ...] = ()
        self._watchdog: tuple[int, ...] = ()
        self._threads_before: set[int] | None = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        config, self.is_set = item.config, False
        dumps = config.pluginmanager.has_plugin("faulthandler") and float(config.getini("faulthandler_timeout") or 0)
        self._threads_before = thread_ids() if dumps else None
        yield

    def pytest_runtest_logstart(self) -> None:
        """faulthandler's watchdog has no name, but is the one native thread that has appeared since the hook above."""
        if self._threads_before is not None:
            new = thread_ids() - self._threads_before - {each.native_id for each in threading.enumerate()}
            self._watchdog = tuple(new) if len(new) == 1 else ()
            self._link.update(runners=self._timers + self._watchdog)

    @pytest.hookimpl(hookwrapper=True, optionalhook=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> Wrapper:
        deadline, before = real.monotonic() + settings.timeout, signal.getsignal(signal.SIGALRM)
        yield
        self._seconds, self.is_set, handler = settings.timeout, True, signal.getsignal(signal.SIGALRM)
        if by_alarm := handler is not before and callable(handler):
            self._their_handler = handler
            signal.signal(signal.SIGALRM, self._on_alarm)
        timers = [each for each in threading.enumerate() if each.name == f"pytest_timeout {item.nodeid}"]
        for timer in timers:
            vars(timer)["function"] = self._explaining(vars(timer)["function"])
        self._timers = tuple(each.native_id or 0 for each in timers)
        self._link.update(deadline=deadline, by_alarm=by_alarm, runners=self._timers + self._watchdog)

    @pytest.hookimpl(hookwrapper=True, optionalhook=True)
    def pytest_timeout_cancel_timer(self) -> Wrapper:
        self._timers = ()
        self._link.update(deadline=None, overdue=False, by_alarm=False, runners=self._watchdog)
        yield

    def has_lost_the_alarm(self) -> bool:
        return self._link.post.by_alarm and signal.getsignal(signal.SIGALRM) != self._on_alarm

    def _on_alarm(self, number: int, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        link, post = self._link, self._link.post
        # An alarm before the deadline, or in a forked child, is one that the test has set.
        is_due = post.deadline is not None and real.monotonic() >= post.deadline and link.in_pytest
        if is_due and self._awaits_a_diagnosis() and not post.overdue:
            self._overran = True
            link.update(overdue=True)
            signal.setitimer(signal.ITIMER_REAL, _WAIT_FOR_A_DIAGNOSIS)
        else:
            self._fail(frame)

    def _awaits_a_diagnosis(self) -> bool:
        post = self._link.post
        return post.doing == "test" and post.watched and not self._link.folder.diagnosis(post.serial)

    def fire(self, frame: FrameType | None) -> None:
        """The diagnosis that the alarm was waiting for has come."""
        __tracebackhide__ = True
        if self._link.post.overdue:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._fail(frame)

    def _fail(self, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        self._overran, self._diagnosis = False, self._link.folder.diagnosis(self._link.post.serial)
        self._link.update(deadline=None, overdue=False)
        self._their_handler(signal.SIGALRM, frame)

    def take_outcome(self) -> tuple[str, str]:
        """Return the failure that is owed if the phase ended while its alarm waited, and the diagnosis if it fired."""
        owed = f"Failed: Timeout (>{self._seconds}s) from pytest-timeout." if self._overran else ""
        if self._link.post.overdue:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._link.update(deadline=None, overdue=False)
        diagnosis, self._diagnosis, self._overran = self._diagnosis, "", False
        return owed, diagnosis

    def _explaining(self, end_pytest: Callable[..., None]) -> Callable[..., None]:
        """The thread method ends the process, so there will be no failure to put the diagnosis in."""

        def explain_and_end(*args: object) -> None:
            link, post, until = self._link, self._link.post, real.monotonic() + _WAIT_FOR_A_DIAGNOSIS
            while self._awaits_a_diagnosis() and link.post.serial == post.serial and real.monotonic() < until:
                real.sleep(0.1)
            if diagnosis := link.folder.diagnosis(post.serial):
                folder, name = self._last_words or (None, "")
                if not (folder and folder.write(name, diagnosis)):
                    link.say(f"\nunhang: {post.name} has run out of time\n{diagnosis}\n\n")
            end_pytest(*args)

        return explain_and_end
