"""Where each rank of a node stands, by its own chain."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from unhang.diagnose import Diagnosis, diagnose, names
from unhang.diagnose.collectives import Collective, collective_of
from unhang.diagnose.job import Job, Party
from unhang.diagnose.stage import stage_of
from unhang.model.report import Finding, Phase
from unhang.model.snapshot import Location, Process, Snapshot, Socket

State = Literal["waiting", "working", "stuck", "unknown"]


@dataclasses.dataclass(frozen=True)
class Standing:
    """A rank, or the whole of a report that has no ranks."""

    rank: int | None
    host: str
    pid: int
    state: State
    phase: Phase
    at: Location | None
    summary: str = ""
    call: Collective | None = None  # if it is waiting
    spins: bool = False  # in that call
    finding: Finding | None = None  # if it is stuck
    awaits: Sequence[Socket] = ()  # the TCP connections in which its chain ends


def standings(snapshot: Snapshot) -> Iterator[Standing]:
    latest = snapshot.samples[-1].processes
    if not any(process.launch for process in latest):
        yield _standing(diagnose(snapshot), None, snapshot.host)
        return
    heads = {each.rank: each for each in reversed(latest) if each.rank is not None and each.state != "Z"}
    for rank, head in sorted(heads.items()):
        waiting = _plainly_waiting(Job(_of_one_rank(snapshot, head)), rank)
        yield waiting or _standing(diagnose(_of_one_rank(snapshot, head, neighbours=True)), rank, snapshot.host)


def _of_one_rank(snapshot: Snapshot, head: Process, neighbours: bool = False) -> Snapshot:
    """As if it had been a job of its own. Its `neighbours` are outsiders, who may yet hold its locks and pipes."""

    def seen(processes: Sequence[Process]) -> tuple[Process, ...]:
        others = (replace(each, member=False, threads=()) for each in processes if each.rank != head.rank)
        return (*(each for each in processes if each.rank == head.rank), *(others if neighbours else ()))

    samples = tuple(replace(sample, processes=seen(sample.processes)) for sample in snapshot.samples)
    return replace(snapshot, root=head.pid, samples=samples)


def _plainly_waiting(job: Job, rank: int) -> Standing | None:
    """Nearly all ranks are, and to follow the connections of each to all the others would take long."""
    top = job.top
    if top is None or not (call := _collective(top)) or len(top.history) < 2:
        return None
    at_rest = top.activity.busy_waits or (top.activity.still and top.thread.state == "S" and not top.process.frozen)
    moves_data = any(each.activity.works for each in job.threads_of(top.pid) if not each.thread.python)
    if not at_rest or moves_data or stage_of(job, top.pid) != "running":
        return None
    at, spins = names.place(top.frames), top.activity.busy_waits
    return Standing(rank, job.snapshot.host, top.pid, "waiting", "running", at, call=call, spins=spins)


def _standing(diagnosis: Diagnosis, rank: int | None, host: str) -> Standing:
    report, job = diagnosis.report, diagnosis.job
    path = list(diagnosis.outlook.parties if diagnosis.outlook else diagnosis.path) or list(filter(None, [job.top]))
    finding = report.findings[0] if diagnosis.outlook else None
    places = (names.place(party.frames) for party in sorted(path, key=lambda each: not each.own_frames))
    at = next(filter(None, places), None)
    seen = Standing(rank, host, job.snapshot.root, "working", report.phase, at, report.summary)
    if report.verdict == "unknown":
        return dataclasses.replace(seen, state="unknown")
    waiter, call = next(((each, found) for each in path if (found := _collective(each))), (None, None))
    # Python code that runs beside a collective does not bring it nearer to its end; a library's own thread may.
    aside = diagnosis.mover is not None and diagnosis.mover is not waiter and diagnosis.mover.thread.python
    if waiter and (finding.cause == "external-wait" if finding else aside):
        at, spins = names.place(waiter.frames), waiter.activity.busy_waits
        return dataclasses.replace(seen, state="waiting", at=at, call=call, spins=spins)
    if finding is None:
        return seen
    return dataclasses.replace(seen, state="stuck", finding=finding, awaits=connections_awaited(job, path[-1]))


def _collective(party: Party) -> Collective | None:
    legible = [each for each in party.history if each.frames] or party.history
    stays = len({tuple((frame.file, frame.line) for frame in each.frames) for each in legible}) == 1
    return collective_of(party.process, party.thread) if stays and not party.activity.advanced else None


def connections_awaited(job: Job, party: Party) -> list[Socket]:
    descriptors = map(party.descriptor, (*party.call.reads, *party.call.writes) if party.call else ())
    sockets = (job.latest.sockets.get(each.key) for each in descriptors if each)
    return [each for each in sockets if each and each.family == "tcp" and each.remote]
