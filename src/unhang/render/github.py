"""Under GitHub Actions: adds the report to the job summary, and annotates the culprit's line."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from unhang.model.report import Action, Finding, Report
from unhang.model.snapshot import Location
from unhang.render import home, view, words

_SUMMARY_LIMIT = 1024 * 1024  # GitHub drops the whole summary of a step that writes more
_MOST_ACTIONS = 50
_LONGEST_MESSAGE = 4000


class Workflow:
    """Does nothing outside Actions, and never raises: the release of the job matters more than its summary."""

    def __init__(self, write_to_log: Callable[[bytes], object]) -> None:
        self._active = os.environ.get("GITHUB_ACTIONS") == "true"
        self._write_to_log = write_to_log
        self._actions: int | None = None  # since the latest report

    def tell(self, report: Report) -> None:
        if not self._active:
            return
        with contextlib.suppress(Exception):
            if command := annotation(report, os.environ.get("GITHUB_WORKSPACE") or os.getcwd()):
                # The job may have left a line unfinished, and a command has to start one.
                self._write_to_log(f"\n{command}\n".encode())
        with contextlib.suppress(Exception):
            from unhang.render.markdown import markdown

            _add_to_summary(f"\n\n{markdown(report)}")
            self._actions = 0

    def record(self, action: Action) -> None:
        if self._actions is None or self._actions > _MOST_ACTIONS:
            return
        with contextlib.suppress(Exception):
            from unhang.render.markdown import action_item

            title = "" if self._actions else "\n**What unhang did**\n\n"
            item = action_item(home.shorten(action)) if self._actions < _MOST_ACTIONS else "more, listed in the report"
            self._actions += 1
            _add_to_summary(f"{title}- {item}\n")


def annotation(report: Report, workspace: str) -> str:
    """Return the workflow command for what holds the job up: an error if that is proven, else a warning."""
    finding = words.main_finding(report)
    if finding is None:
        return ""
    shown = home.shorten(finding)
    properties = {"title": f"unhang: {words.verdict_of(finding)} ({finding.cause})"}
    for at in _lines(finding, report):
        if file := _in_workspace(at.file, workspace):
            properties = {"file": file, "line": str(at.line)} | properties
            break
    lines = (shown.summary, *(f"known: {bug.text} ({bug.url})" for bug in shown.known_bugs), f"help: {shown.fix}")
    message = words.clip("\n".join(map(words.printable, lines)), _LONGEST_MESSAGE)
    listed = ",".join(
        f"{name}={_escape(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items()
    )
    return f"::{'error' if finding.proven else 'warning'} {listed}::{_escape(message)}"


def _lines(finding: Finding, report: Report) -> Iterator[Location]:
    """Best first: where a culprit stands, what called that, where it was started, and then who waits for it."""
    blamed = {(each.pid, each.tid) for each in finding.culprits}
    steps = [step for step in finding.chain if (step.pid, step.tid) in blamed]
    at_fault = {function for each in finding.culprits for function in each.functions}
    yield from (step.at for step in reversed(steps) if step.task and step.at and step.at.function in at_fault)
    yield from (step.at for step in steps if step.at and not step.task)
    for process in view.latest_processes(report.snapshot):
        for thread in process.threads:
            if (process.pid, thread.tid) in blamed:
                yield from (Location(frame.file, frame.line) for frame in thread.frames if frame.origin != "stdlib")
        if (
            process.state == "Z"
            and (process.pid, process.pid) in blamed
            and process.python
            and process.python.raised_at
        ):
            yield process.python.raised_at
        for death in process.deaths:
            if death.raised_at and (death.pid, death.tid or None) in blamed:
                yield death.raised_at
    yield from (each.started_at for each in finding.culprits if each.started_at)
    yield from (step.at for step in reversed(finding.chain) if step.at)


def _in_workspace(file: str, workspace: str) -> str:
    """Return the path as the repository knows it, or nothing for a file that is no part of that."""
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        path = Path(os.path.expanduser(file)).resolve()
        relative = path.relative_to(Path(workspace).resolve())
        if (
            path.is_file()
            and not words.is_installed(f"/{relative}")
            and words.printable(str(relative)) == str(relative)
        ):
            return str(relative)
    return ""


def _escape(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _add_to_summary(text: str) -> None:
    """Only ever append, in one write: the job and other supervisors may be writing there too."""
    path, data = os.environ.get("GITHUB_STEP_SUMMARY"), text.encode()
    if not path:
        return
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o666)
    try:
        if os.fstat(descriptor).st_size + len(data) <= _SUMMARY_LIMIT:
            os.write(descriptor, data)
    finally:
        os.close(descriptor)
