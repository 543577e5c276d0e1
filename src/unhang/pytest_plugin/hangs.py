"""Tells the helper which test is running, and fails that test, with the diagnosis, when the helper asks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import FrameType

import pytest

from unhang.leaks.places import frames
from unhang.pytest_plugin import debuggers
from unhang.pytest_plugin.link import Link, Wrapper
from unhang.pytest_plugin.options import Options
from unhang.pytest_plugin.timeouts import Timeouts


class HangCheck:
    def __init__(self, link: Link, options: Options, timeouts: Timeouts) -> None:
        self._link, self._options, self._timeouts = link, options, timeouts
        self._hung = ""  # the diagnosis for which this phase was first interrupted

    @contextlib.contextmanager
    def _phase(self, name: str, stall: float | None) -> Iterator[None]:
        link = self._link
        link.listen()
        link.begin("test", name=name, stall=stall, watched=link.post.watched and not debuggers.is_attached())
        self._hung = ""
        try:
            yield
        finally:
            link.begin("")

    def _test_phase(self, item: pytest.Item) -> Wrapper:
        with self._phase(item.nodeid, self._options.stall_for(item)):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        yield from self._test_phase(item)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        yield from self._test_phase(item)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        yield from self._test_phase(item)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        # The session collects others within its own turn, and an import may rightly be slow.
        with contextlib.nullcontext() if collector is collector.session else self._phase(collector.nodeid, None):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Wrapper:
        yield from self._last_hooks("pytest_sessionfinish")
        if self._hung and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED  # a hook that was skipped might have failed the run

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_unconfigure(self) -> Wrapper:
        yield from self._last_hooks("pytest_unconfigure")

    def _last_hooks(self, name: str) -> Wrapper:
        """There is no test left to fail, so pytest goes on to its end without the rest of these hooks."""
        with self._phase(name, None):
            outcome = yield
        if self._hung:
            self._link.say(f"\nunhang: a {name} hook hung, and was interrupted\n{self._hung}\n")
            if outcome.excinfo and isinstance(outcome.excinfo[1], pytest.fail.Exception):
                outcome.force_result([])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            self._options.stall_for(item)  # refuses a bad marker before any test has run

    def pytest_enter_pdb(self) -> None:
        self._link.update(watched=False)

    def obey(self, request: str, frame: FrameType | None) -> None:
        """Runs in the signal handler."""
        __tracebackhide__ = True
        link = self._link
        word, _, serial = request.partition(" ")
        if link.post.doing != "test" or serial != str(link.post.serial) or not link.post.watched:
            return
        if debuggers.is_attached() or debuggers.among(str(each.f_globals.get("__name__")) for each in frames(frame)):
            link.update(watched=False)
        elif word == "timeout":
            self._timeouts.fire(frame)
        elif word == "hung" and self._timeouts.has_lost_the_alarm():
            link.update(by_alarm=False)  # the test has an alarm of its own, which the proof left out
        else:
            diagnosis = link.folder.diagnosis(link.post.serial)
            self._hung = self._hung or diagnosis
            pytest.fail(diagnosis)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            return
        report: pytest.TestReport = outcome.get_result()
        hung, self._hung = self._hung, ""
        overran, at_the_timeout = self._timeouts.take_outcome()
        must_fail = f"{hung}\n\nThe test caught the failure that ended this wait." if hung else overran
        expected_to_fail = report.skipped and hasattr(report, "wasxfail")
        if hung and expected_to_fail and not self._timeouts.is_set:
            must_fail = f"{hung}\n\nThe test is marked xfail, but without unhang it would never have ended."
            expected_to_fail = False
        if must_fail and not report.failed and not expected_to_fail:
            report.outcome, report.longrepr = "failed", must_fail
            vars(report).pop("wasxfail", None)
        elif report.failed and (hung or at_the_timeout):
            _add(report, hung or at_the_timeout)


def _add(report: pytest.TestReport, diagnosis: str) -> None:
    """To the failure itself and not to the captured output, so that the JUnit file has it too."""
    if diagnosis.partition("\n")[0] in report.longreprtext:
        return
    if add_section := getattr(report.longrepr, "addsection", None):
        add_section("unhang", diagnosis)
    else:
        report.longrepr = f"{report.longreprtext}\n\n{diagnosis}"
