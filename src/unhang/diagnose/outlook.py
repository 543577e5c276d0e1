"""What a supervisor needs to know about a stuck chain: how soon it may act, on whom, and what that would lose."""

from __future__ import annotations

import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from unhang.diagnose import names
from unhang.diagnose.causes import Explanation, Rank
from unhang.diagnose.chain import Chain, Link, Visit
from unhang.diagnose.collectives import collective_of
from unhang.diagnose.graph import own_handlers
from unhang.diagnose.job import Job, Party
from unhang.diagnose.stage import is_interactive, stage_of
from unhang.diagnose.waits import children, pools, ranks, threads
from unhang.model.snapshot import Process

Prospect = Literal[
    "idle",  # the culprit is in an untimed wait inside the job
    "slow",  # it sleeps, polls, is due a timer or waits on the outside
    "active",  # the chain spins or writes
    "serving",  # a service, a prompt, or output that an outsider has yet to read
]


_THROWAWAY = re.compile(r"^@|/(?:tmp|pymp-)\w{8}/[^/]*$")  # abstract, or right inside a folder from `mkdtemp`


@dataclass(frozen=True)
class Release:
    """The smallest step that lets a process go on with its exit."""

    stuck: Process
    victims: Sequence[Process]  # to end; with none, the wait in `stuck` is to be interrupted
    abandons: str  # what work would be lost, if any
    in_native_code: bool = False  # which may give up its wait if its system call is merely interrupted


@dataclass(frozen=True)
class Outlook:
    prospect: Prospect
    release: Release | None  # None unless a process on the chain is at exit
    interactive: bool
    closed: bool  # the chain ends inside the job
    ordinary: bool  # it waits as a healthy service or a sleep does
    parties: Sequence[Party]


def outlook(chain: Chain, alike: Sequence[Explanation]) -> Outlook:
    job, first = chain.graph.job, alike[0]
    stuck = _stuck_at_exit(job, first)
    if stuck and _awaits_late_ranks(chain, stuck):
        stuck = None
    ends = chain.ends()
    ordinary = stuck is None and first.rank >= Rank.NEVER_STOPS and all(map(_is_ordinary, ends))
    leads_outside = first.fault.cause in ("external-wait", "busy-loop")
    return Outlook(
        prospect=_prospect(chain, stuck),
        release=_release(chain, alike, stuck) if stuck else None,
        interactive=any(visit.party.is_main and is_interactive(visit.party) for visit in first.visit.path),
        closed=not leads_outside and not ordinary,
        ordinary=ordinary,
        parties=first.parties,
    )


def _is_ordinary(end: Visit) -> bool:
    party, wait = end.party, end.wait
    if wait.outside in ("listener", "signal") or (wait.kind == "sleep" and not party.repeats):
        return True
    awaits_the_end = signal.SIGTERM in own_handlers(party.process) or party.catches("KeyboardInterrupt")
    if wait.kind == "event" and party.is_main and awaits_the_end:
        return True
    serves = (party.repeats or bool(party.thread.tasks)) and wait.kind in ("event", "input", "sleep", "read")
    return serves and (awaits_the_end or party.never_ends or wait.outside == "network")


def _stuck_at_exit(job: Job, explanation: Explanation) -> Visit | None:
    """The innermost process at exit that the top one is known to wait for, unless one still running is to blame."""
    firm = [visit for visit in explanation.visit.path if visit.link is Link.FIRM and visit.party.is_main]
    for visit in reversed(firm):
        above = [each.party for each in visit.path[:-1] if stage_of(job, each.party.pid) == "running"]
        if stage_of(job, visit.party.pid) != "running" and not set(above) & set(explanation.fault.parties):
            return visit
    return None


def _awaits_late_ranks(chain: Chain, stuck: Visit) -> bool:
    """A last barrier, or MPI_Finalize, rightly lasts as long as the slowest rank does."""
    waits = [each.wait for each in chain if each.link is Link.FIRM and each.party.pid == stuck.party.pid]
    return any(wait.kind == "collective" and not wait.fault for wait in waits)


