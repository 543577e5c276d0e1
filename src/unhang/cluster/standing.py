"""Where each rank of a node stands, by its own chain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from unhang.diagnose import Diagnosis, diagnose, names
from unhang.diagnose.collectives import Collective, collective_of
from unhang.diagnose.job import Job, Party
from unhang.model.report import Finding, Phase
from unhang.model.snapshot import Location, Process, Snapshot, Socket

State = Literal["waiting", "working", "stuck", "unknown"]


@dataclass(frozen=True)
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
    heads: dict[int, Process] = {}
    for process in snapshot.samples[-1].processes:
        if process.rank is not None and process.state != "Z":
            heads.setdefault(process.rank, process)
    if not heads and not any(process.launch for process in snapshot.samples[-1].processes):
        yield _standing(diagnose(snapshot), None, snapshot.host)
    for rank, own in _by_rank(snapshot, heads):
        yield _standing(diagnose(own), rank, snapshot.host)


def _by_rank(snapshot: Snapshot, heads: dict[int, Process]) -> Iterator[tuple[int, Snapshot]]:
    """Cut a node's snapshot into one for each rank, as if each had been a job of its own."""
    families: list[dict[int | None, list[Process]]] = [defaultdict(list) for _ in snapshot.samples]
    for family, sample in zip(families, snapshot.samples, strict=True):
        for process in sample.processes:
            family[process.rank if process.member else None].append(process)
    # The launcher may hold the other end of a rank's pipe.
    around = [replace(each, member=False, threads=()) for each in families[-1][None]]
    for rank, head in sorted(heads.items()):
        samples = [replace(s, processes=(*f[rank], *around)) for f, s in zip(families, snapshot.samples, strict=True)]
        yield rank, replace(snapshot, root=head.pid, samples=tuple(samples))


def _standing(diagnosis: Diagnosis, rank: int | None, host: str) -> Standing:
    report, job = diagnosis.report, diagnosis.job
    path = list(diagnosis.outlook.parties if diagnosis.outlook else diagnosis.path) or list(filter(None, [job.top]))
    at = next(filter(None, (names.place(party.frames) for party in path)), None)

    def standing(state: State, **more: object) -> Standing:
        return Standing(rank, host, job.snapshot.root, state, report.phase, at, report.summary, **more)  # type: ignore[arg-type]

    if report.verdict == "unknown":
        return standing("unknown")
    finding = report.findings[0] if diagnosis.outlook else None
    waiter, call = next(((each, found) for each in path if (found := _collective(each))), (None, None))
    failed = finding and finding.shutdown and (finding.shutdown.exception or finding.shutdown.status)
    # Python code that runs beside a collective does not bring it nearer to its end; a library's own thread may.
    aside = diagnosis.mover is not None and diagnosis.mover is not waiter and diagnosis.mover.thread.python
    if waiter and not failed and (finding.cause == "external-wait" if finding else aside):
        at = names.place(waiter.frames)
        return standing("waiting", call=call, spins=waiter.activity.busy_waits)
    if finding is None:
        return standing("working")
    return standing("stuck", finding=finding, awaits=connections_awaited(job, path[-1]))


def _collective(party: Party) -> Collective | None:
    legible = [each for each in party.history if each.frames] or party.history
    stays = len({tuple((frame.file, frame.line) for frame in each.frames) for each in legible}) == 1
    return collective_of(party.process, party.thread) if stays and not party.activity.advanced else None


def connections_awaited(job: Job, party: Party) -> list[Socket]:
    descriptors = map(party.descriptor, (*party.call.reads, *party.call.writes) if party.call else ())
    sockets = (job.latest.sockets.get(each.key) for each in descriptors if each)
    return [each for each in sockets if each and each.family == "tcp" and each.remote]
