"""Waits that nobody in particular owes: events, conditions, barriers and queues."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from unhang.diagnose import absent, libraries, names
from unhang.diagnose.crowd import Crowd, Others
from unhang.diagnose.job import Job, Party
from unhang.diagnose.stage import stage_of
from unhang.diagnose.wait import Anyone, AnyProcess, Fault, Kind, Outside, Wait
from unhang.diagnose.waits import channels, children, restless, threads
from unhang.diagnose.waits.threads import is_timed
from unhang.model.snapshot import Descriptor, Frame, Process, object_key

_USES_A_STREAM = re.compile(r"\bprint\(|\.(close|flush|write|read\w*)\(")


def object_keys(frame: Frame) -> list[str]:
    return [object_key(frame.facts["object"])] if "object" in frame.facts else []


def related(job: Job, party: Party, keys: Sequence[str]) -> list[Party]:
    return list(job.others_reaching(party, keys))


def _sharers(processes: Iterable[Process]) -> tuple[AnyProcess, Outside]:
    members = {process.pid: process.member for process in processes}
    return AnyProcess(list(members)), "" if all(members.values()) else "outsider"


def open_wait(job: Job, party: Party, kind: Kind, text: str, keys: Sequence[str]) -> Wait:
    """Any thread that shares the memory could end such a wait; those whose code gets at the object are likeliest."""
    shared = party.call.shared if party.call else ""
    if (
        party.call
        and party.call.inferred
        and any(frame.module.startswith("multiprocessing") for frame in party.primitive)
    ):
        wakers, outside = job.once("members", lambda: _sharers(p for p in job.processes.values() if p.member))
    else:
        question = ("sharers", shared or party.pid)
        wakers, outside = job.once(question, lambda: _sharers(job.mappers_of(shared) if shared else [party.process]))
    keys = [shared] if shared else keys
    others = job.others_reaching(party, keys)
    known_sharers = (
        not shared or any(frame.module.startswith("multiprocessing") for frame in party.frames) or party.thread.subject
    )
    lost = not shared and not others and kind != "native" and absent.served_by_parent(job, party)
    return Wait(
        kind,
        text,
        [[wakers]],
        doubt="" if known_sharers and job.all_descriptors_seen else "another program could share that memory",
        timed=is_timed(party),
        outside=outside,
        related=others,
        around=wakers.pids,
        keys=keys,
        shared=bool(shared) or any(pid != party.pid for pid in others.crowd.pids),
        fault=absent.lost_in_fork(job, party, "the thread that serves it")
        if lost and not _is_idle_helper(party)
        else None,
    )


def _is_idle_helper(party: Party) -> bool:
    return not party.own_frames or is_timed(party)


def event(job: Job, party: Party, frame: Frame) -> Wait | None:
    run = party.frame_in("threading", "run")
    if run and "timer" in run.facts and not party.own_frames:
        return Wait("sleep", "waits for its timer", timed=True)
    if party.frame_in("threading", "_wait"):
        return _barrier(job, party, frame)
    noun = "an event" if len([each for each in party.primitive if each.name == "wait"]) > 1 else "a condition"
    wait = open_wait(job, party, "event", f"waits for {noun}", object_keys(frame))
    if wait.timed and party.repeats:
        return restless.polling(job, party, wait)
    if party.is_main and noun == "an event" and stage_of(job, party.pid) == "running":
        # A service often parks its main thread like this while other threads or processes do the work.
        return replace(wait, needs=[[*wait.needs[0], Anyone(at_all=True)]])
    return _or_pool(party, wait)


def _barrier(job: Job, party: Party, frame: Frame) -> Wait:
    wait = open_wait(job, party, "completion", "waits at a barrier for the other parties", object_keys(frame))
    barriers: dict[object, list[Party]] = {}
    for each in (party, *wait.related):
        if inner := each.frame_in("threading", "_wait"):
            barriers.setdefault((each.call and each.call.shared) or inner.facts.get("object"), []).append(each)
    if len(barriers) < 2:
        return wait
    odd = min(barriers.values(), key=len)
    problem = "but they wait at another barrier" if party in odd else f"but {names.several(job, odd)} waits at another"
    return replace(wait, fault=Fault("collective-mismatch", problem, odd))


def _or_pool(party: Party, wait: Wait) -> Wait:
    pool = libraries.find(libraries.POOLS, party.frames)
    return (
        replace(wait, kind="slot", text=f"waits for a free place in {pool.module.partition('.')[0]}'s pool")
        if pool
        else wait
    )


def queue_get(job: Job, party: Party, frame: Frame) -> Wait:
    return _or_pool(party, open_wait(job, party, "input", "waits for an item from a queue", object_keys(frame)))


def queue_put(job: Job, party: Party, frame: Frame) -> Wait:
    wait = open_wait(job, party, "room", "waits for room in a full queue", object_keys(frame))
    return replace(wait, evidence=[f"the queue holds {frame.facts['level']} items"] if "level" in frame.facts else [])


def queue_join(job: Job, party: Party, frame: Frame) -> Wait:
    wait = open_wait(job, party, "completion", "waits until each item of a queue is marked done", object_keys(frame))
    if "unfinished" not in frame.facts:
        return wait
    queued, unfinished = frame.facts.get("level", 0), frame.facts["unfinished"]
    return replace(wait, evidence=[f"{unfinished} not marked done, of which {queued} still in the queue"])


def shared_get(job: Job, party: Party, frame: Frame) -> Wait | None:
    """All users of a multiprocessing queue hold both ends of its pipe, so end-of-file never comes into it."""
    fd = frame.facts.get("fd", party.call.reads[0] if party.call and party.call.reads else None)
    pipe = party.descriptor(fd)
    if pipe is None:
        return open_wait(job, party, "input", "waits for an item from a queue", [])
    wakers, outside, users = job.once(("writers", pipe.key), lambda: _writers(job, pipe))
    return Wait(
        "input",
        "waits for an item from a multiprocessing queue",
        [[wakers]],
        doubt="" if job.all_descriptors_seen else channels.UNSEEN_ENDS,
        timed=is_timed(party),
        outside=outside,
        related=Others(users, party),
        around=wakers.pids,
        keys=[pipe.key],
        shared=True,
    )


def _writers(job: Job, pipe: Descriptor) -> tuple[AnyProcess, Outside, Crowd]:
    ends = channels.far_ends(job, pipe, reading=True)
    users = Crowd(user for process, end in ends for user in channels.python_users(job, process, end))
    return (*_sharers(process for process, _ in ends), users)


def shared_put(job: Job, party: Party, frame: Frame) -> Wait | None:
    if party.call and party.call.kind == "futex":
        return open_wait(job, party, "room", "waits for room in a full multiprocessing queue", [])
    return None


def acknowledgement(job: Job, party: Party, frame: Frame) -> Wait:
    """`notify` waits for each sleeper to say that it woke, which a killed one never does."""
    wait = open_wait(job, party, "completion", "waits for a sleeper to acknowledge its wake-up", [])
    fault = absent.died(job, "peer-died", "but {} died in its sleep", absent.dead_workers(job, party), "that process")
    if party.frame_in("multiprocessing.synchronize", "wait"):
        fault = Fault("lock-cycle", "but it is that sleeper itself, interrupted by a signal handler", [party])
    stopped = any(process.state == "T" for process in job.mappers_of(wait.keys[0])) if wait.keys else False
    return replace(wait, fault=None if stopped or not party.activity.still else fault)


def prefetched(job: Job, party: Party, frame: Frame) -> Wait | None:
    """Only a prefetcher's own thread fills its queue."""
    subject = party.thread.subject
    if subject is None or subject.kind != "queue":
        return None
    wait = open_wait(job, party, "input", "waits for a prefetched item", [subject.key])
    readers = [each for each in wait.related if each.frame_in(frame.module, "read_ahead")]
    return replace(wait, firm=readers) if len(readers) == 1 else wait