def _may_be_computing(chain: Chain, visit: Visit) -> bool:
    """A spin in a collective is work if the line also computes, or if no rank is missing from it."""
    party, wait = visit.party, visit.wait
    call = collective_of(party.process, party.thread) if party.activity.busy_waits else None
    if call is None:
        return False
    return not call.sure or (not wait.fault and not wait.firm and ranks.are_all_here(chain.graph.job, party))


def _prospect_of_failed_rank(chain: Chain, stuck: Visit) -> Prospect:
    """The launcher and the other ranks only wait for it, so their timers and sockets promise nothing."""
    own = Chain(chain.graph, stuck.party)
    if own.uses_resources():
        return "active"
    ends = [*own.ends(), *(visit for visit in own if visit.link is Link.LATER and not visit.party.is_main)]
    if any(map(_is_up_to_a_person, ends)):
        return "serving"
    idle = all(visit.wait.kind == "collective" or _is_idle_inside(chain.graph.job, visit) for visit in ends)
    near = (each for each in own if each.link > Link.LATER and each.party.process.rank == stuck.party.process.rank)
    return "idle" if idle and not any(map(_may_yet_act, near)) else "slow"


def _prospect(chain: Chain, stuck: Visit | None) -> Prospect:
    if stuck and stuck.party.process.rank is not None and ranks.has_failed(chain.graph.job, stuck.party.process):
        return _prospect_of_failed_rank(chain, stuck)
    ends = [*chain.ends(), *(visit for visit in chain if visit.link is Link.LATER and not visit.party.is_main)]
    python = stuck.party.process.python if stuck else None
    ended_well = python is not None and not python.exception and not python.status
    if any(map(_is_up_to_a_person, ends)):
        return "serving"
    if ended_well and any(
        _serves(chain.graph.job, visit) for visit in chain if visit.link is not Link.POSSIBLE and visit is not stuck
    ):
        return "serving"
    if chain.uses_resources() or any(_may_be_computing(chain, visit) for visit in chain):
        return "active"
    idle = all(_is_idle_inside(chain.graph.job, visit) for visit in ends)
    near = (visit for visit in chain if visit.link > Link.LATER)
    return "idle" if idle and not any(map(_may_yet_act, near)) and not _awaits_a_native_timer(chain) else "slow"


def _awaits_a_native_timer(chain: Chain) -> bool:
    """Native threads with timers are everywhere, but one may be the only writer of a pipe that its process reads."""
    faults = ((visit.party, visit.wait.fault) for visit in chain if visit.link is not Link.POSSIBLE)
    pids = {party.pid for party, fault in faults if fault and fault.tentative and list(fault.parties) == [party]}
    natives = (each for pid in pids for each in chain.graph.job.threads_of(pid) if not each.thread.python)
    return any(map(threads.is_timed, natives))


def _is_up_to_a_person(visit: Visit) -> bool:
    at_prompt = visit.wait.outside == "terminal" and visit.party.is_main
    return at_prompt or (visit.wait.kind == "write" and visit.wait.outside in ("outsider", "terminal"))


def _serves(job: Job, visit: Visit) -> bool:
    party, wait = visit.party, visit.wait
    if not party.thread.python and party.process.python:
        return False  # a library's own connections
    unread = not any(frame.source for frame in party.own_frames)
    consumes = (
        wait.outside == "network"
        and wait.kind == "read"
        and (unread or party.repeats or bool(party.thread.tasks) or any(frame.loop for frame in party.own_frames[:1]))
    )
    return wait.outside == "listener" or consumes or _listens_at_a_known_path(job, visit)


def _listens_at_a_known_path(job: Job, visit: Visit) -> bool:
    """Outsiders can find such a Unix socket. A helper process's, or one in a temporary folder, is the job's own."""
    joined = visit.via is not None and visit.via.party.frame_in("threading", "_shutdown") and not visit.party.is_main
    sockets = filter(None, map(job.latest.sockets.get, visit.wait.keys))
    return bool(joined) and any(each.listening and each.local and not _THROWAWAY.search(each.local) for each in sockets)


