"""Notes on whose behalf each thread and process is started, and names those that are left when all is torn down.

Nothing is judged after each test: a wider fixture or a hook may yet stop what a test has started.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pytest

from unhang.leaks import starts, suspects
from unhang.leaks.leak import explain
from unhang.leaks.places import telling
from unhang.leaks.suspects import Suspect
from unhang.pytest_plugin.board import Folder
from unhang.pytest_plugin.faults import survived
from unhang.pytest_plugin.link import Wrapper
from unhang.pytest_plugin.options import Options

_WAIT_IN_A_WORKER = 3.0  # execnet interrupts one that takes 5 s to leave


@dataclass(frozen=True)
class Owner:
    label: str
    node: pytest.Item | pytest.Collector | None = None
    fixture: str = ""


_CONFTEST = Owner("the import of a conftest.py")
_HOOK = Owner("a hook of a plugin or conftest.py")


class Blame(NamedTuple):
    """Plain values, which an xdist worker can send."""

    nodeid: str
    file: str
    line: int | None
    name: str
    text: str


class LeakCheck:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        self._recording = contextlib.ExitStack()
        self._recording.enter_context(starts.recording())
        self._outside_tests = self._recording.enter_context(contextlib.ExitStack())
        self._outside_tests.enter_context(starts.on_behalf_of(_CONFTEST))
        self._first = starts.next_number()
        self._session: pytest.Session | None = None
        self._more_to_run = False  # the project has code that runs after the session
        self._judged: set[object] = set()
        self._recorders: list[Any] = []
        self._blames: list[Blame] = []
        self.from_workers: Callable[[], list[Blame]] = list

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Wrapper:
        self._outside_tests.enter_context(starts.on_behalf_of(_HOOK))
        yield

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session, add_cleanup = session, self._config.add_cleanup

        def noting_cleanup(func: Callable[[], None]) -> None:
            self._more_to_run |= not str(getattr(func, "__module__", "")).startswith("_pytest.")
            add_cleanup(func)

        vars(self._config)["add_cleanup"] = noting_cleanup

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        owner = Owner(f"the import of {collector.nodeid}", collector)
        with starts.on_behalf_of(owner if isinstance(collector, pytest.File | pytest.Class) else _CONFTEST):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        with starts.on_behalf_of(Owner(item.nodeid, item)):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Wrapper:
        item, name = getattr(request, "_pyfuncitem", request.node), fixturedef.argname
        with starts.on_behalf_of(Owner(f"the fixture `{name}` of {item.nodeid}", item, name)):
            yield

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        config, self._blames = self._config, self.from_workers()
        plugins = config.pluginmanager.get_plugins()
        self._recorders = [each for each in plugins if type(each).__name__ in ("LogXML", "LFPlugin")]
        last_hooks = [each.function for each in config.hook.pytest_unconfigure.get_hookimpls()]
        if not self._more_to_run and not any(map(_is_the_projects, last_hooks)):
            self._blames += self._judge(suspects.WAIT, lambda owner: owner is not _HOOK)
        if hasattr(config, "workeroutput"):
            config.workeroutput["unhang"] = [tuple(each) for each in self._blames]
        elif self._options.strict:
            self._fail(self._blames)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._blames and not self._options.strict:
            terminalreporter.write_sep("=", "unhang: leak warnings", yellow=True)
            terminalreporter.write_line("\n\n".join(each.text for each in self._blames))

    def finish(self, controller: tuple[Folder, str] | None) -> None:
        """Judge what only the very last hooks could have stopped."""
        with self._recording:
            late = self._judge(_WAIT_IN_A_WORKER if controller else suspects.WAIT, lambda owner: True)
        if not late or (controller and controller[0].write(controller[1], json.dumps(late))):
            return
        print(f"unhang: leak {'errors' if self._options.strict else 'warnings'}", file=sys.stderr)
        print("\n\n".join(each.text for each in late), file=sys.stderr)
        if self._options.strict:
            self._fail(late)

    def _judge(self, wait: float, is_due: Callable[[object], bool]) -> list[Blame]:
        def wanted(suspect: Suspect) -> bool:
            start = suspect.start
            # A timer that starts itself again is a new thread each time.
            new = start.number > self._first and (start.owner, start.places) not in self._judged
            return new and is_due(start.owner) and not self._is_ignored(suspect)

        by_owner: dict[Owner, list[Suspect]] = {}
        with survived("leaks could not be looked for"):
            for suspect in suspects.lasting(wanted, wait):
                self._judged.add((suspect.start.owner, suspect.start.places))
                by_owner.setdefault(_owner_of(suspect), []).append(suspect)
            return [self._blame(owner, found) for owner, found in by_owner.items()]
        return []

    def _is_ignored(self, suspect: Suspect) -> bool:
        owner = _owner_of(suspect)
        markers = list(owner.node.iter_markers("unhang_ignore")) if owner.node else []
        patterns = [*self._options.ignored, *(str(pattern) for marker in markers for pattern in marker.args)]
        nodeid = owner.node.nodeid if owner.node else ""
        return any(not marker.args for marker in markers) or suspect.matches(patterns, nodeid, owner.fixture)

    def _blame(self, owner: Owner, found: list[Suspect]) -> Blame:
        text = explain(each.as_leak(owner.label) for each in found)
        if isinstance(owner.node, pytest.Item):
            return Blame(owner.node.nodeid, *owner.node.location, text)
        places = found[0].start.places
        file = os.path.relpath(places[0][0], self._config.rootpath) if places else "conftest.py"
        nodeid = owner.node.nodeid if owner.node else file
        return Blame(nodeid, file, None, nodeid, text)

    def _fail(self, blames: list[Blame]) -> None:
        """Add an error at teardown to each test, for the plugins that we know can take one this late."""
        if not blames or self._session is None:
            return
        terminal: Any = self._config.pluginmanager.get_plugin("terminalreporter")
        for each in blames:
            report = pytest.TestReport(each.nodeid, each[1:4], {}, "failed", each.text, "teardown")
            if terminal:
                terminal.stats.setdefault("error", []).append(report)
            for recorder in self._recorders:
                recorder.pytest_runtest_logreport(report)
        for recorder in self._recorders:
            # They have written their files by now, and write them anew.
            recorder.pytest_sessionfinish(*[self._session] * (type(recorder).__name__ == "LFPlugin"))
        self._session.testsfailed += len(blames)
        if self._session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            self._session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _is_the_projects(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    return code is None or bool(telling([(code.co_filename, 0, "")]) and "-packages/" not in code.co_filename)


def _owner_of(suspect: Suspect) -> Owner:
    owner = suspect.start.owner
    return owner if isinstance(owner, Owner) else _HOOK
