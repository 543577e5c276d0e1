"""When the next look at a job is worth its cost. No I/O and no clock."""

from __future__ import annotations

from dataclasses import dataclass

from unhang.diagnose.activity import measure
from unhang.model.snapshot import Thread

SHORTEST_GAP = 0.2
LONGEST_EAGER_GAP = 20.0
_EAGER_SHARE, _THRIFTY_SHARE = 0.01, 0.001  # of a core
_ALLOWANCE = 0.2  # seconds of CPU in which a young job is watched eagerly
_MOST_SURPRISES = 5
_LONGEST_RHYTHM = 5.0


@dataclass
class Pulse:
    """One thread's counters over time. Reading them costs a thousandth of a look."""

    works: bool = True  # until two readings say otherwise
    rhythm: float = 0.0  # the longest stillness that has turned out to mean nothing
    _last: tuple[float, Thread] | None = None
    _still_since: float | None = None
    _explained: bool = False

    def take(self, now: float, thread: Thread | None) -> None:
        before, self._last = self._last, (now, thread) if thread else None
        if before is None and self._last:
            return
        activity = measure([before, self._last], False, 0) if before and self._last else None
        self.works = activity is not None and activity.works
        if activity is None or activity.still:
            self._still_since = self._still_since or now
        else:
            self.rhythm = max(self.rhythm, min(now - (self._still_since or now), _LONGEST_RHYTHM))
            self._still_since, self._explained = None, False

    @property
    def is_still(self) -> bool:
        return self._still_since is not None

    def has_stopped(self, now: float) -> bool:
        """It has been still for longer than it usually is, and no look has seen why."""
        return self._still_since is not None and not self._explained and now - self._still_since >= 2 * self.rhythm

    def note_a_look(self) -> None:
        self._explained = self.is_still

    def successor(self) -> Pulse:
        """For the thread that turned out to have taken over the work. Workers that take turns are no surprise."""
        return Pulse(rhythm=min(max(2 * self.rhythm, SHORTEST_GAP), _LONGEST_RHYTHM))


@dataclass
class Pace:
    """Routine looks get rarer until they cost a thousandth of a core. A few more are kept for surprises."""

    looked: float
    _ramp: float = 0.0
    _cost: float = 0.0
    _spent: float = 0.0
    _surprises: float = _MOST_SURPRISES

    def note_a_look(self, now: float, cost: float) -> None:
        earned = (now - self.looked) * _THRIFTY_SHARE / max(cost, 1e-3)
        self._surprises = min(self._surprises + earned, _MOST_SURPRISES)
        self._ramp = self._ramp * 1.5 + SHORTEST_GAP if self._ramp < LONGEST_EAGER_GAP else self._ramp
        self.looked, self._cost, self._spent = now, cost, self._spent + cost

    def hurry(self) -> None:
        self._ramp = 0.0

    def gap(self, eager: bool) -> float:
        if eager or self._spent < _ALLOWANCE or not self._ramp:
            return min(self._ramp, LONGEST_EAGER_GAP, max(self._cost / _EAGER_SHARE, 1.0))
        return max(self._cost / _THRIFTY_SHARE, 1.0)

    def affords_a_surprise(self, now: float) -> bool:
        if self._surprises + (now - self.looked) * _THRIFTY_SHARE / max(self._cost, 1e-3) < 1:
            return False
        self._surprises -= 1
        return True
