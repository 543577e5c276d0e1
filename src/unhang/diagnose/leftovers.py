"""Processes that outlive the job and hold its output open."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from unhang.diagnose import names
from unhang.diagnose.chain import Chain
from unhang.diagnose.findings import living_culprit
from unhang.diagnose.graph import Graph
from unhang.diagnose.job import Job, Party
from unhang.diagnose.waits.children import is_helper
from unhang.model.report import Finding, Report, Step
from unhang.model.snapshot import Process, Snapshot

_FIX = "end these processes before the job does, or redirect their output if they are meant to stay"


@dataclass(frozen=True)
class Leftovers:
    holders: Sequence[Process]
    idle: Collection[int]
    helpers: Collection[int]
    report: Report
    job: Job


def leftovers(snapshot: Snapshot, output: Collection[str]) -> Leftovers:
    job = Job(snapshot)
    graph = Graph(job)
    ends = (process for key in output for process, end in job.ends_of(key) if process.member and end.writable)
    mains = job.mains({process.pid: process for process in ends}.values())
    idle = [main for main in mains if _is_idle(graph, main)]
    helpers = {main.pid for main in mains if is_helper(main)}
    if len(idle) < len(mains):  # a helper may be serving one that stays
        idle = [main for main in idle if main.pid not in helpers]
    summary = f"the job has ended, but its output is held open by {names.several(job, idle or mains)}" if mains else ""
    steps = (
        Step(
            main.pid,
            main.tid,
            names.party_name(job, main),
            graph.waits[main].text if main in idle else "is at work or serving, and is left alone",
            names.place(main.frames),
        )
        for main in mains
    )
    culprits = tuple(living_culprit(job, main) for main in idle or mains)
    finding = Finding("pipe-held-open", summary, _FIX, chain=tuple(steps), culprits=culprits)
    report = Report(
        verdict="stalled" if idle else "working", phase="exit", summary=summary, findings=(finding,), snapshot=snapshot
    )
    return Leftovers([main.process for main in mains], {main.pid for main in idle}, helpers, report, job)


def _is_idle(graph: Graph, main: Party) -> bool:
    """Judged with its whole family, since a shell's `sleep` is as busy as the loop around it."""
    job = graph.job
    eldest = [main.process, *job.ancestors_of(main.pid)][-1]
    family = [each for each in job.parties.values() if eldest in (each.process, *job.ancestors_of(each.pid))]
    if any(
        each.activity.busy or each.activity.bytes_written or graph.waits[each].outside in ("listener", "network")
        for each in family
    ):
        return False
    return not any(Chain(graph, each).progressing() for each in family if each.is_main)
