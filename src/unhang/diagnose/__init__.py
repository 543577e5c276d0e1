"""Snapshot to Report. No I/O and no clock, so a saved snapshot gives the same report anywhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from unhang.diagnose import names
from unhang.diagnose.causes import Explanation, Rank, explain
from unhang.diagnose.chain import Chain, Link, Visit
from unhang.diagnose.findings import finding
from unhang.diagnose.graph import Graph
from unhang.diagnose.job import Job
from unhang.diagnose.outlook import Outlook, outlook
from unhang.diagnose.stage import stage_of
from unhang.model.report import Finding, Phase, Report, Verdict
from unhang.model.snapshot import Snapshot

_MOST_FINDINGS = 8
_NO_PROBE = "where threads and processes were started and how they died; start the job under `unhang run`"


@dataclass(frozen=True)
class Diagnosis:
    report: Report
    outlook: Outlook | None = None  # for a job that is hung or stalled


def diagnose(snapshot: Snapshot) -> Diagnosis:
    job = Job(snapshot)
    phase: Phase = "running" if stage_of(job, snapshot.root) == "running" else "exit"

    def report(verdict: Verdict, summary: str, findings: Sequence[Finding] = ()) -> Report:
        top = job.processes.get(snapshot.root)
        unprobed = bool(findings) and top is not None and top.python is not None and not top.python.probed
        unseen = (*job.latest.unseen, *([_NO_PROBE] if unprobed else []))
        return Report(
            verdict=verdict, phase=phase, summary=summary, findings=tuple(findings), unseen=unseen, snapshot=snapshot
        )

    if job.top is None:
        return Diagnosis(report("unknown", f"process {snapshot.root} has ended"))
    if len(snapshot.samples) < 2:
        return Diagnosis(report("unknown", "one sample cannot tell waiting from working"))
    graph = Graph(job)
    chain = Chain(graph, job.top)
    if moving := chain.progressing():
        return Diagnosis(report("working", _progress(job, moving[0]), _deadlocks_elsewhere(graph, None)))
    if running := [visit for visit in chain.ends() if visit.wait.kind == "running" and not visit.party.activity.spins]:
        return Diagnosis(report("working", _progress(job, running[0])))
    groups = _distinct(explain(chain))
    if not groups or _is_blind(groups[0][0]):
        return Diagnosis(
            report(
                "unknown",
                f"{names.party_name(job, chain.ends()[0].party)} is idle, but what it waits for could not be seen",
            )
        )
    proven = not graph.is_live(job.top) and groups[0][0].fault.cause != "busy-loop"
    findings = [finding(chain, alike, proven and not graph.is_live(alike[0].visit.party)) for alike in groups[1:]]
    findings = [finding(chain, groups[0], proven), *findings, *_deadlocks_elsewhere(graph, chain)][:_MOST_FINDINGS]
    return Diagnosis(report("hung" if proven else "stalled", findings[0].summary, findings), outlook(chain, groups[0]))


def _progress(job: Job, visit: Visit) -> str:
    activity = visit.party.activity
    moved = activity.bytes_read + activity.bytes_written
    did = [f"used {activity.cpu_share:.0%} of a core"] * activity.busy + [f"moved {moved:,} bytes"] * bool(moved)
    return f"{names.party_name(job, visit.party)} {' and '.join(did) or 'made progress'} in {job.seconds:.1f} s"


def _is_blind(explanation: Explanation) -> bool:
    party = explanation.visit.party
    return (
        party.process.python is not None
        and not party.frames
        and bool(party.call and party.call.inferred)
        and explanation.rank is Rank.LAST
    )


def _distinct(explanations: Sequence[Explanation]) -> list[list[Explanation]]:
    """Group look-alikes, and keep of the lesser explanations only those that are hangs in their own right."""
    groups: dict[object, list[Explanation]] = {}
    covered: set[object] = set()
    for each in explanations:
        fault = each.fault
        key = (fault.cause, frozenset(party.signature for party in fault.parties), tuple(fault.dead))
        independent = (
            each.visit.link is Link.FIRM and each.visit.party not in covered and not covered.intersection(fault.parties)
        )
        if key in groups or not groups or independent:
            groups.setdefault(key, []).append(each)
            covered.update(each.parties)
    return list(groups.values())


def _deadlocks_elsewhere(graph: Graph, main: Chain | None) -> list[Finding]:
    """Lock cycles that the top process does not wait for, where they are proven."""
    found: list[Finding] = []
    seen = {visit.party for visit in main or () if visit.link is not Link.POSSIBLE}
    for party, wait in graph.waits.items():
        if party in seen or wait.kind != "lock" or graph.is_live(party) or len(found) >= _MOST_FINDINGS:
            continue
        chain = Chain(graph, party)
        firm = {visit.party for visit in chain if visit.link is Link.FIRM}
        best = explain(chain)[:1]
        if not firm & seen and best and best[0].fault.cause == "lock-cycle":
            found.append(finding(chain, best, proven=True))
        seen |= firm
    return found
