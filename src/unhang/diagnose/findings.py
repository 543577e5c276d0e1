"""Puts explanations into words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from unhang.diagnose import advice, names
from unhang.diagnose.causes import Explanation
from unhang.diagnose.chain import Chain, Link
from unhang.diagnose.graph import own_handlers
from unhang.diagnose.job import Job, Party
from unhang.diagnose.ranked import with_ranks
from unhang.diagnose.stage import stage_of
from unhang.diagnose.waits.loops import TaskGraph, task_name
from unhang.model.report import Culprit, Finding, Shutdown, Step
from unhang.model.snapshot import Death, Task

_MOST_TASKS = 8
_SPOKEN_FOR_THE_WAITER = ("thread-never-stops", "child-never-stops")


def finding(chain: Chain, alike: Sequence[Explanation], proven: bool) -> Finding:
    """Make one finding of explanations that differ only in which look-alike they blame."""
    job, first = chain.graph.job, alike[0]
    fault, shown = first.fault, first.parties
    parties = list(dict.fromkeys(party for each in alike for party in each.fault.parties))
    signatures = {party.signature for party in shown}
    involved = {*parties, *(party for party in job.parties.values() if party.signature in signatures)}
    pids = {party.pid for party in involved}
    exiting = next((each for each in reversed(shown) if each.is_main and stage_of(job, each.pid) != "running"), None)
    found = Finding(
        cause=fault.cause,
        summary=_summary(job, first, parties),
        fix=advice.fix_for(first, exiting is not None),
        proven=proven,
        chain=tuple(_steps(chain, shown)),
        evidence=tuple(
            dict.fromkeys(
                [
                    *fault.evidence,
                    *(line for each in shown for line in chain.graph.waits[each].evidence),
                    _stillness(job, shown),
                    *_last_heartbeat(job),
                ]
            )
        ),
        notes=tuple(_notes(chain, first, proven)),
        culprits=(
            *(living_culprit(job, party, fault.tasks) for party in parties),
            *(
                Culprit(each.pid, each.pid, True, each.command, label=names.process_name(job, each))
                for each in fault.outsiders
            ),
            *(_dead(job, death) for death in fault.dead),
        ),
        shutdown=_shutdown(job, shown),
        other_threads=sum(party not in involved for party in job.parties.values() if party.pid in pids),
        other_processes=len({party.pid for party in job.parties.values()} - pids),
    )
    return with_ranks(job, found)


def _summary(job: Job, explanation: Explanation, culprits: list[Party]) -> str:
    fault, visit = explanation.fault, explanation.visit
    if fault.cause in _SPOKEN_FOR_THE_WAITER and visit.via and culprits:
        waiter = names.party_name(job, visit.via.party)
        verb = "cannot exit because of" if stage_of(job, visit.via.party.pid) != "running" else "waits for"
        if visit.wait.outside == "listener":
            return f"{waiter} {verb} {names.several(job, culprits)}, which {visit.wait.text}"
        return f"{waiter} {verb} {names.several(job, culprits)}, which nothing tells to stop"
    if fault.cause == "lock-cycle" and len(fault.parties) > 1:
        return f"{names.several(job, list(fault.parties))} wait for each other"
    sentence = f"{names.party_name(job, visit.party)} {visit.wait.text}"
    joint = " " if fault.problem.startswith("whose") else ", "
    return f"{sentence}{joint}{fault.problem}" if fault.problem else sentence


def _steps(chain: Chain, parties: Sequence[Party]) -> Iterator[Step]:
    job = chain.graph.job
    crowd = Counter(party.signature for party in job.parties.values() if party not in parties and party.thread.python)
    for party in parties:
        wait, alike = chain.graph.waits[party], crowd.pop(party.signature, 0)
        yield Step(party.pid, party.tid, names.party_name(job, party), wait.text, names.place(party.frames), alike)
        tasks = TaskGraph(party.thread.tasks)
        for task in tasks.chain()[:_MOST_TASKS]:
            yield Step(party.pid, party.tid, task_name(task), tasks.text(task), names.place(task.frames), task=True)


def _stillness(job: Job, parties: Sequence[Party]) -> str:
    span = f"{len(job.snapshot.samples)} samples over {job.seconds:.1f} s"
    restless = [party for party in parties if not party.activity.still]
    if not restless:
        return f"{'it did not run' if len(parties) == 1 else 'none of them ran'} in {span}"
    party = max(restless, key=lambda each: each.activity.cpu_share)
    activity = party.activity
    did = f"used {activity.cpu_share:.0%} of a core" if activity.busy else f"woke {names.count(activity.wakes, 'time')}"
    return f"in {span}, {names.party_name(job, party)} {did} and wrote {names.count(activity.bytes_written, 'byte')}"


def _last_heartbeat(job: Job) -> list[str]:
    beats = (process.heartbeat for process in job.processes.values())
    silences = [each.silent_for for each in beats if each and each.silent_for is not None]
    return [f"the job's last heartbeat was {min(silences):.0f} s ago"] if silences else []


def _notes(chain: Chain, explanation: Explanation, proven: bool) -> Iterator[str]:
    job = chain.graph.job
    if explanation.visit.link is not Link.FIRM:
        yield "the last steps are inferred: that thread could end the wait above it, but is not known to owe it"
    for party in explanation.fault.parties[:1]:
        if any(frame.name == "__del__" for frame in party.own_frames):
            yield f"{names.party_name(job, party)} is inside `__del__`"
    if not proven:
        yield f"not proven: {_why_unproven(chain, explanation)}"


def _why_unproven(chain: Chain, explanation: Explanation) -> str:
    job, graph = chain.graph.job, chain.graph
    for party in reversed(explanation.parties):
        if doubt := graph.waits[party].doubt:
            return f"for {names.party_name(job, party)}, {doubt}"
    for party in explanation.parties:
        if handled := sorted(own_handlers(party.process)):
            return f"a handler for {names.signal_name(handled[0])} could end the wait"
    awake = [party for party, wait in graph.waits.items() if wait.doubt and not party.inert]
    awake.sort(key=lambda party: (party not in chain.visits, not party.thread.python))
    return (
        f"{names.party_name(job, awake[0])} is alive and might still end the wait"
        if awake
        else "the rest of the job is alive"
    )


def living_culprit(job: Job, party: Party, tasks: Sequence[Task] = ()) -> Culprit:
    frames = [*(frame for task in tasks for frame in task.frames), *party.thread.native_frames, *party.frames]
    return Culprit(
        pid=party.pid,
        tid=party.tid,
        alive=True,
        command=party.process.command,
        thread=party.thread.name,
        functions=tuple(frame.function for frame in frames),
        label=names.party_name(job, party),
        started_at=party.process.started_at if party.is_main else party.thread.started_at,
    )


def _dead(job: Job, death: Death | None) -> Culprit:
    if death is None:
        return Culprit(None, None, alive=False, label="a thread or process that left no trace")
    return Culprit(
        pid=death.pid,
        tid=death.tid or None,
        alive=False,
        command=job.processes[death.pid].command if death.thread and death.pid in job.processes else death.name,
        thread=death.name if death.thread else "",
        functions=(death.raised_at.function,) if death.raised_at else (),
        label=names.death_name(death),
        started_at=death.started_at,
    )


def _shutdown(job: Job, parties: Sequence[Party]) -> Shutdown | None:
    """Of the processes on the chain that are at exit, prefer one that failed, and then the outermost."""
    exiting = [each.process for each in parties if each.is_main and stage_of(job, each.pid) != "running"]
    for process in sorted(exiting, key=lambda each: not (each.python and each.python.exception)):
        if python := process.python:
            who = names.process_name(job, process)
            return Shutdown(
                process.pid, who, stage_of(job, process.pid), python.exception, python.raised_at, python.status
            )
    return None