def bare_futex(job: Job, party: Party) -> Wait:
    subject, call = party.thread.subject, party.call
    if call and (joined := job.parties.get(call.target or 0)):
        return threads.for_threads(job, party, [joined])
    line = party.frames[0].source if party.frames else ""
    if (subject and subject.kind == "queue") or (party.thread.reaches is None and ".get" in line):
        return open_wait(job, party, "input", "waits for an item from a queue", [subject.key] if subject else [])
    if party.thread.python and (line.startswith("with ") or ".acquire(" in line) and not party.process.forked:
        return open_wait(job, party, "lock", "waits for a lock whose holder could not be seen", [])
    return children.or_launcher(
        job, party, native(job, party, open_wait(job, party, "native", "waits in native code", []))
    )


def native(job: Job, party: Party, wait: Wait) -> Wait:
    """A Python thread that waits inside a native library is likely waiting for that library's own threads."""
    if not party.thread.python or wait.shared:
        return wait
    helpers = job.once(
        ("native", party.pid), lambda: [each for each in job.threads_of(party.pid) if not each.thread.python]
    )
    if party.process.forked and not wait.timed and all(each.activity.still for each in helpers):
        return replace(wait, fault=absent.lost_in_fork(job, party, "the thread or native pool that it needs"))
    if users := _stream_users(job, party):
        text = f"seems to wait for a stream's lock, which {names.several(job, users)} holds"
        return replace(wait, kind="lock", text=text, firm=users)
    return replace(wait, related=helpers)


def _stream_users(job: Job, party: Party) -> list[Party]:
    """A buffered stream keeps its lock while it blocks in a read or write, and any other use of it then waits."""
    line = party.frames[0].source if party.frames else ""
    if not _USES_A_STREAM.search(line):
        return []
    fds = {"fd:1", "fd:2", *(party.thread.reaches or ())}
    blocked = (
        (each, each.call) for each in job.threads_of(party.pid) if each.call and each.call.name in ("read", "write")
    )
    return [each for each, call in blocked if any(f"fd:{fd}" in fds for fd in (*call.reads, *call.writes))]