def _is_idle_inside(job: Job, visit: Visit) -> bool:
    wait = visit.wait
    if wait.fault and wait.fault.parties and wait.fault.cause == "pipe-held-open":
        return not wait.timed  # the holders are judged as related parties
    return (
        not wait.timed
        and not wait.outside
        and wait.kind not in ("stopped", "running", "unknown")
        and not visit.party.process.has_timers
        and not job.may_die_of_an_alarm(visit.party.process)
    )


def _may_yet_act(visit: Visit) -> bool:
    """A thread with a timer of its own may be about to do what the chain waits for, unless it is a mere heartbeat."""
    party, wait = visit.party, visit.wait
    if not (wait.timed or wait.outside) or (party.process.python and not party.thread.python):
        return False
    return not (visit.link is Link.POSSIBLE and party.never_ends and party.thread.reaches is not None)


def _release(chain: Chain, alike: Sequence[Explanation], stuck: Visit) -> Release:
    job, process = chain.graph.job, stuck.party.process
    protected = {process.pid, job.snapshot.root, *(each.pid for each in job.ancestors_of(process.pid))}
    victims = list(
        {each.pid: each.process for explanation in alike for each in _victims(explanation, stuck, protected)}.values()
    )
    if victims:
        family = {each.pid for each in victims}
        parties = [
            p for p in job.parties.values() if p.pid in family or any(a.pid in family for a in job.ancestors_of(p.pid))
        ]
        return Release(process, victims, _abandoned(chain, [each for each in parties if _matters(each)]))
    lost = _abandoned(chain, [*stuck.wait.firm, *(each for each in stuck.wait.later if not each.is_main)])
    if stuck.wait.kind != "join" or stuck.party.own_frames or stage_of(job, process.pid) == "teardown":
        lost = lost or "the rest of an exit handler"
    return Release(process, (), lost, stuck.wait.kind == "native")


def _victims(explanation: Explanation, stuck: Visit, protected: set[int]) -> list[Party]:
    beyond = [
        visit.party for visit in explanation.visit.path if visit.link is Link.FIRM and visit.party.pid not in protected
    ]
    beyond = [party for party in beyond if all(party is not each.party for each in stuck.path)]
    # The holder of the tracker's pipe may have shared memory to free, which it does once the job is gone.
    if trackers := [party for party in beyond if children.is_tracker(party)]:
        return trackers
    if explanation.visit.link is not Link.FIRM:
        return beyond[-1:]
    culprits = [party for party in explanation.fault.parties if party.pid not in protected]
    return (
        culprits or [party for party in beyond if not party.frame_in("multiprocessing.managers", "serve_client")][-1:]
    )


def _matters(party: Party) -> bool:
    """A process drops its daemon and native threads even when it ends by itself, but a timer is a promise."""
    run = party.frame_in("threading", "run")
    return party.is_main or party.thread.daemon is False or bool(run and "timer" in run.facts) or pools.has_task(party)


def _abandoned(chain: Chain, parties: Sequence[Party]) -> str:
    everyone = set(parties)
    for party in parties:
        wait = chain.graph.waits[party]
        name = names.party_name(chain.graph.job, party)
        hosts_a_loop = party.frame_in("asyncio.base_events", "run_forever") and not party.own_frames
        if pools.has_task(party) and not (hosts_a_loop and not party.thread.tasks):
            return f"the task that {name} has in hand"
        passes_on = (
            wait.kind in ("join", "child")
            and not party.own_frames
            and everyone.issuperset(wait.firm)
            and not threads.is_timed(party)
        )
        watches_parent = wait.timed and party.touches("parent")
        if not (wait.is_for_input or passes_on or watches_parent) or party.process.has_timers:
            return f"the work of {name}, which {wait.text}"
    return ""
