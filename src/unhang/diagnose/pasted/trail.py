"""Follows the waits from a process's main thread, and keeps track of whom it has met."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from unhang.diagnose import absent
from unhang.diagnose.causes import Explanation, Rank
from unhang.diagnose.chain import Link, Visit
from unhang.diagnose.job import Party
from unhang.diagnose.pasted import roles, waits
from unhang.diagnose.pasted.scene import Scene, stage_of
from unhang.diagnose.wait import Fault, Wait
from unhang.model.report import Cause

_MOST_STEPS = 24
_MOST_CANDIDATES = 64
_MOST_VISITS = 1000


@dataclass(frozen=True)
class Undecided:
    """The trail ends in a thread that may well be at work, or in one that the dump does not show."""

    visit: Visit
    reason: str = ""
    active: bool = False  # it is running, or has moved


Outcome = Explanation | Undecided


def because(
    visit: Visit, rank: Rank, cause: Cause, problem: str, parties: Sequence[Party] | None = None
) -> Explanation:
    culprits = [visit.party] if parties is None else parties
    return Explanation(rank, Fault(cause, problem, culprits), visit, culprits)


def has_moved(party: Party) -> bool:
    """Between the last two dumps of its process. Coming to its exit is no sign that a process will get through it."""
    before, after = ([(f.file, f.line) for f in each.frames] for each in (party.history[-2:][0], party.history[-1]))
    if before == after or (party.is_main and stage_of(party) != "running"):
        return False
    own = ([(f.file, f.line) for f in each.frames if f.origin != "stdlib"] for each in party.history[-2:])
    return next(own) != next(own)


def is_at_exit(visit: Visit) -> bool:
    return any(each.party.is_main and stage_of(each.party) != "running" for each in visit.path)


class Trail:
    def __init__(self, scene: Scene, explain: Callable[[Trail, Visit], Outcome]) -> None:
        self.scene = scene
        self.candidates: dict[Visit, Sequence[Party]] = {}  # all whom a waiter might be waiting for
        self.sees_threads = scene.job.snapshot.pasted != ("ctrl-c",)
        self._explain = explain
        self._waits: dict[Party, Wait] = {}
        self._met: set[Party] = set()
        holders = (each for each in scene.job.parties.values() if each.thread.holds_gil and each.thread.state == "R")
        self._gil_taken = {each.pid for each in holders}

    def wait_of(self, party: Party) -> Wait:
        if party not in self._waits:
            wait = waits.recognize(party)
            # A thread that waits its turn for the interpreter lock is idle too.
            self._waits[party] = waits.UNKNOWN if wait is waits.OPAQUE and party.pid in self._gil_taken else wait
        return self._waits[party]

    def is_active(self, party: Party) -> bool:
        return self.wait_of(party).kind == "running" or has_moved(party)

    def has_met(self, party: Party) -> bool:
        return party in self._met

    def follow(self, party: Party, via: Visit | None = None, link: Link = Link.FIRM) -> Outcome:
        visit = Visit(party, self.wait_of(party), link, via)
        self._met.add(party)
        if self.is_active(party) or len(visit.path) > _MOST_STEPS or len(self._met) > _MOST_VISITS:
            return Undecided(visit, active=self.is_active(party))
        return self._explain(self, visit)

    def among(self, visit: Visit, candidates: Sequence[Party]) -> Outcome | None:
        """Follow each of those that it may be waiting for. If one is at work, nobody is accused."""
        unlike: dict[object, Party] = {}
        for each in candidates:
            if each not in self._met:
                unlike.setdefault(self.scene.likeness(each), each)
        if candidates:
            self.candidates[visit] = candidates
        link = Link.FIRM if len(unlike) == 1 else Link.RELATED
        chosen = [each for each in candidates if self.is_active(each)][:1] or list(unlike.values())[:_MOST_CANDIDATES]
        return min((self.follow(each, visit, link) for each in chosen), key=_precedence, default=None)

    def near(self, visit: Visit) -> list[Party]:
        """Those who could get at what it waits on."""
        scene = self.scene
        processes = scene.neighbours(visit.party) if visit.wait.shared else []
        everyone = [*scene.others(visit.party), *(each for main in processes for each in (main, *scene.others(main)))]
        return [each for each in everyone if not roles.is_housekeeping(each) or self.wait_of(each).kind == "write"]

    def possible_waker(self, visit: Visit, even_idle: bool = False) -> Undecided | None:
        """Whoever is at work could be about to end the wait, and so could one that only sleeps or reads."""
        upstream = {each.party for each in visit.path}
        nearby = [
            Visit(each, self.wait_of(each), Link.POSSIBLE, visit) for each in self.near(visit) if each not in upstream
        ]
        if active := next((each for each in nearby if self.is_active(each.party)), None):
            return Undecided(active, active=True)
        for each in nearby:
            may_work = each.wait.kind == "unknown" and len(each.party.history) < 2
            may_wake = (
                each.wait.kind in ("unknown", "native", "sleep") or each.wait.outside or each.wait is waits.EVENT_LOOP
            )
            if (may_work and roles.is_in_ordinary_code(each.party)) or (even_idle and may_wake):
                return Undecided(each, "and might yet end that wait")
        return None

    def died(self, visit: Visit, cause: Cause, problem: str, nameless: str) -> Explanation:
        """Blame the last one whose traceback is in the log, or else a nameless one."""
        deaths = [death for each in visit.path for death in each.party.process.deaths]
        return Explanation(Rank.DEATH, absent.died(self.scene.job, cause, problem, deaths, nameless), visit)

    def lost_in_fork(self, visit: Visit, what: str) -> Explanation | None:
        """A forked child waits for another thread, and has none."""
        party = visit.party
        if visit.wait.shared or not party.process.forked or self.scene.others(party) or not self.sees_threads:
            return None
        return Explanation(Rank.CERTAIN, absent.lost_in_fork(self.scene.job, party, what), visit)


def _precedence(outcome: Outcome) -> int:
    if isinstance(outcome, Explanation):
        return outcome.rank
    party, kind = outcome.visit.party, outcome.visit.wait.kind
    may_work = (kind == "unknown" and roles.is_in_ordinary_code(party)) or roles.has_a_task_in_hand(party)
    return -2 if outcome.active else -1 if may_work else len(Rank)
