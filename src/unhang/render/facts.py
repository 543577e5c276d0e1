"""What a maintainer would ask for first: the platform, the versions and the start method."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from unhang.model.report import Report
from unhang.model.snapshot import Process, Snapshot
from unhang.render.view import latest_processes
from unhang.render.words import command, count, runs, some

_MOST_PACKAGES = 16


def environment(report: Report) -> list[tuple[str, str]]:
    """Return each fact that is known, with its title."""
    return [(title, value) for title, value in _facts(report) if value]


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    snapshot = report.snapshot
    processes = [each for each in latest_processes(snapshot) if each.member]
    pythons = [each.python for each in _on_the_chain(report, processes) if each.python]
    packages = sorted({f"{name} {version}" for each in pythons for name, version in each.packages.items()})
    yield "Command", next((command(each.argv) for each in processes if each.pid == snapshot.root), "")
    yield "Platform", snapshot.platform
    yield "Python", some((each.version for each in pythons if each.version), 4)
    yield "Start method", some((each.start_method for each in pythons if each.start_method), 3)
    yield "Packages", some(packages, _MOST_PACKAGES)
    yield "Seen", _size(processes)
    yield "Source", _source(snapshot)


def _on_the_chain(report: Report, processes: Sequence[Process]) -> Sequence[Process]:
    """Or all of them, if the findings name no Python process of the snapshot."""
    named = {(step.host, step.pid) for finding in report.findings for step in finding.chain}
    blamed = {(each.host, each.pid) for finding in report.findings for each in finding.culprits}
    involved = named | blamed
    return [each for each in processes if each.python and (each.host, each.pid) in involved] or processes


def _size(processes: Sequence[Process]) -> str:
    if not processes:
        return ""
    ranks = {each.rank for each in processes if each.rank is not None}
    hosts = {each.host for each in processes if each.host}
    size = f"{count(len(processes), 'process')}, {count(sum(len(each.threads) for each in processes), 'thread')}"
    size += f", rank{'s' * (len(ranks) > 1)} {runs(ranks)}" if ranks else ""
    return size + (f" on {count(len(hosts), 'host')}" if len(hosts) > 1 else "")


def _source(snapshot: Snapshot) -> str:
    if snapshot.pasted:
        return f"pasted stacks ({some(snapshot.pasted, 6)})"
    return watched(snapshot) + (f", taken {snapshot.taken_at}" if snapshot.samples and snapshot.taken_at else "")


def watched(snapshot: Snapshot) -> str:
    samples = snapshot.samples
    if len(samples) < 2:
        return "1 sample" if samples else ""
    return f"{len(samples)} samples over {samples[-1].time - samples[0].time:.1f} s"
