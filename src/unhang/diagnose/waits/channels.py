"""Waits on pipes, sockets, terminals and other descriptors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from unhang.diagnose import absent, names
from unhang.diagnose.job import Job, Party
from unhang.diagnose.wait import Anyone, AnyThread, Fault, Outside, Wait
from unhang.diagnose.waits import children
from unhang.diagnose.waits.threads import is_timed
from unhang.model.snapshot import Descriptor, Process

End = tuple[Process, Descriptor]

UNSEEN_ENDS = "a process whose descriptors we may not read could hold the other end"
_BY_WEIGHT: tuple[Outside, ...] = ("", "signal", "outsider", "terminal", "disk", "network", "listener")
_STREAMS = {0: "standard input", 1: "standard output", 2: "standard error"}


def far_ends(job: Job, near: Descriptor, reading: bool) -> list[End]:
    if near.kind == "socket":
        return job.ends_of(job.latest.sockets[near.key].peer) if near.key in job.latest.sockets else []
    ends = job.ends_of(near.key)
    if near.kind == "terminal":
        return [(process, end) for process, end in ends if _is_master(end) != _is_master(near)]
    return [(process, end) for process, end in ends if (end.writable if reading else end.readable)]


def _is_master(terminal: Descriptor) -> bool:
    return terminal.path.endswith("ptmx")


def python_users(job: Job, process: Process, end: Descriptor) -> list[Party]:
    """The threads that are blocked on a descriptor, or else those whose code can get at it."""
    return job.once(("users", process.pid, end.fd), lambda: _python_users(job, process, end))


def _python_users(job: Job, process: Process, end: Descriptor) -> list[Party]:
    threads = job.threads_of(process.pid)
    blocked = [each for each in threads if each.call and end.fd in (*each.call.reads, *each.call.writes)]
    serving = [
        each
        for each in threads
        if (frame := each.frame_in("multiprocessing.managers", "serve_client")) and frame.facts.get("fd") == end.fd
    ]
    return serving or blocked or job.reachers_of(process.pid, f"fd:{end.fd}")


def _users(job: Job, party: Party, process: Process, end: Descriptor) -> list[Party]:
    """Those who are meant to use this end, and did not merely inherit it."""
    if users := python_users(job, process, end):
        return users
    unread = process.python is None or all(thread.reaches is None for thread in process.threads)
    made_it = any(each is process for each in job.ancestors_of(party.pid))
    meant = made_it or (not job.is_orphan(process) and (end.fd in _STREAMS or unread))
    return job.mains([process]) if meant else []


def on_descriptors(job: Job, party: Party, skipped: int | None = None) -> Wait:
    call = party.call
    members = [(fd, True) for fd in call.reads] + [(fd, False) for fd in call.writes] if call else []
    known = [(near, reading) for fd, reading in members if fd != skipped and (near := party.descriptor(fd))]
    waits = [_on_one(job, party, near, reading) for near, reading in known]
    if not waits:
        doubt = "" if members and skipped is not None else "its descriptors could not be seen"
        return Wait("read", "waits for input", [[AnyThread(party.pid)]], doubt, is_timed(party), around=[party.pid])
    return waits[0] if len(waits) == 1 else _any_of(waits)


def _unique(parties: Iterable[Party]) -> list[Party]:
    return list(dict.fromkeys(parties))


def _any_of(waits: Sequence[Wait]) -> Wait:
    chief = max(
        waits, key=lambda w: (w.fault is not None, w.kind == "write", _BY_WEIGHT.index(w.outside), bool(w.firm))
    )
    return replace(
        chief,
        text=f"{chief.text}, or on {names.count(len(waits) - 1, 'other descriptor')}",
        needs=[[node for wait in waits for group in wait.needs for node in group]],
        doubt=next((wait.doubt for wait in waits if wait.doubt), ""),
        timed=any(wait.timed for wait in waits),
        outside=max((wait.outside for wait in waits), key=_BY_WEIGHT.index),
        firm=_unique(party for wait in waits for party in wait.firm),
        related=_unique(party for wait in waits for party in wait.related),
        around=list({pid for wait in waits for pid in wait.around}),
        keys=[key for wait in waits for key in wait.keys],
    )


def _on_one(job: Job, party: Party, near: Descriptor, reading: bool) -> Wait:
    text = f"waits to {'read from' if reading else 'write to'} {_describe(job, near)}"
    wait = Wait("read" if reading else "write", text, timed=is_timed(party), keys=[near.key], shared=True)
    socket = job.latest.sockets.get(near.key)
    if near.kind == "timerfd":
        return replace(wait, text="waits for a timer", timed=True)
    if near.kind == "pidfd" and (main := job.main_of(near.pid)):
        return children.for_processes(job, party, [main])
    if near.kind == "eventfd":
        pids = [party.pid, *(process.pid for process, _ in job.ends_of(near.key))]
        return replace(
            wait,
            kind="native",
            text="waits in native code",
            needs=[list(map(AnyThread, pids))],
            around=pids,
            shared=False,
        )
    if socket and socket.listening:
        wait = replace(wait, text=f"listens on {socket.local or 'a socket'}", doubt="a client could connect")
        return replace(wait, outside="listener" if socket.family == "tcp" else "")
    if near.kind not in ("pipe", "socket", "terminal", "file"):
        return replace(wait, outside="outsider")
    return _between(job, party, near, replace(wait, outside=_outside(job, party, near, reading)))


def _describe(job: Job, near: Descriptor) -> str:
    socket = job.latest.sockets.get(near.key)
    if near.fd in _STREAMS:
        return f"its {_STREAMS[near.fd]}" + (f" (a {near.kind})" if near.kind in ("pipe", "terminal", "socket") else "")
    if socket and socket.remote:
        return f"{socket.remote}" if socket.family == "tcp" else f"the socket {socket.remote}"
    return near.path if near.kind in ("file", "other") and near.path else f"a {near.kind}"


def _outside(job: Job, party: Party, near: Descriptor, reading: bool) -> Outside:
    ends = far_ends(job, near, reading)
    inside = bool(ends) and all(process.member for process, _ in ends)
    if near.kind == "terminal":
        return "" if inside and (_is_master(near) or not reading) else "terminal"
    if near.kind == "socket" and near.fd not in _STREAMS:
        socket = job.latest.sockets.get(near.key)
        detached = any(job.is_orphan(p) and p.session != party.process.session for p, _ in ends) and not job.is_orphan(
            party.process
        )
        return "network" if socket is None or socket.family == "tcp" or not inside or detached else ""
    return "" if inside and near.kind != "file" else "outsider"


def _between(job: Job, party: Party, near: Descriptor, wait: Wait) -> Wait:
    """Follow a channel to those at its other end."""
    reading = wait.kind == "read"
    ends = [(process, end) for process, end in far_ends(job, near, reading) if process.member]
    pids = list(dict.fromkeys(process.pid for process, _ in ends))
    users = _unique(user for process, end in ends for user in _users(job, party, process, end) if user is not party)
    wait = replace(
        wait,
        needs=[[*map(AnyThread, pids), *filter(None, map(job.main_of, set(pids) - {party.pid})), Anyone()]],
        around=pids,
        doubt=_doubt(job, party, near),
    )
    if outsider := next((p for p, _ in far_ends(job, near, reading) if not p.member), None):
        wait = replace(
            wait, evidence=[f"the other end belongs to {names.process_name(job, outsider)}, outside the job"]
        )
    if wait.outside:
        return replace(wait, related=users)
    others = [user for user in users if user.pid != party.pid]
    if users:
        return replace(wait, firm=others or (users if len(users) == 1 else ()), related=users)
    keepers = job.mains(job.processes[pid] for pid in pids if pid != party.pid)
    return replace(wait, related=keepers, fault=_unused(job, party, near, reading, keepers))


def _doubt(job: Job, party: Party, near: Descriptor) -> str:
    if not job.all_descriptors_seen:
        return UNSEEN_ENDS
    keepers = (process.python for process, _ in job.ends_of(near.key))
    if near.kind == "pipe" and any(python and "descriptor-path" in python.mentions for python in keepers):
        return "the code names a descriptor's path in /proc, by which another process could open the pipe"
    blocking = party.call is not None and party.call.kind != "poll"
    if near.kind == "socket" and blocking and not party.frame_in("multiprocessing.connection", "_recv", "_send"):
        return "the socket may have a timeout of its own"
    return ""


def _unused(job: Job, party: Party, near: Descriptor, reading: bool, keepers: list[Party]) -> Fault | None:
    """Nobody uses the other end, and yet it is open."""
    dead = absent.dead_workers(job, party)
    polls = party.call is not None and party.call.kind == "poll"
    if not keepers:
        if dead:
            return absent.died(
                job, "peer-died", "but {} is dead, and this process keeps the other end open itself", dead
            )
        if reading and not polls:
            return Fault("pipe-held-open", "but it keeps the other end open itself", [party], tentative=True)
        return None
    orphaned = all(job.is_orphan(each.process) for each in keepers)
    if not reading or (polls and not dead and not orphaned):
        return None  # a child's sentinel pipe looks the same
    evidence = [f"{names.party_name(job, each)} inherited the other end and does not use it" for each in keepers[:3]]
    return Fault(
        "pipe-held-open",
        f"which {names.several(job, keepers)} keeps open",
        keepers,
        evidence=evidence,
        tentative=not (dead or orphaned),
    )


def opening(job: Job, party: Party) -> Wait:
    path = party.call.path if party.call else ""
    return Wait(
        "native",
        f"waits for someone to open the other end of the named pipe {path}".rstrip(),
        outside="outsider",
        around=list(job.processes),
    )
