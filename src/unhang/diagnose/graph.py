"""The wait-for graph, and which of its threads can ever run again."""

from __future__ import annotations

import signal
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from unhang.diagnose.job import Job, Party
from unhang.diagnose.stage import stage_of
from unhang.diagnose.wait import AnyOf, Anyone, AnyProcess, AnyThread, Node, Wait
from unhang.diagnose.waits import recognize, restless
from unhang.model.snapshot import Process

N = TypeVar("N", bound=Hashable)

# Crash reporters catch the first five, and libc keeps the last two for itself.
_NO_SIGN_OF_LIFE = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT, 32, 33}
# Linux's SIGRTMAX-5. A child of `get_context` gets it only from a parent that is exiting, and so is not stuck.
_STOP_REQUESTS = {59}


def live_nodes(needs: Mapping[N, Sequence[Sequence[N]]]) -> set[N]:
    """A node is live once each of its groups has a live member. Those that only have each other are not."""
    unmet = {node: set(range(len(groups))) for node, groups in needs.items()}
    awaited_by: dict[N, list[tuple[N, int]]] = defaultdict(list)
    for node, groups in needs.items():
        for index, group in enumerate(groups):
            for member in group:
                awaited_by[member].append((node, index))
    live = [node for node, groups in unmet.items() if not groups]
    for member in live:
        for node, index in awaited_by[member]:
            if index in unmet[node]:
                unmet[node].remove(index)
                if not unmet[node]:
                    live.append(node)
    return set(live)


def own_handlers(process: Process) -> set[int]:
    """The signals on which the job's own code would run."""
    caught = set(process.caught_signals) - _NO_SIGN_OF_LIFE
    if process.python is None:
        return caught - {signal.SIGCHLD, signal.SIGINT}  # every shell catches these
    frames = (frame for thread in process.threads for frame in thread.frames)
    ours = _STOP_REQUESTS if any(frame.module == "unhang.lifecycle.child" for frame in frames) else set()
    if process.python.handlers is None:
        return caught - ours
    # Python itself catches SIGINT, the probe SIGURG, and readline SIGWINCH, only to set a flag.
    return (caught - {signal.SIGINT, signal.SIGURG, signal.SIGWINCH} | set(process.python.handlers)) - ours


def _is_on_a_descriptor(party: Party, wait: Wait) -> bool:
    return bool(party.call and (party.call.reads or party.call.writes)) or any(k.startswith("pipe:") for k in wait.keys)


class Graph:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.waits: dict[Party, Wait] = {party: recognize(job, party) for party in job.parties.values()}
        self._live = live_nodes(self._needs())

    def is_live(self, node: Node) -> bool:
        return node in self._live

    def _needs(self) -> dict[Node, Sequence[AnyOf]]:
        needs: dict[Node, Sequence[AnyOf]] = {}
        able: list[Node] = []
        # Only some of a look-alike's descriptors are known, so it may have the other end of anything.
        copies = AnyProcess([each.pid for each in self.job.processes.values() if each.like is not None])
        for process in self.job.processes.values():
            parties = self.job.threads_of(process.pid)
            keeper = restless.gil_keeper(self.job, process.pid)
            finalizing = stage_of(self.job, process.pid) == "teardown"
            for party in parties:
                wait = self.waits[party]
                groups = [] if wait.doubt else list(wait.needs)
                if copies.pids and _is_on_a_descriptor(party, wait):
                    groups = [[*group, copies] for group in groups]
                if party.thread.python and keeper and party is not keeper:
                    groups.append([keeper])
                needs[party] = [()] if finalizing and party.thread.python and not party.is_main else groups
            active = [party for party in parties if not party.inert]
            handled = not finalizing and bool(own_handlers(process))
            unseen = not process.member or (not parties and process.state != "Z")
            needs[AnyThread(process.pid)] = [] if handled or unseen else [active]
            able += [party for party in active if party.thread.python or (party.is_main and not process.python)]
        shared = {node for groups in needs.values() for group in groups for node in group if type(node) is AnyProcess}
        needs |= {node: [list(map(AnyThread, node.pids))] for node in shared}
        needs[Anyone()] = [able]
        needs[Anyone(at_all=True)] = [list(self.waits)]
        return needs
