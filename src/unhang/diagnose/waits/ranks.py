"""Ranks of a distributed job that wait for each other in a collective."""

from __future__ import annotations

from collections import Counter
from weakref import WeakKeyDictionary

from unhang.diagnose import names
from unhang.diagnose.collectives import Collective, collective_of
from unhang.diagnose.job import Job, Party
from unhang.diagnose.stage import stage_of
from unhang.diagnose.wait import Fault, Wait
from unhang.diagnose.waits import children
from unhang.model.snapshot import Process

# Each rank asks about each of the others.
_calls: WeakKeyDictionary[Party, Collective | None] = WeakKeyDictionary()


def heads(job: Job) -> list[Party]:
    """The main thread of each rank's outermost process."""
    found: dict[int, Party] = {}
    for main in job.mains(job.processes.values()):
        if main.process.rank is not None:
            found.setdefault(main.process.rank, main)
    return list(found.values())


def has_failed(job: Job, process: Process) -> bool:
    python = process.python
    return bool(python and (python.exception or python.status)) and stage_of(job, process.pid) != "running"


def are_all_here(job: Job, party: Party) -> bool:
    launch = party.process.launch
    return launch is None or launch.size == len(heads(job))


def _call_of(job: Job, main: Party) -> Collective | None:
    """The collective that a rank is in, with any thread, and below any shell that wraps it."""
    if main not in _calls:
        below = () if main.process.python else job.mains(job.children_of(main.pid))
        calls = [collective_of(each.process, each.thread) for each in job.threads_of(main.pid)]
        stopped = main.thread.state in "Tt"
        _calls[main] = None if stopped else next(filter(None, (*calls, *(_call_of(job, c) for c in below))), None)
    return _calls[main]


def collective(job: Job, party: Party) -> Wait | None:
    call = collective_of(party.process, party.thread)
    if call is None:
        return None
    text = f"waits for {'the other ranks' if call.is_for_all else 'another rank'} in `{call.name}`"
    spins = [
        f"{names.party_name(job, party)} spins in `{call.name}`, which is how MPI waits"
    ] * party.activity.busy_waits
    if has_failed(job, party.process):
        fault = Fault("collective-mismatch", "which the ranks that have not failed will not call", [party])
        return Wait("collective", text, outside="network", around=[party.pid], fault=fault, evidence=spins)
    siblings = [main for main in children.workers_of(job, party.process.ppid) if main.process.python]
    elsewhere = [main for main in heads(job) if main.process.rank != party.process.rank]
    others = [main for main in dict.fromkeys([*siblings, *elsewhere]) if main.pid != party.pid]
    calls = {rank: found for rank in others if (found := _call_of(job, rank))}
    absentees = [rank for rank in others if rank not in calls]
    # Groups of ranks may rightly be in different collectives while they wait for one that is late.
    settled = not absentees and are_all_here(job, party)
    return Wait(
        "collective",
        text,
        outside="network",
        firm=absentees,
        related=others,
        around=[party.pid],
        fault=_mismatch(job, party, calls | {party: call}) if settled else None,
        evidence=spins,
    )


def _mismatch(job: Job, party: Party, calls: dict[Party, Collective]) -> Fault | None:
    tally = Counter(call.name for call in calls.values())
    if len(tally) < 2 or not any(call.is_for_all for call in calls.values()):
        return None
    inside = {name: [rank for rank, call in calls.items() if call.name == name] for name in sorted(tally)}
    odd = min(inside, key=lambda name: (tally[name], all(stage_of(job, r.pid) == "running" for r in inside[name])))
    problem = (
        "while the others are in a different collective"
        if party in inside[odd]
        else f"but {names.several(job, inside[odd])} {'is' if tally[odd] == 1 else 'are'} in `{odd}`"
    )
    spread = ", ".join(f"{number} in `{name}`" for name, number in tally.most_common())
    return Fault("collective-mismatch", problem, inside[odd], evidence=[f"ranks: {spread}"])
