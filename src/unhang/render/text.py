"""The report as lines of styled text: the cause, then the chain, the evidence and the fix."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from unhang.model.report import Finding, Report, Shutdown
from unhang.model.snapshot import Location

Line = list[tuple[str, str]]  # pieces of text, each with its style

_VERDICT_STYLES = {"hung": "bold red", "stalled": "bold yellow", "working": "bold green", "unknown": "bold"}
_STAGES = {
    "threads": "waits for its threads",
    "atexit": "runs its exit handlers",
    "teardown": "tears its modules down",
}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PACKAGE_PATH = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python3\.\d+t?)/")
_LONGEST_SOURCE = 100


def printable(text: str) -> str:
    """The job's text must not move the cursor or start a line of its own."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def lines(report: Report) -> Iterator[Line]:
    stuck = report.verdict in ("hung", "stalled")
    if not stuck or not report.findings:
        yield [(report.verdict, _VERDICT_STYLES[report.verdict]), (f": {report.summary}", "bold")]
    for index, finding in enumerate(report.findings):
        if index or not stuck:
            yield []
        yield from _finding(finding, report, first=stuck and index == 0)
    if report.unseen or report.actions:
        yield []
    for text in report.unseen:
        yield _tagged("unseen", text)
    for action in report.actions:
        yield _tagged("action", f"at {action.seconds:.1f} s, {action.description}")


def plain(report: Report) -> str:
    return "".join("".join(printable(text) for text, _ in line) + "\n" for line in lines(report))


def _tagged(tag: str, text: str, style: str = "bold") -> Line:
    return [(f"  {tag}: ", style), (text, "")]


def _finding(finding: Finding, report: Report, first: bool) -> Iterator[Line]:
    verdict = "hung" if finding.proven else "stalled"
    yield [
        ("" if first else "also ", ""),
        (f"{verdict}[{finding.cause}]", _VERDICT_STYLES[verdict]),
        (f": {finding.summary}", "bold"),
    ]
    yield []
    if finding.shutdown:
        yield from _shutdown(finding.shutdown)
    blamed = {(culprit.pid, culprit.tid) for culprit in finding.culprits}
    for step in finding.chain:
        indent = "    " if step.task else "  "
        alike = [(f" (and {step.alike} more like it)", "dim")] if step.alike else []
        yield [
            (indent + step.who, "bold red" if (step.pid, step.tid) in blamed else "bold"),
            (f" {step.waits}", ""),
            *alike,
        ]
        yield from _source(step.at, indent)
    yield []
    for text in finding.evidence:
        yield _tagged("evidence", text)
    for culprit in {each.started_at: each for each in reversed(finding.culprits) if each.started_at}.values():
        yield _tagged("note", f"{culprit.label} was started at")
        yield from _source(culprit.started_at, "  ")
    for text in finding.notes:
        yield _tagged("note", text)
    if first and (others := _bystanders(finding)):
        yield _tagged("note", f"not on the chain: {others}")
    yield _tagged("help", finding.fix, "bold green")


def _shutdown(shutdown: Shutdown) -> Iterator[Line]:
    status = "" if shutdown.status is None or shutdown.exception else f" with status {shutdown.status}"
    ended = f"failed with {shutdown.exception}" if shutdown.exception else f"ended its main code{status}"
    yield [(f"  {shutdown.who}", "bold"), (f" {ended}", "red" if shutdown.exception else "")]
    yield from _source(shutdown.raised_at, "  ")
    yield [("  shutdown stage: ", "bold"), (f"it now {_STAGES.get(shutdown.stage, 'runs')}", "")]
    yield []


def _source(at: Location | None, indent: str) -> Iterator[Line]:
    if at:
        source = at.source if len(at.source) <= _LONGEST_SOURCE else at.source[: _LONGEST_SOURCE - 3] + "..."
        where = f"{_short_path(at.file)}:{at.line}" + ("" if at.function in ("", "<module>") else f" in {at.function}")
        yield [(f"{indent}  --> ", "blue"), (where, "cyan"), (f"   {source}" if source else "", "")]


def _short_path(file: str) -> str:
    packaged = _PACKAGE_PATH.match(file)
    return file[packaged.end() :] if packaged else os.path.basename(file)


def _bystanders(finding: Finding) -> str:
    counts = ((finding.other_threads, "thread", "threads"), (finding.other_processes, "process", "processes"))
    return " and ".join(f"{number} other {one if number == 1 else many}" for number, one, many in counts if number)
