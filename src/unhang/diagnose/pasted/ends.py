"""Waits that nobody in particular owes, where a trail mostly ends."""

from __future__ import annotations

from unhang.diagnose.causes import Rank
from unhang.diagnose.chain import Visit
from unhang.diagnose.job import Party
from unhang.diagnose.pasted import roles, waits
from unhang.diagnose.pasted.scene import is_worker
from unhang.diagnose.pasted.trail import Outcome, Trail, Undecided, because, is_at_exit
from unhang.model.report import Cause

_ORDINARY = ("native", "unknown", "sleep")  # may well be a pause in the work
_UNTOLD = "and nothing tells it to stop"


def end(trail: Trail, visit: Visit) -> Outcome:
    party, wait = visit.party, visit.wait
    if wait.kind == "collective" or (wait.kind == "unknown" and len(party.history) < 2):
        return Undecided(visit)
    if outcome := _missing_partner(trail, visit) or _behind_another(trail, visit):
        return outcome
    if wait is waits.EVENT_LOOP and party.frame_in("asyncio.runners", "_cancel_all_tasks"):
        return because(visit, Rank.CERTAIN, "never-signalled", "for a task that does not end although cancelled")
    if wait.outside == "network" or wait.kind == "file-lock":
        return because(visit, Rank.UPSTREAM, "external-wait", "")
    if wait.kind in _ORDINARY and (roles.has_a_task_in_hand(party) or _is_being_fed(trail, visit)):
        return Undecided(visit)
    if visit.via and is_at_exit(visit.via):
        idle = wait.kind in ("input", "read", "completion")
        return because(visit, Rank.NEVER_STOPS if idle else Rank.LAST, _never_stops(party), _UNTOLD)
    if wait.kind in _ORDINARY and is_at_exit(visit):
        # It may be polling for its children to end. Those of multiprocessing have an exit handler of their own.
        children = [each for each in trail.scene.children(party) if not is_worker(each)]
        return trail.among(visit, children) or Undecided(visit)
    if wait.kind in _ORDINARY or wait in (waits.SERVING, waits.EVENT_LOOP) or wait.outside:
        return Undecided(visit)
    return _unanswered(trail, visit)


def _never_stops(party: Party) -> Cause:
    return "child-never-stops" if party.is_main else "thread-never-stops"


def _is_being_fed(trail: Trail, visit: Visit) -> bool:
    """Its waiter's process still has data for it."""
    threads = trail.scene.others(visit.via.party) if visit.via and visit.party.is_main else []
    return any(trail.wait_of(each).kind == "write" for each in threads)


def _unanswered(trail: Trail, visit: Visit) -> Outcome:
    party, wait = visit.party, visit.wait
    has_dead = any(each.party.process.deaths for each in visit.path)
    if waker := trail.possible_waker(visit, even_idle=not has_dead):
        return waker
    if has_dead:
        return trail.died(visit, "peer-died", "but {} is dead", "")
    if not trail.sees_threads:
        return Undecided(visit, "but the other threads are not in the dump")
    if wait.shared and not trail.scene.neighbours(party):
        return Undecided(visit, "but the other processes are not in the dump")
    if visit.via and visit.via.wait.kind in ("join", "child") and wait.kind == "input":
        return because(visit, Rank.NEVER_STOPS, _never_stops(party), _UNTOLD)
    if wait.kind == "slot":
        return because(visit, Rank.LAST, "pool-exhausted", "and nobody in the dump gives a place back")
    return because(visit, Rank.LAST, "never-signalled", "and nobody in the dump is about to end that wait")


def _missing_partner(trail: Trail, visit: Visit) -> Outcome | None:
    """Some waits have a partner whose own stack would show it."""
    wait = visit.wait

    def missing(cause: Cause, problem: str, nameless: str) -> Outcome:
        return trail.possible_waker(visit) or trail.died(visit, cause, problem, nameless)

    if wait.kind in ("input", "completion") and (lost := trail.lost_in_fork(visit, "the thread that serves it")):
        return lost
    if wait is waits.ACKNOWLEDGEMENT:
        return missing("peer-died", "but {} seems to have died in its sleep", "that process")
    if not trail.sees_threads:
        return None
    if roles.reads_a_queue(visit.party) and _nobody_may_write(trail, visit):
        return missing("lock-holder-died", "but {} seems to have died with the write lock", "a writer")
    if wait is waits.TURN and visit.via and not any(map(roles.reads_a_queue, trail.near(visit))):
        return missing("lock-holder-died", "but {} seems to have died while it was reading", "another process")
    serving = (each.frame_in("socketserver", "serve_forever") for each in trail.near(visit))
    if visit.party.frame_in("socketserver", "shutdown") and not any(serving):
        return because(visit, Rank.CERTAIN, "never-signalled", "in `shutdown()`, but no other thread is serving")
    if wait.text == waits.BARRIER.text:
        return _barrier(trail, visit) or missing("peer-died", "but {} seems to be gone", "one of them")
    if wait is waits.DRAINED and not any(each.own_frames for each in trail.near(visit)):
        return missing("peer-died", "but {} is gone", "the thread that took them")
    return None


def _nobody_may_write(trail: Trail, visit: Visit) -> bool:
    """Its own process's feeder waits for the write lock, although there is a reader and nobody is seen writing."""
    feeders = [each for each in trail.scene.others(visit.party) if roles.entry_module(each) == "multiprocessing.queues"]
    writing = any(trail.wait_of(each).kind == "write" for each in trail.near(visit))
    return not writing and any(trail.wait_of(each) is waits.SHARED_LOCK for each in feeders)


def _barrier(trail: Trail, visit: Visit) -> Outcome | None:
    """The parties are taken to be those that were started with the same function."""
    party = visit.party
    nearby = [each for each in trail.near(visit) if each.own_frames and party.own_frames]
    peers = [each for each in nearby if each.own_frames[-1].function == party.own_frames[-1].function]
    if not peers:
        return trail.possible_waker(visit, even_idle=True) or Undecided(visit, "but which they are cannot be seen")
    if late := [each for each in peers if trail.wait_of(each).text != visit.wait.text]:
        return trail.among(visit, late) or Undecided(visit)
    if elsewhere := [each for each in peers if each.own_frames != party.own_frames]:
        odd = min(elsewhere, [each for each in (party, *peers) if each not in elsewhere], key=len)
        return because(visit, Rank.CERTAIN, "collective-mismatch", "but they wait at different ones", odd)
    return None


def _behind_another(trail: Trail, visit: Visit) -> Outcome | None:
    """The thread that would end the wait may be stuck itself."""
    if visit.wait is waits.EVENT_LOOP:
        closing = [each for each in trail.near(visit) if each.frame_in("asyncio.base_events", "_do_shutdown")]
        return trail.among(visit, closing)
    if visit.via or visit.wait.kind not in ("event", "completion", "input"):
        return None
    blocked = [each for each in trail.near(visit) if trail.wait_of(each).kind in ("lock", "write")]
    return (trail.possible_waker(visit) or trail.among(visit, blocked)) if blocked else None
