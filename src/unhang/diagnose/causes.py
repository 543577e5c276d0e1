"""Reads causes off the shape of the chain."""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from unhang.diagnose import absent, crowd, names
from unhang.diagnose.chain import Chain, Link, Visit
from unhang.diagnose.graph import Graph
from unhang.diagnose.job import Job, Party
from unhang.diagnose.stage import stage_of
from unhang.diagnose.wait import Fault, Wait
from unhang.diagnose.waits import children, pools, ranks
from unhang.diagnose.waits.loops import TaskGraph
from unhang.model.report import Cause

_EXCLUSIVE = ("lock", "file-lock")
_OWED = (*_EXCLUSIVE, "slot", "result", "join", "child")
_NOBODY = "and nobody is about to end that wait"
_MOST_CYCLE_SEARCHES = 200


class Rank(enum.IntEnum):
    """Which explanation wins when the chain offers several."""

    CERTAIN = 0  # a cycle, or a wait that shows its own fault
    BLOCKING = 1  # a blocked write or a spin, which something certain further on might explain
    DEATH = 2
    NEVER_STOPS = 3
    NEARBY = 4  # a certain fault in a thread that is only perhaps on the chain
    UPSTREAM = 5  # a likely waker that is itself waiting on the outside
    LAST = 6


@dataclass(frozen=True)
class Explanation:
    rank: Rank
    fault: Fault
    visit: Visit  # whose wait the fault's words are about
    beyond: Sequence[Party] = ()  # the rest of a cycle, or others worth showing

    @property
    def parties(self) -> list[Party]:
        return list(dict.fromkeys([*(each.party for each in self.visit.path), *self.beyond]))


def explain(chain: Chain) -> list[Explanation]:
    """Return the explanations, best first."""
    job = chain.graph.job
    found = [*_cycles(chain), *(each for visit in chain for each in _own_faults(chain, visit))]
    found += [_at_the_end(chain, visit) for visit in chain.ends() if visit.wait.kind != "unknown"]
    ranked = sorted(found, key=lambda each: (not _is_of_a_failed_rank(job, each), each.rank, each.visit.link))
    return [_past_helpers(job, each) for each in ranked]


def _is_of_a_failed_rank(job: Job, explanation: Explanation) -> bool:
    """The whole job is lost then, and whatever else is wrong most likely follows from it."""
    firm = (each.party.process for each in explanation.visit.path if each.link is Link.FIRM)
    return explanation.visit.holds_it_up and any(each.rank is not None and ranks.has_failed(job, each) for each in firm)


def _own_faults(chain: Chain, visit: Visit) -> Iterator[Explanation]:
    party, wait = visit.party, visit.wait
    likely = visit.holds_it_up
    if wait.fault and wait.fault.tentative:
        return
    if wait.fault:
        yield Explanation(Rank.CERTAIN if likely else Rank.NEARBY, wait.fault, visit, wait.fault.parties)
    elif wait.kind == "write" and not wait.outside:
        yield _not_drained(chain, visit, Rank.BLOCKING if likely else Rank.NEARBY)
    elif party.activity.spins and likely:
        death = absent.missing_peer(chain.graph.job, party, wait, has_wakers=True) if wait.keys else None
        problem = "in the same few frames and with no I/O"
        yield Explanation(Rank.BLOCKING, death or Fault("busy-loop", problem, [party]), visit)
    elif visit.link is Link.RELATED and wait.outside in ("network", "disk") and _is_awaited_in_earnest(visit):
        yield Explanation(Rank.UPSTREAM, Fault("external-wait", "", [party]), visit)
    elif visit.link is Link.RELATED and _awaits_a_reply(visit) and _is_awaited_in_earnest(visit):
        yield Explanation(Rank.UPSTREAM, Fault("never-signalled", _NOBODY, [party]), visit)


def _awaits_a_reply(visit: Visit) -> bool:
    """In the middle of the user's code it waits once, and for something else than the thread before it."""
    party, wait = visit.party, visit.wait
    once = next((not frame.loop for frame in party.own_frames if frame.origin == "user"), False)
    elsewhere = visit.via is not None and not set(wait.keys) & set(visit.via.wait.keys)
    called_by_a_server = any(frame.loop for frame in party.own_frames)
    return (
        once and called_by_a_server and elsewhere and wait.kind in ("input", "event", "completion") and not wait.timed
    )


def _is_awaited_in_earnest(visit: Visit) -> bool:
    return (
        bool(visit.party.own_frames)
        and visit.via is not None
        and visit.via.link is Link.FIRM
        and not visit.via.wait.outside
    )


