"""Waits for locks and semaphores."""

from __future__ import annotations

from dataclasses import replace

from unhang.diagnose import absent, names
from unhang.diagnose.job import Job, Party
from unhang.diagnose.wait import Anyone, AnyThread, Fault, Wait
from unhang.diagnose.waits import conditions
from unhang.diagnose.waits.threads import is_timed
from unhang.model.snapshot import Frame, Hold, Subject

# These block on a lock of their own that stands for something else.
_LOCKS_AS_SIGNALS = {
    ("threading", "wait"),
    ("threading", "_wait_for_tstate_lock"),
    ("threading", "_shutdown"),
    ("importlib._bootstrap", "acquire"),
}


def plain_lock(job: Job, party: Party) -> Wait | None:
    subject = party.thread.subject
    if subject is None or subject.kind == "queue":
        return None
    # An RLock there is the condition's own, which a woken thread must take back.
    if subject.kind != "rlock" and (party.frames[0].module, party.frames[0].name) in _LOCKS_AS_SIGNALS:
        return None
    if subject.kind == "semaphore":
        return (
            None
            if len(party.primitive) > 1 or party.frame_in("multiprocessing.queues", "put")
            else _slot(job, party, subject.key)
        )
    if party.frame_in("multiprocessing.queues", "get") and job.was_ever_held(party.pid, subject.key):
        return None  # readers of a queue take turns at its pipe
    return _lock(job, party, subject)


def _lock(job: Job, party: Party, subject: Subject) -> Wait:
    in_own_code = party.frames[0].origin != "stdlib" and subject.expression
    what = f"the lock `{subject.expression}`" if in_own_code else f"a lock in {_library_of(party)}"
    wait = replace(conditions.open_wait(job, party, "lock", f"waits for {what}", [subject.key]), related=())
    holders = job.holders_of(party.pid, subject.key)
    holders = [holder for holder in holders if holder[1].sure] or holders
    if not holders:
        related = conditions.related(job, party, [subject.key])
        return replace(wait, related=related, fault=_holder_gone(job, party, subject))
    parties = [holder for holder, _ in holders]
    owner = "it holds itself" if parties == [party] else f"{names.several(job, parties)} holds"
    wait = replace(wait, text=f"{wait.text}, which {owner}", firm=parties, evidence=_takings(job, holders))
    if subject.sure and len(holders) == 1 and holders[0][1].sure and not _is_signal(party, subject):
        rescuers = [each for each in job.threads_of(party.pid) if party.is_main and _may_interrupt(each)]
        return replace(wait, needs=[[*parties, *rescuers]], around=())
    return wait


def _is_signal(party: Party, subject: Subject) -> bool:
    """A second, bare `acquire()` of a plain lock is an old way to wait until another thread releases it."""
    own = any(hold.key == subject.key for hold in party.thread.holds)
    reentered = len({frame.function for frame in party.own_frames}) < len(party.own_frames)
    return own and subject.kind == "lock" and ".acquire(" in party.frames[0].source and not reentered


def _may_interrupt(other: Party) -> bool:
    run = other.frame_in("threading", "run")
    return not other.is_main and (other.touches("signal") or bool(run and "timer" in run.facts))


def _library_of(party: Party) -> str:
    frame = party.primitive[-1] if party.own_frames and party.primitive else party.frames[0]
    return f"`{frame.module}`" if frame.module else "its code"


def _takings(job: Job, holders: list[tuple[Party, Hold]]) -> list[str]:
    verbs = {True: "took", False: "seems to have taken"}
    return [
        f"{names.party_name(job, holder)} {verbs[hold.sure]} the lock at {names.at(hold.where)}"
        for holder, hold in holders[:3]
        if hold.where
    ]


def _holder_gone(job: Job, party: Party, subject: Subject) -> Fault | None:
    shared = subject.key.startswith("shm:") or bool(party.frame_in("multiprocessing.managers", "serve_client"))
    candidates = job.mappers_of(subject.key) if subject.key.startswith("shm:") else [party.process]
    unread = any(t.python and t.frames and t.reaches is None for process in candidates for t in process.threads)
    if unread or job.was_ever_held(party.pid, subject.key):
        return None
    workers = absent.dead_workers(job, party) if shared else []
    threads = absent.dead_threads(job, party, () if shared else (subject.key,))
    if party.process.forked and not shared and not any(death.exception and death.tid for death in threads):
        return absent.lost_in_fork(job, party, "the thread that holds it")
    if shared or threads or subject.owner_gone:
        return absent.died(
            job, "lock-holder-died", "which no living thread holds; {} never released it", workers or threads
        )
    if any(not each.activity.still for each in conditions.related(job, party, [subject.key])):
        return None  # it may be a signal that one of them will give
    return Fault("lock-cycle", "which was taken earlier and never released", [party])


def import_lock(job: Job, party: Party, frame: Frame) -> Wait:
    wait = conditions.open_wait(job, party, "lock", "waits for a module's import lock", [])
    if owner := job.parties.get(frame.facts.get("owner", 0)):
        text = f"waits for a module that {names.party_name(job, owner)} is still importing"
        return replace(wait, text=text, needs=[[owner]], firm=[owner], around=())
    lost = party.process.forked and "owner" in frame.facts
    return replace(wait, fault=absent.lost_in_fork(job, party, "the importing thread") if lost else None)


def semaphore(job: Job, party: Party, frame: Frame) -> Wait:
    return _slot(job, party, *conditions.object_keys(frame))


def _slot(job: Job, party: Party, key: str = "") -> Wait:
    holders = [holder for holder, _ in job.holders_of(party.pid, key)]
    wait = conditions.open_wait(job, party, "slot", "waits for a semaphore", [key])
    return replace(wait, text=f"{wait.text} held by {names.several(job, holders)}", firm=holders) if holders else wait


def file_lock(job: Job, party: Party) -> Wait:
    file = party.descriptor(party.call.reads[0]) if party.call and party.call.reads else None
    text = f"waits for a lock on {file.path if file else 'a file'}"
    ends = [(process, end) for process, end in job.ends_of(file.key if file else "") if end.locked]
    holders = [
        holder
        for process, end in ends
        for holder in job.reachers_of(process.pid, f"fd:{end.fd}") or job.mains([process])
    ]
    outsiders = [process for process, _ in ends if not process.member]
    if outsiders or not holders:
        who = names.process_name(job, outsiders[0]) if outsiders else "a process that we cannot see"
        fault = Fault("external-wait", f"which {who} holds", () if outsiders else [party], outsiders)
        return Wait("file-lock", text, outside="outsider", fault=fault)
    pids = list(dict.fromkeys(holder.pid for holder in holders))
    return Wait(
        "file-lock",
        f"{text}, which {'it holds itself' if holders == [party] else names.several(job, holders) + ' holds'}",
        [[*map(AnyThread, pids), Anyone()]],
        timed=is_timed(party),
        firm=list(dict.fromkeys(holders)),
        around=pids,
    )
