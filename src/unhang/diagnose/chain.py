"""The threads that a wait depends on, found by following the waits from one thread."""

from __future__ import annotations

import enum
import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from unhang.diagnose import crowd
from unhang.diagnose.graph import Graph
from unhang.diagnose.job import Party
from unhang.diagnose.wait import Wait
from unhang.diagnose.waits import TIMER_SIGNALS


class Link(enum.IntEnum):
    """How sure we are that a thread is on the chain: the weakest step of the way to it."""

    FIRM = 0
    LATER = 1  # shutdown has yet to join it
    RELATED = 2
    POSSIBLE = 3


@dataclass(frozen=True, eq=False)
class Visit:
    party: Party
    wait: Wait
    link: Link
    via: Visit | None

    @property
    def holds_it_up(self) -> bool:
        """It is, or most likely is, part of what the top thread waits for now."""
        return self.link is Link.FIRM or all(each.link in (Link.FIRM, Link.RELATED) for each in self.path)

    @property
    def turns_back(self) -> bool:
        """Its channel leads back to a process that waits for it, whichever thread there has the other end."""
        if self.wait.kind not in ("read", "write") or not self.wait.firm:
            return False
        return {party.pid for party in self.wait.firm} <= {each.party.pid for each in self.path} - {self.party.pid}

    @property
    def path(self) -> list[Visit]:
        visits, visit = [], self.via
        while visit:
            visits.append(visit)
            visit = visit.via
        return [*reversed(visits), self]


class Chain:
    def __init__(self, graph: Graph, start: Party) -> None:
        self.graph = graph
        self.visits: dict[Party, Visit] = {}
        pending: list[deque[tuple[Party, Visit | None]]] = [deque() for _ in Link]
        pending[Link.FIRM].append((start, None))
        searched: set[int] = set()
        self._followed: set[int] = set()  # the lists that several waits share
        for link in Link:
            while pending[link]:
                party, via = pending[link].popleft()
                if party in self.visits:
                    continue
                visit = self.visits[party] = Visit(party, graph.waits[party], link, via)
                for other, strength in self._leads(visit, searched):
                    if other not in self.visits:
                        pending[max(link, strength)].append((other, visit))

    def _leads(self, visit: Visit, searched: set[int]) -> Iterator[tuple[Party, Link]]:
        wait = visit.wait
        strength = Link.RELATED if visit.turns_back else Link.FIRM
        yield from ((party, strength) for party in wait.firm)
        yield from ((party, Link.LATER) for party in wait.later)
        if self._is_new(crowd.identity(wait.related)):
            yield from ((party, Link.RELATED) for party in wait.related)
        for pid in set(wait.around) - searched if self._is_new(id(wait.around)) else ():
            searched.add(pid)
            yield from ((party, Link.POSSIBLE) for party in self.graph.job.threads_of(pid) if not party.inert)

    def _is_new(self, identity: int) -> bool:
        is_new = identity not in self._followed
        self._followed.add(identity)
        return is_new

    def __iter__(self) -> Iterator[Visit]:
        return iter(self.visits.values())

    def ends(self) -> list[Visit]:
        """The firm threads whose own wait leads to nobody new."""
        return self._ends

    @functools.cached_property
    def _ends(self) -> list[Visit]:
        firm = [visit for visit in self if visit.link is Link.FIRM]
        inner = {visit.via for visit in firm}
        return [
            visit
            for visit in firm
            if visit not in inner
            and (not visit.wait.firm or visit.turns_back or any(each.party in visit.wait.firm for each in visit.path))
        ] or firm[-1:]

    @functools.cached_property
    def awaited_in_collectives(self) -> set[Party]:
        return {party for visit in self if visit.wait.kind == "collective" for party in visit.wait.firm}

    def progressing(self) -> list[Visit]:
        return [visit for visit in self if _progresses(visit)]

    def uses_resources(self) -> bool:
        """It may be going nowhere, but it spins or writes, and only the user's own limit may end that."""
        return any(
            (visit.party.activity.busy and not _is_aside(visit)) or (visit.link <= Link.LATER and _trickles(visit))
            for visit in self
        )


def _is_aside(visit: Visit) -> bool:
    return visit.link is Link.POSSIBLE and visit.party.thread.reaches is not None and visit.party.never_ends


def _trickles(visit: Visit) -> bool:
    activity, wait = visit.party.activity, visit.wait
    if wait.fault and wait.fault.tasks:
        return False  # the loop's other tasks are off the chain
    return bool(activity.bytes_written or (activity.bytes_read and wait.kind == "read"))


def _was_woken(visit: Visit) -> bool:
    """An untimed wait ends only when something has happened."""
    party, wait = visit.party, visit.wait
    woke = party.activity.wakes or party.activity.awake
    if wait.timed or party.activity.busy_waits or wait.kind in ("gil", "stopped", "running", "unknown") or not woke:
        return False
    if party.call and party.call.inferred and not party.frames and party.call.kind in ("poll", "futex"):
        return False  # `wchan` does not say whether it has a timeout
    by_timers = wait.kind == "join" and all(
        each.frame_in("threading", "wait") and not each.own_frames for each in wait.firm
    )
    if any(each.call and each.call.timed for each in party.history):
        return False  # a poll that we caught in one of its other waits
    return not by_timers and not TIMER_SIGNALS.intersection(party.process.caught_signals)


def _progresses(visit: Visit) -> bool:
    party, activity = visit.party, visit.party.activity
    if activity.works:
        return True
    unrelated = visit.link is Link.POSSIBLE and (party.thread.reaches is not None or not party.thread.python)
    if unrelated:
        return (
            party.thread.python
            and not party.repeats
            and bool(party.own_frames)
            and (activity.advanced or _trickles(visit))
        )
    if _was_woken(visit) or (activity.new and party.is_main):
        return party.thread.python or visit.link <= Link.LATER
    if visit.link > Link.LATER:
        # A heartbeat or a progress bar goes round by the clock, whatever else happens.
        beats = party.never_ends and visit.wait.kind == "sleep"
        return not beats and (activity.advanced or (_trickles(visit) and party.process.python is not None))
    awaited_at_exit = (
        visit.via is not None
        and visit.via.wait.kind in ("join", "child")
        and visit.via.party.process.python is not None
        and visit.via.party.process.python.shutting_down
    )
    return activity.advanced or (
        _trickles(visit) and not (awaited_at_exit and party.never_ends and visit.wait.kind == "sleep")
    )