def _not_drained(chain: Chain, visit: Visit, rank: Rank) -> Explanation:
    job, writer, wait = chain.graph.job, visit.party, visit.wait
    # A queue's feeder writes for other processes, although its own has the read end too.
    pids = set(wait.around) - (set() if writer.own_frames else {writer.pid})
    readers = [each.party for each in visit.path[:-1] if each.party.pid in pids and each.party.own_frames]
    waiting = {each.party.pid for each in visit.path}
    others = (each for each in wait.firm if each.pid in pids and (each.pid not in waiting or not each.process.python))
    readers = readers or [each for each in others if chain.graph.waits[each].kind != "write"]
    if readers:
        problem = f"which is full, and {names.party_name(job, readers[0])} does not read it"
        return Explanation(rank, Fault("pipe-not-drained", problem, readers[:1]), visit, readers[:1])
    if not pids and (dead := absent.dead_workers(job, writer)):
        return Explanation(
            rank, absent.died(job, "peer-died", "which is full, and its reader, {}, is dead", dead), visit
        )
    return Explanation(rank, Fault("pipe-not-drained", "which is full, and nobody reads it", [writer]), visit)


def _cycles(chain: Chain) -> Iterator[Explanation]:
    graph = chain.graph
    searched: set[tuple[Party, str]] = set()
    for visit in chain:
        if visit.wait.kind not in _OWED or (visit.wait.kind in ("join", "child") and not _leads_back(visit)):
            continue
        for holder in visit.wait.firm:
            if (holder, visit.wait.kind) in searched or len(searched) >= _MOST_CYCLE_SEARCHES:
                continue
            searched.add((holder, visit.wait.kind))
            if cycle := _cycle_through(graph, holder, visit.wait):
                entry = next(each for each in chain if each.party in cycle)
                turn = cycle.index(entry.party)
                members = cycle[turn:] + cycle[:turn]
                rank = Rank.CERTAIN if entry.holds_it_up else Rank.NEARBY
                yield Explanation(rank, _cycle_fault(graph, members), entry, members)


def _leads_back(visit: Visit) -> bool:
    return any(each.party in visit.wait.firm for each in visit.path)


def _cycle_through(graph: Graph, holder: Party, wanting: Wait) -> list[Party]:
    """Find the shortest way from a holder back to someone who wants what it holds."""
    # With a lock in the cycle, the other steps may be any wait that the next thread would end.
    lenient = wanting.kind in _EXCLUSIVE
    routes, pending = {holder: [holder]}, deque([holder])
    while pending:
        party = pending.popleft()
        wait = graph.waits[party]
        if wait.kind == wanting.kind and holder in wait.firm:
            return routes[party]
        if wait.fault and not wait.fault.tentative:
            continue  # it would be stuck whatever the others did
        leads = list(wait.firm) if lenient or wait.kind in _OWED or _is_proxy_call(party) else []
        if lenient and wait.kind not in (*_OWED, "sleep", "running") and not wait.firm:
            leads += [each for each in wait.related if each.touches("wake") and each.thread.python]
        for other in leads:
            if other not in routes:
                routes[other] = [*routes[party], other]
                pending.append(other)
    return []


def _is_proxy_call(party: Party) -> bool:
    return party.frame_in("multiprocessing.managers", "_callmethod") is not None


def _cycle_fault(graph: Graph, members: list[Party]) -> Fault:
    kinds = {graph.waits[party].kind for party in members}
    if "slot" in kinds and not kinds.intersection(_EXCLUSIVE):
        return Fault("pool-exhausted", "and all who fill that pool are waiting for it too", members)
    if len(members) == 1:
        return Fault("lock-cycle", "so it waits for itself", members)
    return Fault("lock-cycle", f"in a cycle of {len(members)} that wait for each other", members)


