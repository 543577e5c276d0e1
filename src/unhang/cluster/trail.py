"""Follows a wait on a TCP connection to the thread at its other end, on whichever host that is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unhang.cluster.parts import Part, address, connection
from unhang.cluster.standing import connections_awaited
from unhang.diagnose import names
from unhang.diagnose.causes import explain
from unhang.diagnose.chain import Chain
from unhang.diagnose.findings import finding
from unhang.diagnose.graph import Graph
from unhang.diagnose.job import Job, Party
from unhang.diagnose.waits.channels import python_users
from unhang.errors import UsageError
from unhang.model.report import Finding
from unhang.model.snapshot import Socket

_MOST_HOPS = 6
_MOST_CANDIDATES = 16
_WILDCARDS = ("0.0.0.0", "[::]")


@dataclass(frozen=True)
class Hop:
    part: Part
    rank: int | None
    who: str
    evidence: str
    finding: Finding | None  # None if it is working
    closes_a_cycle: bool = False


class Trails:
    """Remembers the few reports that it had to open again."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._graphs: dict[Part, Graph | None] = {}

    def follow(self, part: Part, start: Finding, awaited: Sequence[Socket]) -> list[Hop]:
        hops: list[Hop] = []
        seen = {(part, step.tid) for step in start.chain}
        while len(hops) < _MOST_HOPS and (far := next(self._far_ends(part, awaited), None)):
            socket, part, graph, party = far
            job, chain = graph.job, Chain(graph, party)
            if graph.waits[party].outside == "listener" or (party.process.python and not party.thread.python):
                break  # an idle server, such as torch's store, has no answer to give until someone else brings it
            who = names.party_name(job, party)
            evidence = f"the other end of the connection to {socket.remote} belongs to {who} on {part.node.host}"
            explanations = [] if chain.progressing() else explain(chain)[:1]
            proven = party.is_main and not graph.is_live(party)  # otherwise its process may yet close the connection
            found = finding(chain, explanations, proven) if explanations else None
            waits_for_all = found is not None and graph.waits[explanations[0].parties[-1]].kind == "collective"
            cycle = (part, party.tid) in seen or waits_for_all
            hops.append(Hop(part, party.process.rank, who, evidence, found, cycle))
            if found is None or cycle:
                break
            seen |= {(part, step.tid) for step in found.chain}
            awaited = connections_awaited(job, explanations[0].parties[-1])
        return hops

    def _far_ends(self, near: Part, awaited: Sequence[Socket]) -> Iterator[tuple[Socket, Part, Graph, Party]]:
        for socket in awaited if len(awaited) == 1 else ():  # any of several could end the wait
            key, remote = connection(socket, near.node.host), address(socket.remote, near.node.host)
            there = [each for each in self._parts if remote in each.addresses]
            for part in ([each for each in there if key in each.traffic] + there)[:_MOST_CANDIDATES]:
                if (graph := self._graph(part)) and (party := _holder(graph.job, socket)):
                    yield socket, part, graph, party

    def _graph(self, part: Part) -> Graph | None:
        if part not in self._graphs:
            try:
                self._graphs[part] = Graph(Job(part.reload().snapshot))
            except UsageError:  # it has been removed since
                self._graphs[part] = None
        return self._graphs[part]


def _holder(job: Job, near: Socket) -> Party | None:
    """The thread that has the other end, or else the one that has yet to accept the connection."""
    port = near.remote.rpartition(":")[2]
    listened = (near.remote, *(f"{each}:{port}" for each in _WILDCARDS))
    sockets = job.latest.sockets.items()
    keys = [key for key, each in sockets if (each.local, each.remote) == (near.remote, near.local)]
    keys = keys or [key for key, each in sockets if each.listening and each.local in listened]
    ends = [(process, end) for key in keys for process, end in job.ends_of(key) if process.member]
    users = (user for process, end in ends for user in python_users(job, process, end))
    return next(users, None) or next(iter(job.mains(process for process, _ in ends)), None)
