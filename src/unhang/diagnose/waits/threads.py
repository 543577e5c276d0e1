"""Waits for threads to end."""

from __future__ import annotations

from unhang.diagnose import absent, names
from unhang.diagnose.job import Job, Party
from unhang.diagnose.stage import stage_of
from unhang.diagnose.wait import AnyThread, Wait
from unhang.model.snapshot import Frame


def is_timed(party: Party) -> bool:
    return bool(party.call and party.call.timed)


def non_daemons(job: Job, main: Party) -> list[Party]:
    """Without a Thread object to read, any that `threading` started may be one."""
    return [
        each
        for each in job.threads_of(main.pid)
        if each is not main
        and (each.thread.daemon is False or (each.thread.daemon is None and each.frame_in("threading", "_bootstrap")))
    ]


def for_threads(job: Job, party: Party, awaited: list[Party]) -> Wait:
    text = f"waits for {names.several(job, awaited)} to end"
    return Wait("join", text, [[each] for each in awaited], timed=is_timed(party), firm=awaited)


def shutdown(job: Job, party: Party, frame: Frame) -> Wait | None:
    if party.frames[0] is not frame:
        return None  # it is running a callback, such as the one that stops executors
    awaited = non_daemons(job, party)
    if awaited and all(each.thread.daemon is False for each in awaited):
        return for_threads(job, party, awaited)
    return Wait(
        "join", "waits for its non-daemon threads to end", [[AnyThread(party.pid)]], firm=awaited, doubt=_UNSEEN
    )


def join(job: Job, party: Party, frame: Frame) -> Wait:
    tid = frame.facts.get("tid")
    siblings = job.threads_of(party.pid)
    by_id = job.once(
        ("tids", party.pid), lambda: {n: each for each in siblings for n in (each.thread.inner_tid, each.tid)}
    )
    if tid and tid in by_id:
        return for_threads(job, party, [by_id[tid]])
    fault = absent.lost_in_fork(job, party, "that thread") if tid and party.process.forked else None
    return Wait(
        "join",
        "waits for a thread to end",
        doubt=_UNSEEN,
        timed=is_timed(party),
        firm=() if tid else [each for each in siblings if each is not party and each.thread.python],
        fault=fault,
    )


def yet_to_join(job: Job, main: Party) -> list[Party]:
    stage, python = stage_of(job, main.pid), main.process.python
    if stage in ("running", "teardown") or python is None:
        return []
    children = job.mains(job.processes[pid] for pid in python.joins_at_exit if pid in job.processes)
    # A multiprocessing child joins its threads last.
    threads_to_come = stage == "threads" or not python.shutting_down
    return [*(non_daemons(job, main) if threads_to_come else ()), *children]


_UNSEEN = "which thread it waits for could not be seen"
