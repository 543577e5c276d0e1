"""The controller's side of pytest-xdist: it gathers what the workers found, and notices when all of them just wait."""

from __future__ import annotations

import json
from types import FrameType
from typing import Any

import pytest

from unhang.pytest_plugin.leaks import Blame
from unhang.pytest_plugin.link import Link

_GRACES_TO_EXIT, _SPARE_SECONDS = 12, 120


class Workers:
    def __init__(self, link: Link | None, grace: float) -> None:
        self._link, self._grace = link, grace
        self._found: list[Any] = []
        self._started: list[str] = []
        self._pids: dict[str, int | None] = {}  # of the living; None for one on another machine
        self._running: list[str] = []
        self._crashed: list[str] = []
        self._gave_up = ""

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        name, process = node.gateway.id, getattr(getattr(node.gateway, "_io", None), "popen", None)
        self._started.append(name)
        self._pids[name] = process.pid if process and node.gateway.spec.popen else None
        if self._link:
            node.workerinput["unhang"] = self._link.folder.path
            # xdist would kill a worker after 10 s, with its exit handlers still to run.
            node.nodemanager.EXIT_TIMEOUT = self._grace * _GRACES_TO_EXIT + _SPARE_SECONDS

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        self._post()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running.append(nodeid)
        self._post()

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if nodeid in self._running:
            self._running.remove(nodeid)
        self._post()

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any) -> None:
        if self._link and (words := self._link.folder.take(f"last-words.{report.node.gateway.id}")):
            report.longrepr = f"{report.longrepr}\n\n{words}"
        self._crashed.append(crashitem)
        self.pytest_runtest_logfinish(crashitem)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._pids.pop(node.gateway.id, None)
        self._found += getattr(node, "workeroutput", {}).get("unhang", ())
        self._post()

    def _post(self) -> None:
        if self._link:
            pids = tuple(self._pids.values())
            idle = pids and None not in pids and not self._running
            self._link.begin("waiting for workers" if idle else "", workers=pids if idle else ())

    def obey(self, request: str, frame: FrameType | None) -> None:
        if self._link and request == f"starved {self._link.post.serial}" and self._link.post.watched:
            self._gave_up = "every xdist worker waits for a test, and the controller waits for them"
            if self._crashed:
                self._gave_up += f", since a worker crashed while running {self._crashed[-1]}"
            raise pytest.Session.Failed(self._gave_up)

    def pytest_sessionfinish(self) -> None:
        if self._link:
            self._link.begin("")

    def blames(self) -> list[Blame]:
        """Once the workers have ended. Each imports every module, so an import's leak is told only once."""
        notes = [self._link.folder.take(f"leaks.{name}") for name in self._started] if self._link else []
        found = map(Blame._make, [*self._found, *(each for note in notes if note for each in json.loads(note))])
        return list({each.nodeid if each.line is None else each: each for each in found}.values())

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._gave_up:
            terminalreporter.write_sep("=", "unhang: the run was ended early", red=True)
            terminalreporter.write_line(self._gave_up)
            terminalreporter.write_line("  help: xdist handed out no more work; fix the crash, or use another --dist")