def _at_the_end(chain: Chain, visit: Visit) -> Explanation:
    """Explain a chain that ends in a wait with nothing wrong about it, except that it goes on."""
    job, party, wait = chain.graph.job, visit.party, visit.wait
    waiter = _waiter_of(visit)
    tasks = TaskGraph(party.thread.tasks)
    leaves = [task for task in tasks.chain() if not tasks.awaited(task)]

    def because(rank: Rank, cause: Cause, problem: str, culprit: Party = party) -> Explanation:
        return Explanation(rank, Fault(cause, problem, [culprit], tasks=leaves), visit, [culprit])

    is_late = party in chain.awaited_in_collectives
    told_nothing = waiter is not None and not is_late and _only_needs_telling(job, visit, waiter)
    # A loop that is not ready for end-of-file is waiting for a message, and would not be helped by one.
    wants_message = (
        told_nothing and party.frame_in("multiprocessing.connection", "_recv") and not party.catches("EOFError")
    )
    if wait.fault and not (wait.fault.tentative and wants_message):
        return Explanation(Rank.CERTAIN, wait.fault, visit, wait.fault.parties)
    upstream = {each.party for each in visit.path}
    unlike = job.once(
        ("unlike", chain.graph, crowd.identity(wait.related), wait.kind, *wait.keys),
        lambda: [each for each in wait.related if not _same_wait(chain.graph.waits[each], wait)],
    )
    has_wakers = any(each not in upstream for each in unlike)
    # At exit, an idle worker needs telling whatever became of the others.
    idle_at_exit = told_nothing and wait.shared and waiter and stage_of(job, waiter.party.pid) != "running"
    could_be_owed = not (wait.outside or wait.kind == "running" or idle_at_exit)
    if could_be_owed and (death := absent.missing_peer(job, party, wait, has_wakers or told_nothing)):
        return Explanation(Rank.DEATH, death, visit)
    if waiter and told_nothing:
        cause: Cause = "thread-never-stops" if waiter.wait.kind == "join" or not party.is_main else "child-never-stops"
        return because(Rank.NEVER_STOPS, cause, "and nothing tells it to stop")
    if is_late:
        return because(Rank.LAST, "collective-mismatch", "and has not joined the other ranks")
    if not has_wakers and not wait.timed and not wait.outside and (workers := pools.fill_their_pool(job, party, wait)):
        problem = "as do all workers of its executor, whose queued tasks therefore never start"
        return Explanation(Rank.BLOCKING, Fault("pool-exhausted", problem, workers), visit)
    if wait.kind == "room":
        return because(Rank.BLOCKING, "pipe-not-drained", "and nobody takes from it")
    if wait.kind == "slot":
        return because(Rank.LAST, "pool-exhausted", "and nobody gives a place back")
    if wait.outside or (waiter and waiter.wait.kind == "file-lock") or _waits_for_the_world(chain, visit):
        return because(Rank.LAST, "external-wait", "")
    return because(Rank.LAST, "never-signalled", _NOBODY)


def _waiter_of(visit: Visit) -> Visit | None:
    """The one who waits for this thread, looking past a manager's thread that only stands in for its client."""
    waiter = visit.via
    return waiter.via if waiter and _is_proxy_call(waiter.party) else waiter


def _same_wait(one: Wait, other: Wait) -> bool:
    return one.kind == other.kind and bool(set(one.keys) & set(other.keys))


def _only_needs_telling(job: Job, visit: Visit, waiter: Visit) -> bool:
    """Someone waits for it to end, and it is going about its ordinary business."""
    party, wait = visit.party, visit.wait
    is_foreign = party.process.python is None
    # Reading a child's output to its end is waiting for the child, unless the child in turn waits for its input.
    reads_output = (
        waiter.wait.kind == "read" and party.is_main and not wait.firm and (wait.kind == "sleep" or is_foreign)
    )
    if waiter.wait.kind not in ("join", "child") and not reads_output:
        return False
    if wait.kind not in ("input", "event", "read", "sleep") and wait.outside != "signal":
        return False
    client = visit.via.party if visit.via and visit.via is not waiter else party
    at_exit = stage_of(job, waiter.party.pid) != "running"
    if wait.outside == "network" and waiter.party in wait.related and waiter.wait.kind in ("join", "child"):
        return True  # the peer is the very one that waits for it
    if wait.outside in ("network", "disk"):
        return client.never_ends and at_exit
    if at_exit:
        return True
    asks_a_question = is_foreign and wait.outside == "outsider" and bool(party.call and party.call.reads == (0,))
    if asks_a_question or wait.outside == "terminal" or (wait.kind == "event" and not wait.timed):
        return False
    iterates_input = wait.kind == "read" and any(frame.loop for frame in client.own_frames)
    return client.repeats or iterates_input or not client.own_frames


def _waits_for_the_world(chain: Chain, visit: Visit) -> bool:
    party, wait = visit.party, visit.wait
    if wait.kind == "sleep":
        return not party.repeats or party.touches("file") or party.touches("network")
    # A library's own threads that keep waking are most likely retrying a peer.
    helpers = [each for each in chain.graph.job.threads_of(party.pid) if not each.thread.python and each is not party]
    return wait.kind == "native" and any(each.activity.wakes or chain.graph.waits[each].outside for each in helpers)


def _is_helper(party: Party) -> bool:
    """A thread or process of the standard library's that acts only on someone else's behalf."""
    return children.is_helper(party) or bool(
        party.frame_in("multiprocessing.managers", "serve_client") and not party.own_frames
    )


def _past_helpers(job: Job, explanation: Explanation) -> Explanation:
    fault = explanation.fault
    if not any(map(_is_helper, fault.parties)):
        return explanation
    clients = [each.party for each in explanation.visit.path if not _is_helper(each.party)]
    culprits = [party for party in fault.parties if not _is_helper(party)] or clients[-1:]
    cause = (
        "child-never-stops" if fault.cause == "thread-never-stops" and culprits and culprits[0].is_main else fault.cause
    )
    return replace(explanation, fault=replace(fault, cause=cause, parties=culprits))
