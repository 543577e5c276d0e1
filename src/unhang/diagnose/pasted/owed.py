"""Waits that somebody owes: a thread's or a child's end, and a task's result."""

from __future__ import annotations

from unhang.diagnose import absent
from unhang.diagnose.causes import Explanation, Rank
from unhang.diagnose.chain import Link, Visit
from unhang.diagnose.job import Party
from unhang.diagnose.pasted import roles, waits
from unhang.diagnose.pasted.roles import POOL, PROCESS_EXECUTOR, THREAD_EXECUTOR
from unhang.diagnose.pasted.scene import is_helper, is_worker
from unhang.diagnose.pasted.trail import Outcome, Trail, Undecided, because, is_at_exit


def thread(trail: Trail, visit: Visit) -> Outcome:
    party = visit.party
    caller = next((frame.module for frame in party.primitive if frame.module != "threading"), "")
    others = [each for each in trail.scene.others(party) if not each.is_main]
    awaited = [each for each in others if _is_joined_by(trail, caller, each)] or [
        each
        for each in others
        if not roles.is_housekeeping(each) and (roles.has_task(each) or not roles.works_for(each, THREAD_EXECUTOR))
    ]
    if outcome := trail.among(visit, awaited):
        return outcome
    if joiners := [each.party for each in visit.path if each.party in awaited]:
        return because(visit, Rank.CERTAIN, "lock-cycle", "in a cycle", [*joiners, party])
    if not is_at_exit(visit):
        return Undecided(visit, "but that thread's stack is not in the dump")
    if caller == "multiprocessing.queues":
        return because(visit, Rank.BLOCKING, "pipe-not-drained", "which has yet to write out a queue's items")
    return because(visit, Rank.LAST, "thread-never-stops", "which keeps it from exiting", [])


def _is_joined_by(trail: Trail, module: str, party: Party) -> bool:
    """These modules join only threads of their own."""
    if module == POOL:
        holds_it_up = bool(party.own_frames) or trail.wait_of(party).kind in ("write", "lock", "result")
        return roles.entry_module(party) == POOL and holds_it_up
    if module == THREAD_EXECUTOR:
        return roles.works_for(party, module) and roles.has_task(party)
    return module in (PROCESS_EXECUTOR, "multiprocessing.queues") and roles.entry_module(party) == module


def child(trail: Trail, visit: Visit) -> Outcome:
    party, wait = visit.party, visit.wait
    children = [each for each in trail.scene.children(party) if not roles.is_manager(each)]
    if wait in (waits.TRACKER, waits.FORK_SERVER):
        problem = "which stays until every process that inherited its pipe has ended"
        return because(visit, Rank.CERTAIN, "pipe-held-open", problem, children)
    if wait is waits.EXEC:
        return _before_exec(trail, visit, children)
    modules = {frame.module.partition(".")[0] for frame in party.primitive}
    awaited = [each for each in children if not modules or is_worker(each) == ("multiprocessing" in modules)]
    if outcome := trail.among(visit, awaited):
        return outcome
    if is_at_exit(visit):
        return because(visit, Rank.LAST, "child-never-stops", "which keeps it from exiting", [])
    return Undecided(visit, "but the child's stack is not in the dump")


def _before_exec(trail: Trail, visit: Visit, children: list[Party]) -> Outcome:
    """Only a `preexec_fn` runs Python code between the fork and the exec."""
    for each in children:
        if each.frame_in("subprocess", "_execute_child") and trail.wait_of(each).kind in ("lock", "native"):
            fault = absent.lost_in_fork(trail.scene.job, each, "the thread that would end that wait")
            return Explanation(Rank.CERTAIN, fault, Visit(each, trail.wait_of(each), Link.FIRM, visit))
    return Undecided(visit)


def result(trail: Trail, visit: Visit) -> Outcome | None:
    """Return None for a future that no executor in the dump owes."""
    party, wait = visit.party, visit.wait
    module = {waits.FUTURE.text: THREAD_EXECUTOR, waits.POOL_RESULT.text: POOL}.get(wait.text, PROCESS_EXECUTOR)
    threads = trail.scene.others(party)
    workers = [each for each in (party, *threads, *trail.scene.children(party)) if roles.works_for(each, module)]
    busy = [each for each in workers if roles.has_task(each)]
    own_pool = [each for each in workers if roles.pool_of(each) == roles.pool_of(party)]
    if party in workers and busy == own_pool and all(trail.wait_of(each).kind == "result" for each in busy):
        return because(visit, Rank.CERTAIN, "pool-exhausted", "and so does every worker of its pool", busy)
    if wait is waits.POOL_RESULT and party.frame_in(POOL, "_handle_results"):
        return because(visit, Rank.CERTAIN, "lock-cycle", "in a callback on the thread that has to deliver it")
    go_betweens = [each for each in threads if _passes_results_on(each, module)]
    if outcome := trail.among(visit, [each for each in busy if each is not party] + go_betweens):
        return outcome
    if party.frame_in("asyncio.base_events", "run_forever"):
        return trail.possible_waker(visit) or because(visit, Rank.CERTAIN, "lock-cycle", "and blocks its event loop")
    if lost := trail.lost_in_fork(visit, "the pool's threads"):
        return lost
    if wait is waits.FUTURE:
        return None
    if busy:
        return Undecided(visit, "which may be waiting for it in turn")
    if workers and trail.sees_threads:
        problem = "but every worker is idle, so {} seems to have taken the task with it"
        return trail.died(visit, "peer-died", problem, "one that died")
    if party.process.deaths or (wait is waits.TASK_RESULTS and any(map(is_helper, trail.scene.mains))):
        return trail.died(visit, "peer-died", "but {} is gone", "its last worker")
    return Undecided(visit, "but the workers' stacks are not in the dump")


def _passes_results_on(party: Party, module: str) -> bool:
    if module == THREAD_EXECUTOR:  # a future may as well be a process executor's, or an event loop's
        return roles.entry_module(party) == PROCESS_EXECUTOR or bool(
            party.frame_in("asyncio.base_events", "run_forever")
        )
    return module == POOL and roles.entry_module(party) == POOL and bool(party.own_frames)
