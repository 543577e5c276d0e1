"""One small recognizer for each primitive. Each answers: what is awaited, and who could end the wait?"""

from __future__ import annotations

import signal
from collections.abc import Callable
from dataclasses import replace

from unhang.diagnose import absent
from unhang.diagnose.job import Job, Party
from unhang.diagnose.stage import stage_of
from unhang.diagnose.wait import Wait
from unhang.diagnose.waits import channels, children, conditions, locks, loops, pools, ranks, restless, threads
from unhang.model.snapshot import Frame

Recognizer = Callable[[Job, Party, Frame], Wait | None]

TIMER_SIGNALS = frozenset({signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF})

# By the standard library frame above the wait. The outermost that knows an answer gives it.
_BY_FRAME: dict[tuple[str, str], Recognizer] = {
    ("threading", "_shutdown"): threads.shutdown,
    ("threading", "join"): threads.join,
    ("threading", "wait"): conditions.event,
    ("threading", "acquire"): locks.semaphore,
    ("queue", "get"): conditions.queue_get,
    ("unhang.lifecycle.prefetching", "__next__"): conditions.prefetched,
    ("queue", "put"): conditions.queue_put,
    ("queue", "join"): conditions.queue_join,
    ("importlib._bootstrap", "acquire"): locks.import_lock,
    ("subprocess", "_wait"): children.named_child,
    ("concurrent.futures._base", "result"): pools.future,
    ("concurrent.futures._base", "exception"): pools.future,
    ("concurrent.futures._base", "wait"): pools.future,
    ("concurrent.futures._base", "as_completed"): pools.future,
    ("concurrent.futures.process", "wait_result_broken_or_wakeup"): pools.executor_manager,
    ("multiprocessing.util", "_exit_function"): children.joined_at_exit,
    ("multiprocessing.popen_fork", "wait"): children.named_child,
    ("multiprocessing.queues", "get"): conditions.shared_get,
    ("multiprocessing.queues", "put"): conditions.shared_put,
    ("multiprocessing.queues", "join"): conditions.queue_join,
    ("multiprocessing.synchronize", "wait"): conditions.event,
    ("multiprocessing.synchronize", "notify"): conditions.acknowledgement,
    ("multiprocessing.pool", "wait"): pools.pool_result,
    ("multiprocessing.pool", "next"): pools.pool_result,
    ("multiprocessing.pool", "_handle_workers"): pools.pool_keeper,
    ("asyncio.base_events", "_run_once"): loops.event_loop,
}


def recognize(job: Job, party: Party) -> Wait:
    wait = restless.cannot_wait(job, party) or ranks.collective(job, party) or _blocked(job, party)
    if party.is_main and stage_of(job, party.pid) == "teardown" and _needs_another_thread(party, wait):
        # A timeout still ends it, but nobody else can.
        text = "waits for a daemon thread to end" if wait.kind == "join" else wait.text
        wait = Wait(wait.kind, text, [()], timed=wait.timed, fault=absent.frozen(job, party, wait))
    elif party.is_main and wait.kind != "running":
        wait = replace(wait, later=threads.yet_to_join(job, party))
    fault, doubt = restless.keeps_the_gil(job, party) or wait.fault, _doubt(job, party, wait)
    return wait if fault is wait.fault and doubt == wait.doubt else replace(wait, fault=fault, doubt=doubt)


def _blocked(job: Job, party: Party) -> Wait:
    if wait := locks.plain_lock(job, party):
        return wait
    for frame in reversed(party.primitive):
        recognizer = _BY_FRAME.get((frame.module, frame.name))
        if recognizer and (wait := recognizer(job, party, frame)):
            return wait
    return by_call(job, party)


def by_call(job: Job, party: Party) -> Wait:
    match party.call.kind if party.call else None:
        case "futex":
            return conditions.bare_futex(job, party)
        case "read" | "write" | "poll" | "accept" | "connect":
            return children.or_launcher(job, party, channels.on_descriptors(job, party))
        case "child":
            return children.by_call(job, party)
        case "file-lock":
            return locks.file_lock(job, party)
        case "open":
            return channels.opening(job, party)
        case "sleep":
            return restless.sleep(job, party)
        case "signal":
            return children.or_launcher(job, party, restless.pause(job, party))
    return children.or_launcher(job, party, restless.unknown(job, party))


def _needs_another_thread(party: Party, wait: Wait) -> bool:
    in_python = bool(party.call and party.call.kind == "futex" and not party.call.shared and party.call.target is None)
    known = (
        wait.kind != "native"
        or len(party.process.threads) == 1
        or bool(party.frames and party.call and party.call.timed)
    )
    return in_python and known and (not wait.timed or wait.kind in ("join", "native") or party.repeats)


def _doubt(job: Job, party: Party, wait: Wait) -> str:
    """Say why this wait might end although nobody that it needs is live."""
    call = party.call
    if wait.timed:
        return "a timer will end the wait"
    if wait.doubt:
        return wait.doubt
    if wait.outside:
        return "something outside the job could end the wait"
    if call is None or call.inferred:
        return "the system call could not be seen"
    if wait.kind != "gil" and (not party.activity.still or len(party.history) < 2):
        return "it ran while we watched"
    if party.process.has_timers or (party.is_main and TIMER_SIGNALS.intersection(party.process.caught_signals)):
        return "a timer's signal could interrupt the wait"
    if job.may_die_of_an_alarm(party.process):
        return "the code sets an alarm, which could end the process"
    if party.is_main and wait.kind == "event" and party.catches("KeyboardInterrupt"):
        return "it is ready for Ctrl-C"
    return ""
