"""Puts what a trail found into words, as the guess that it is."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from unhang.diagnose import advice, names
from unhang.diagnose.causes import Explanation
from unhang.diagnose.chain import Visit
from unhang.diagnose.job import Party
from unhang.diagnose.pasted import waits
from unhang.diagnose.pasted.scene import Scene, is_called_from_c, is_missing, stage_of
from unhang.diagnose.pasted.trail import Trail, Undecided, has_moved
from unhang.model.report import Culprit, Finding, Shutdown, Step
from unhang.model.snapshot import Death

_NEVER_STOPS = ("thread-never-stops", "child-never-stops")
_STAGES = {"threads": "waits for its threads", "atexit": "runs its exit handlers", "teardown": "tears its modules down"}
_MOST_NAMED = 4


def finding(trail: Trail, explanation: Explanation, alike: int) -> Finding:
    """`alike` counts the other processes whose stacks tell the same story."""
    scene, fault, shown = trail.scene, explanation.fault, explanation.parties
    crowd = Counter(party.signature for party in scene.job.parties.values() if party not in shown and party.frames)
    signatures = {party.signature for party in shown}
    involved = [each for each in scene.job.parties.values() if each.signature in signatures and each.frames]
    pids = {party.pid for party in involved}
    shutdown = _shutdown(scene, shown)
    return Finding(
        cause=fault.cause,
        summary=_summary(scene, explanation),
        fix=advice.fix_for(explanation, shutdown is not None),
        chain=tuple(_step(trail, party, crowd.pop(party.signature, 0)) for party in shown),
        evidence=(*(line for line in fault.evidence if "pid -" not in line), *_evidence(shown)),
        notes=tuple(_notes(trail, explanation, alike)),
        culprits=(*(_culprit(scene, party) for party in fault.parties), *map(_dead, fault.dead)),
        shutdown=shutdown,
        other_threads=sum(each.pid in pids and bool(each.frames) for each in scene.job.parties.values())
        - len(involved),
        other_processes=len(scene.job.processes) - len(pids),
    )


def _summary(scene: Scene, explanation: Explanation) -> str:
    fault, visit = explanation.fault, explanation.visit
    if fault.cause in _NEVER_STOPS and visit.via and fault.parties:
        exiting = (each.party for each in visit.path[:-1] if each.party.is_main and stage_of(each.party) != "running")
        waiter = next(exiting, visit.via.party)
        verb = (
            "cannot exit, most likely because of"
            if waiter.is_main and stage_of(waiter) != "running"
            else "seems to wait for"
        )
        # A service that is meant to outlast the main code looks the same.
        which = visit.wait.text if visit.wait in (waits.SERVING, waits.EVENT_LOOP) else "nothing tells to stop"
        return f"{scene.name(waiter)} {verb} {scene.several(list(fault.parties))}, which {which}"
    if fault.cause == "lock-cycle" and len(fault.parties) > 1:
        return f"{scene.several(list(fault.parties))} seem to wait for each other"
    return ", ".join(filter(None, [f"{scene.name(visit.party)} {visit.wait.text}", _without_spare_ids(fault.problem)]))


def _without_spare_ids(text: str) -> str:
    return re.sub(r" \(pid -\d+\)|(?<=child process) -\d+", "", text)


def _step(trail: Trail, party: Party, alike: int) -> Step:
    who, process = trail.scene.name(party), party.process
    at = names.place(party.frames)
    return Step(party.pid, party.tid, who, trail.wait_of(party).text, at, alike, host=process.host, rank=process.rank)


def _evidence(shown: Sequence[Party]) -> Iterator[str]:
    dumps = min(len(party.history) for party in shown)
    if dumps > 1 and not any(map(has_moved, shown)):
        yield f"{'it stood' if len(shown) == 1 else 'all of them stood'} in the same place in the last two dumps"
    if all(party.thread.state == "S" for party in shown):
        yield f"py-spy found {'it' if len(shown) == 1 else 'all of them'} idle"


def _notes(trail: Trail, explanation: Explanation, alike: int) -> Iterator[str]:
    scene, shown = trail.scene, explanation.parties
    if alike:
        yield f"the stacks of at least {names.count(alike, 'more process')} tell the same"
    for visit in explanation.visit.path:
        signatures = {party.signature for party in shown}
        others = [each for each in trail.candidates.get(visit, ()) if each.signature not in signatures]
        if others:
            listed = ", ".join(dict.fromkeys(scene.name(each) for each in others[:_MOST_NAMED]))
            more = f" or {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
            unseen = "which threads are daemons" if visit.wait is waits.SHUTDOWN else "which one it waits for"
            yield f"stacks do not show {unseen}, so {scene.name(visit.party)} may as well wait for {listed}{more}"
    if not explanation.fault.parties and not explanation.fault.dead:
        yield "the culprit's own stack is not in the dump; `py-spy dump --subprocesses --pid PID` would show it"
    for party in shown:
        if party.is_main and _stage_is_a_guess(party):
            yield f"the stage is a guess: the stack ends in `{party.frames[-1].function}`, as an exit handler's does"
    yield "not proven: a healthy job whose wait is about to end would have the same stacks"


def _culprit(scene: Scene, party: Party) -> Culprit:
    return Culprit(
        pid=party.pid,
        tid=party.tid,
        alive=True,
        command=party.process.command,
        thread=party.thread.name,
        functions=tuple(frame.function for frame in (*party.thread.native_frames, *party.frames)),
        label=scene.name(party),
        host=party.process.host,
        rank=party.process.rank,
    )


def _dead(death: Death | None) -> Culprit:
    if death is None:
        return Culprit(None, None, alive=False, label="a thread or process that is not in the dump")
    functions = (death.raised_at.function,) if death.raised_at else ()
    label = _without_spare_ids(names.death_name(death))
    return Culprit(None, None, alive=False, thread=death.name * death.thread, functions=functions, label=label)


def _shutdown(scene: Scene, parties: Sequence[Party]) -> Shutdown | None:
    for party in parties:
        if party.is_main and stage_of(party) != "running" and (python := party.process.python):
            return Shutdown(party.pid, scene.name(party), stage_of(party), python.exception, python.raised_at)
    return None


def undecided(trail: Trail, outcome: Undecided) -> str:
    """One line that says all that is known: who waits, and where the trail ends."""
    scene, first, last = trail.scene, outcome.visit.path[0], outcome.visit
    if is_missing(last.party):
        return "the dump lacks the main thread, where a hang has to be traced from"
    if not last.party.frames:
        return f"{scene.name(last.party)} has no Python frame, so it is starting, or late in its shutdown"
    begins = ""
    if (stage := stage_of(first.party)) != "running":
        seems = "seems to be" if _stage_is_a_guess(first.party) else "is"
        begins = f"{scene.name(first.party)} {seems} at exit and {_STAGES[stage]}; "
    elif first is not last:
        begins = f"{scene.name(first.party)}{_where(first)} {first.wait.text}; "
    subject = "its main thread" if begins and first is last else scene.name(last.party)
    does = "has moved since the dump before" if has_moved(last.party) else f"{last.wait.text}, {_doubt(trail, outcome)}"
    return f"{begins}{subject}{_where(last)} {does}"


def _doubt(trail: Trail, outcome: Undecided) -> str:
    visit = outcome.visit
    peers = trail.candidates.get(visit.via, ()) if visit.via else ()
    if outcome.reason:
        return outcome.reason
    if visit.wait.kind == "running":
        return "and stacks cannot tell work from a spin"
    if visit.wait.kind == "unknown":
        return "and the dump does not say whether it runs or waits"
    if visit.wait is waits.EVENT_LOOP:
        return "whose tasks a dump does not show"
    if visit.wait is waits.OPAQUE and (idle := sum(trail.wait_of(each) is waits.OPAQUE for each in peers)) > 1:
        return f"like {names.count(idle - 1, 'other')}; if their lines take locks, this may be a deadlock"
    return "which may be all that it should do"


def _stage_is_a_guess(main: Party) -> bool:
    """Nothing speaks for it but that the stack has no `<module>` at its end."""
    told = main.process.python is not None and main.process.python.stage != "running"
    return not told and stage_of(main) == "atexit" and is_called_from_c(main) and main.frames[-1].origin != "stdlib"


def _where(visit: Visit) -> str:
    place = names.place(visit.party.frames)
    inside = "" if place is None or place.function == "<module>" else f" in {place.function}"
    return f", at {names.at(place)}{inside}," if place else ""
