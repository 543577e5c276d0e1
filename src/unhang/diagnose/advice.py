"""What to change, for each cause. The standard library's own remedy comes first, and ours second where one fits."""

from __future__ import annotations

from unhang.diagnose.causes import Explanation
from unhang.diagnose.job import Party
from unhang.diagnose.waits import children
from unhang.model.report import Cause

_FIXES: dict[Cause, str] = {
    "thread-never-stops": (
        "tell the thread to stop before anything waits for it (a sentinel or an Event, in a `finally` block), "
        "or start it with `daemon=True` if its work may be dropped"
    ),
    "child-never-stops": (
        "tell the child to stop before anything waits for it (close its input, send a sentinel or call "
        "`terminate()`, in a `finally` block)"
    ),
    "pipe-held-open": (
        "keep that process from inheriting the pipe (`close_fds=True`, the spawn start method, or redirected "
        "output), or close its copy"
    ),
    "pipe-not-drained": "read while waiting: empty the queue or pipe before joining its writer, or use `communicate()`",
    "peer-died": "fix what killed it, and make the wait notice a death: give it a timeout and check `is_alive()`",
    "lock-cycle": "take the locks in the same order everywhere, and do not wait for other threads while holding one",
    "lock-holder-died": "take the lock in a `with` statement, and ask its users to stop instead of killing them",
    "frozen-by-shutdown": (
        "close the object before the main code ends (`with`, or a `finally` block), and in `__del__` do not wait "
        "for threads once `sys.is_finalizing()`"
    ),
    "lost-in-fork": "use the spawn or forkserver start method, or make the lock or pool anew in the child",
    "never-signalled": (
        "find the path that skips the matching `set()`, `put()`, `task_done()` or `close()`, and move that call "
        "to a `finally` block; a timeout on the wait would turn the hang into an error"
    ),
    "pool-exhausted": "give each place back before asking for another, or run the inner work on a second pool",
    "gil-held": (
        "release the interpreter lock around the native call, or move the call to a process that can be killed; "
        "`unhang why --native` shows the native frames"
    ),
    "process-stopped": (
        "continue it with `kill -CONT`; if the terminal stopped it, keep it in the foreground process group or "
        "away from the terminal"
    ),
    "collective-mismatch": (
        "make every rank run the same collectives in the same order, and run none on the way out of a rank that "
        "has failed"
    ),
    "external-wait": "if this is not expected, check the other side, and give the wait a timeout",
    "busy-loop": "if this is no long computation, check that the loop's condition can change",
}


def fix_for(explanation: Explanation, at_exit: bool) -> str:
    cause, visit = explanation.fault.cause, explanation.visit
    standard = _specific(cause, visit.party, explanation) or _FIXES[cause] + (
        "; an `atexit` handler is too late for that" if at_exit and cause == "thread-never-stops" else ""
    )
    return "; ".join(filter(None, (standard, _building_block(explanation))))


def _building_block(explanation: Explanation) -> str:
    cause, party = explanation.fault.cause, explanation.visit.party
    waiter = explanation.visit.via.party if explanation.visit.via else None
    if any(frame.module.startswith("unhang.lifecycle") for each in explanation.parties for frame in each.frames):
        return ""  # it is in use already
    if cause == "peer-died" and party.frame_in("multiprocessing.popen_spawn_posix", "_launch"):
        return "with `unhang.get_context()`, `start()` raises that error instead of blocking"
    if cause == "child-never-stops" and waiter and _joins_workers_at_exit(waiter):
        return "or use `unhang.get_context()`, whose processes are stopped before exit joins them"
    if _may_be_a_prefetcher(cause, party):
        return "if the thread reads ahead of a loop, `unhang.prefetch()` does that without blocking exit"
    if cause == "thread-never-stops" and waiter and waiter.frame_in("threading", "_shutdown"):
        return "a function given to `unhang.before_exit()` runs in time"
    return ""


def _joins_workers_at_exit(party: Party) -> bool:
    # Finalizers run in the same function, but what they wait for is their own affair.
    in_exit = party.frame_in("multiprocessing.util", "_exit_function")
    return bool(in_exit) and not party.frame_in("multiprocessing.util", "_run_finalizers")


def _may_be_a_prefetcher(cause: Cause, party: Party) -> bool:
    if not any(frame.origin == "user" for frame in party.own_frames[:1]):
        return False  # a library's is not the user's to replace
    if cause == "frozen-by-shutdown":
        return bool(party.frame_in("threading", "join"))
    return (
        cause in ("thread-never-stops", "pipe-not-drained")
        and not party.is_main
        and bool(party.frame_in("queue", "put"))
    )


def _specific(cause: Cause, party: Party, explanation: Explanation) -> str:
    upstream = [each.party for each in explanation.visit.path]
    if cause == "pipe-held-open" and children.is_tracker(party):
        return "end that process, or disconnect from it, before exiting, or start it with `close_fds=True`"
    if cause == "peer-died" and party.frame_in("multiprocessing.popen_spawn_posix", "_launch"):
        return "fix the child's error, which it printed while unpickling its arguments or importing the main module"
    if cause == "peer-died" and party.frame_in("multiprocessing.pool", "wait", "next", "_handle_workers"):
        return "fix what killed it; `ProcessPoolExecutor`, unlike `Pool`, fails the pending work when that happens"
    if cause == "child-never-stops" and any(
        each.frame_in("multiprocessing.process", "_bootstrap")
        and each.frame_in("multiprocessing.util", "_exit_function")
        for each in upstream
    ):
        return (
            "stop these children in a `finally` block of the process that started them: "
            "a multiprocessing child joins its own children before its `atexit` handlers could run"
        )
    if cause == "lock-cycle" and any(each.frame_in("importlib._bootstrap", "acquire") for each in explanation.beyond):
        return "do not wait for a thread while a module is being imported; move that work into a function"
    if cause == "lock-cycle" and len(explanation.fault.parties) == 1 and not explanation.fault.tasks:
        if explanation.visit.wait.kind == "result":
            return "do not block on a result in the thread that has to produce it; use a callback or `await`"
        return "do not take the lock again on this path; a signal handler or `__del__` should only set a flag"
    if explanation.fault.tasks and party.frame_in("asyncio.runners", "_cancel_all_tasks"):
        return "let `CancelledError` through: catch `Exception` and not `BaseException`, or raise it again"
    return ""
