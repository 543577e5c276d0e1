"""Waits for a lock, or for room in a pipe or queue."""

from __future__ import annotations

from unhang.diagnose.causes import Rank
from unhang.diagnose.chain import Visit
from unhang.diagnose.pasted import roles, waits
from unhang.diagnose.pasted.trail import Outcome, Trail, Undecided, because, is_at_exit

_HOLDER_UNSEEN = "and a dump does not show who holds it"


def lock(trail: Trail, visit: Visit) -> Outcome | None:
    """Return None for a lock with nothing suspect about it, which shutdown nonetheless waits behind."""
    party = visit.party
    if lost := trail.lost_in_fork(visit, "the thread that held it"):
        return lost
    holders = [each for each in trail.scene.others(party) if roles.holds_what(each, party)]
    if waiting := [each.party for each in visit.path if each.party in holders]:
        return because(visit, Rank.CERTAIN, "lock-cycle", "in a cycle", [*waiting, party])
    nearby = trail.near(visit)
    writers = [each for each in nearby if trail.wait_of(each).kind in ("write", "room")]
    if outcome := trail.among(visit, holders) or trail.possible_waker(visit) or trail.among(visit, writers):
        return outcome
    # Threads that queue at the same line may all be behind a holder that is merely slow.
    lockers = [each for each in nearby if trail.wait_of(each).kind == "lock" and each.signature != party.signature]
    if lockers:
        return because(visit, Rank.BLOCKING, "lock-cycle", "in a cycle", [party, *lockers])
    if party.process.deaths:
        return trail.died(visit, "lock-holder-died", "which {} may never have released", "")
    if not trail.sees_threads:
        return Undecided(visit, _HOLDER_UNSEEN)
    if visit.wait.shared:
        # Such a lock is held briefly, and by the time of exit its other users have mostly gone.
        if not trail.scene.neighbours(party) and not is_at_exit(visit):
            return Undecided(visit, _HOLDER_UNSEEN)
        dead = trail.died(visit, "lock-holder-died", "which {} may never have released", "a process that died")
        return trail.possible_waker(visit, even_idle=True) or dead
    if is_at_exit(visit) and visit.via:
        return None
    if waker := trail.possible_waker(visit, even_idle=True):
        return waker
    members = [visit.via.party, party] if visit.via and visit.via.party.pid == party.pid else [party]
    return because(visit, Rank.LAST, "lock-cycle", "and no thread in the dump is about to release it", members)


def room(trail: Trail, visit: Visit) -> Outcome:
    if visit.wait is waits.START:
        children = trail.scene.children(visit.party)
        starting = [each for each in children if roles.is_starting(each)]
        return trail.among(visit, starting) or trail.died(visit, "peer-died", "but {} seems to be dead", "that child")
    if lost := trail.lost_in_fork(visit, "the thread that empties it"):
        return lost
    # Back-pressure looks the same, unless the likeliest reader is waiting for the writer to end.
    joined = any(
        each.wait.kind == "child" or (each.wait.kind == "join" and not visit.wait.shared) for each in visit.path
    )
    no_reader_left = (
        roles.entry_module(visit.party) == "multiprocessing.queues"
        and bool(visit.via)
        and not trail.scene.neighbours(visit.party)
    )
    if waker := trail.possible_waker(visit, even_idle=not joined and not no_reader_left):
        return waker
    if not joined and not is_at_exit(visit) and not trail.sees_threads:
        return Undecided(visit, "but its reader's stack is not in the dump")
    problem = "which is not read while the writer is waited for" if joined else "which nobody in the dump reads"
    return because(visit, Rank.BLOCKING, "pipe-not-drained", problem)
