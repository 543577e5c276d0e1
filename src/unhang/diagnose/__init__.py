"""Snapshot to Report. No I/O and no clock, so a saved snapshot gives the same report anywhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from unhang.diagnose import names
from unhang.diagnose.causes import Explanation, Rank, explain
from unhang.diagnose.chain import Chain, Link, Visit
from unhang.diagnose.findings import finding
from unhang.diagnose.graph import Graph
from unhang.diagnose.job import Job, Party
from unhang.diagnose.known_bugs import with_known_bugs
from unhang.diagnose.outlook import Outlook, outlook
from unhang.diagnose.stage import stage_of
from unhang.model.report import Finding, Phase, Report, Verdict
from unhang.model.snapshot import Snapshot

_MOST_FINDINGS = 8
_NO_PROBE = "who started whom and who died how; the probe records that under `unhang run` (but not with -I, -E or -S)"


@dataclass(frozen=True)
class Diagnosis:
    report: Report
    job: Job
    outlook: Outlook | None = None  # for a job that is hung or stalled
    mover: Party | None = None  # a thread on the chain that works or spins
    path: Sequence[Party] = ()  # from the top to the mover

    @property
    def chain_pids(self) -> list[int]:
        """The processes that the first finding is about, the top one first."""
        parties = self.outlook.parties if self.outlook else self.path
        return list(dict.fromkeys([self.job.snapshot.root, *(party.pid for party in parties)]))


def diagnose(snapshot: Snapshot) -> Diagnosis:
    job = Job(snapshot)
    phase: Phase = "running" if stage_of(job, snapshot.root) == "running" else "exit"

    def report(verdict: Verdict, summary: str, findings: Sequence[Finding] = ()) -> Report:
        top = job.processes.get(snapshot.root)
        unprobed = bool(findings) and top is not None and top.python is not None and not top.python.probed
        unseen = (*job.latest.unseen, *([_NO_PROBE] if unprobed else []))
        matched = tuple(with_known_bugs(each, snapshot) for each in findings)
        return Report(verdict=verdict, phase=phase, summary=summary, findings=matched, unseen=unseen, snapshot=snapshot)

    if job.top is None:
        return Diagnosis(report("unknown", f"process {snapshot.root} has ended"), job)
    if len(snapshot.samples) < 2:
        return Diagnosis(report("unknown", "one sample cannot tell waiting from working"), job)
    graph = Graph(job)
    chain = Chain(graph, job.top)
    running = (each for each in chain.ends() if each.wait.kind == "running" and not each.party.activity.spins)
    if moving := max([*chain.progressing(), *running], key=lambda each: each.party.activity.busy, default=None):
        working = report("working", _progress(job, moving), _deadlocks_elsewhere(graph, None))
        return Diagnosis(working, job, mover=moving.party, path=[each.party for each in moving.path])
    groups = _distinct(explain(chain))
    if not groups or _is_blind(groups[0][0]):
        idle = names.party_name(job, chain.ends()[0].party)
        return Diagnosis(report("unknown", f"{idle} is idle, but what it waits for could not be seen"), job)
    proven = not graph.is_live(job.top) and groups[0][0].fault.cause != "busy-loop"
    findings = [
        finding(chain, groups[0], proven),
        *(finding(chain, alike, not graph.is_live(alike[0].visit.party)) for alike in groups[1:_MOST_FINDINGS]),
        *_deadlocks_elsewhere(graph, chain),
    ]
    spinner = next((each.party for each in chain if each.link is Link.FIRM and each.party.activity.spins), None)
    stuck = report("hung" if proven else "stalled", findings[0].summary, findings[:_MOST_FINDINGS])
    return Diagnosis(stuck, job, outlook(chain, groups[0]), spinner)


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
    covered: set[Party] = set()
    explained: set[Party] = set()
    for each in explanations:
        fault = each.fault
        key = (fault.cause, frozenset(party.place for party in fault.parties), tuple(fault.dead))
        independent = (
            each.visit.link is Link.FIRM and each.visit.party not in covered and not covered.intersection(fault.parties)
        )
        if key in groups or not groups or (independent and not explained.intersection(each.parties)):
            groups.setdefault(key, []).append(each)
            covered.update(each.parties)
            explained.add(each.visit.party)
    return list(groups.values())


def _deadlocks_elsewhere(graph: Graph, main: Chain | None) -> list[Finding]:
    """Lock cycles that the top process does not wait for, where they are proven."""
    found: list[Finding] = []
    seen = {visit.party for visit in main or () if visit.link is not Link.POSSIBLE}
    followed: set[tuple[object, ...]] = set()
    for party, wait in graph.waits.items():
        if party in seen or wait.kind != "lock" or graph.is_live(party) or len(found) >= _MOST_FINDINGS:
            continue
        # All who want one lock lead to the same place.
        lock = (party.pid * (not wait.shared), *wait.keys)
        if seen.intersection(wait.firm) or (wait.keys and lock in followed and not wait.firm):
            seen.add(party)
            continue
        followed.add(lock)
        chain = Chain(graph, party)
        firm = {visit.party for visit in chain if visit.link is Link.FIRM}
        best = explain(chain)[:1]
        if not firm & seen and best and best[0].fault.cause == "lock-cycle":
            found.append(finding(chain, best, proven=True))
        seen |= firm
    return found
