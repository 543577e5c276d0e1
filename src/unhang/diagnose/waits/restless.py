"""Threads that are in no plain wait: they run, poll, sleep, are stopped, or want the interpreter lock."""

from __future__ import annotations

from dataclasses import replace

from unhang.diagnose import absent, libraries, names
from unhang.diagnose.job import Job, Party
from unhang.diagnose.wait import Fault, Wait
from unhang.diagnose.waits import children, threads
from unhang.model.snapshot import Process


def cannot_wait(job: Job, party: Party) -> Wait | None:
    process, activity = party.process, party.activity
    if party.thread.state in "Tt" or process.frozen:
        how = (
            "frozen with its cgroup"
            if process.frozen
            else "held by a debugger"
            if party.thread.state == "t"
            else "stopped"
        )
        fault = Fault("process-stopped", "and only a signal from someone else can continue it", job.mains([process]))
        return Wait("stopped", f"is {how}", doubt="someone could continue it", fault=fault)
    if party.thread.state == "D" and not activity.busy:
        return Wait(
            "native", "waits in the kernel (state D), most likely for a disk or a network filesystem", outside="disk"
        )
    if (holder := gil_keeper(job, party.pid)) and holder is not party and _wants_the_gil(party, holder):
        text = f"waits for the interpreter lock, which {names.party_name(job, holder)} holds"
        return Wait("gil", text, [[holder]], firm=[holder])
    if activity.busy_waits:
        return None
    if libraries.find(libraries.RESTLESS_HELPERS, party.frames) and not activity.still:
        return None
    if (
        (activity.busy and (party.call is None or not party.call.timed or activity.spins))
        or _starves(party)
        or party.thread.state == "R"
    ):
        text = f"spins, using {activity.cpu_share:.0%} of a core" if activity.spins else "is running"
        polled = polling(job, party, Wait("running", text, doubt="it is running")) if activity.spins else None
        return replace(polled, kind="running", text=text) if polled else Wait("running", text, doubt="it is running")
    return None


def _starves(party: Party) -> bool:
    calls = [thread.call for thread in party.history if thread.call]
    return bool(calls) and all(call.for_gil for call in calls) and not party.activity.busy


def _wants_the_gil(party: Party, keeper: Party) -> bool:
    """The wait wakes every 5 ms, so on a loaded machine it is often caught awake, or between two calls."""
    if _starves(party):
        return True
    calls = [each.call for each in party.history if each.call and not each.call.inferred]
    wakes_in_vain = not calls and party.thread.python and party.activity.wakes > 0
    # A keeper that has not run cannot have let go.
    return keeper.activity.still and not party.activity.busy and (wakes_in_vain or any(c.for_gil for c in calls))


def gil_keeper(job: Job, pid: int) -> Party | None:
    """The thread that held the interpreter lock at one line throughout."""
    return job.once(("gil", pid), lambda: next(filter(_keeps_holding, job.threads_of(pid)), None))


def _keeps_holding(party: Party) -> bool:
    if len(party.history) < 2 or not all(each.holds_gil for each in party.history):
        return False
    return len({(each.frames[0].file, each.frames[0].line) if each.frames else None for each in party.history}) == 1


def keeps_the_gil(job: Job, party: Party) -> Fault | None:
    if (
        not party.thread.holds_gil
        or party.thread.state in "Tt"
        or party.activity.works
        or gil_keeper(job, party.pid) is not party
    ):
        return None
    starved = [each for each in job.threads_of(party.pid) if each is not party and _wants_the_gil(each, party)]
    if not starved:
        return None
    evidence = [f"{names.count(len(starved), 'thread')} waited for the interpreter lock throughout"]
    evidence += [f"in native code at {frame.function} ({frame.file})" for frame in party.thread.native_frames[:3]]
    return Fault("gil-held", "and keeps the interpreter lock from all other threads", [party], evidence=evidence)


def sleep(job: Job, party: Party) -> Wait:
    pid = party.pid
    near = job.once(("near", pid), lambda: [pid, *(main.pid for main in children.workers_of(job, pid))])
    wait = Wait("sleep", "sleeps", timed=True, around=near)
    if party.process.python is None:
        return children.or_launcher(job, party, wait)
    return polling(job, party, replace(wait, text="polls")) if party.repeats else wait


def polling(job: Job, party: Party, wait: Wait) -> Wait:
    """Polling is waiting: what the loop asks about is its edge."""
    polled = party.thread.polls
    loop = next((frame for frame in party.own_frames if frame.touches and frame.loop), None)
    asks = set(loop.touches if loop else ())
    pids = [
        pid for key in polled if key.startswith("pid:") and (pid := int(key[4:])) in job.processes and pid != party.pid
    ]
    if pids and asks & {"pid", "alive"} and "parent" not in asks:
        if zombies := [
            death for death in job.deaths_in(party.pid) if death.pid in pids and job.processes[death.pid].state == "Z"
        ]:
            fault = absent.died(
                job, "peer-died", "but {} is a zombie, which looks alive until it is waited for", zombies
            )
            return replace(wait, text="polls for a process to end", fault=fault)
        if mains := job.mains(_branch(job, party, pid) for pid in pids):
            return _polls_for(children.for_processes(job, party, list(dict.fromkeys(mains))), wait)
    asks_for_children = ("pid" in asks and "parent" not in asks) or libraries.find(libraries.LAUNCHERS, party.frames)
    if asks_for_children and (mains := children.workers_of(job, party.pid)):
        return _polls_for(children.for_processes(job, party, mains), wait)
    siblings = job.threads_of(party.pid) if "alive" in asks and polled else ()
    if joined := [each for each in siblings if f"tid:{each.tid}" in polled and each is not party]:
        return _polls_for(threads.for_threads(job, party, joined), wait)
    keys = [key for key in polled if key.startswith(("object:", "shm:", "managed:"))]
    return replace(
        wait,
        kind="sleep",
        text="polls" if wait.kind != "event" else "polls an event",
        keys=[*wait.keys, *keys],
        related=job.others_reaching(party, [*wait.keys, *keys]),
    )


def _branch(job: Job, party: Party, pid: int) -> Process:
    """A grandchild ends when its own parent says so, so the wait is for the child above it."""
    line = [job.processes[pid], *job.ancestors_of(pid)]
    workers = {main.pid for main in children.workers_of(job, party.pid)}
    return next((process for process in line if process.pid in workers), line[0])


def _polls_for(awaited: Wait, poll: Wait) -> Wait:
    return replace(awaited, text=awaited.text.replace("waits", "polls", 1), timed=True, related=poll.related)


def pause(job: Job, party: Party) -> Wait:
    return Wait("native", "waits for a signal", outside="signal", timed=threads.is_timed(party), around=job.pids)


def unknown(job: Job, party: Party) -> Wait:
    if party.call and party.call.name:
        return Wait("native", f"waits in `{party.call.name}`", outside="outsider", around=[party.pid])
    return Wait("unknown", "is in a wait that could not be seen", doubt="its wait could not be seen", around=job.pids)
