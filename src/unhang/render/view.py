"""The part of a report that the pages show."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from unhang.model.report import Culprit, Report, Step
from unhang.model.snapshot import Process, Sample, Snapshot
from unhang.render import home

Party = TypeVar("Party", Step, Culprit)


def latest_processes(snapshot: Snapshot) -> Sequence[Process]:
    return snapshot.samples[-1].processes if snapshot.samples else ()


def for_a_page(report: Report) -> Report:
    """Keep only the times of the earlier samples, and shorten the home folder.

    Afterwards a step and its process agree on their host, which is left out unless the job is a distributed one.
    """
    processes = latest_processes(report.snapshot)
    parties: list[Step | Culprit | Process] = [*processes]
    for finding in report.findings:
        parties += [*finding.chain, *finding.culprits]
    distributed = len({each.host for each in parties if each.host}) > 1 or any(
        each.rank is not None for each in parties
    )
    hosts = {each.pid: each.host for each in processes}

    def placed(party: Party) -> Party:
        return replace(party, host=(party.host or hosts.get(party.pid or 0, "")) if distributed else "")

    findings = tuple(
        replace(each, chain=tuple(map(placed, each.chain)), culprits=tuple(map(placed, each.culprits)))
        for each in report.findings
    )
    samples = [Sample(each.time, ()) for each in report.snapshot.samples]
    if samples:
        shown = tuple(replace(each, host=each.host if distributed else "", descriptors=()) for each in processes)
        samples[-1] = Sample(samples[-1].time, shown)
    return home.shorten(replace(report, findings=findings, snapshot=replace(report.snapshot, samples=tuple(samples))))
