"""Keeps a window of samples of the job, and looks closely only when that is worth its cost."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

from unhang.diagnose import Diagnosis, diagnose
from unhang.diagnose.activity import measure
from unhang.model.snapshot import Sample, Thread
from unhang.observe.observer import Observer, snapshot_of

_LEAST_SAMPLES, _MOST_SAMPLES = 3, 4
_SHORTEST_GAP = 0.2
_LONGEST_GAP = 20.0
_LOOK_ANYWAY = 60.0  # the thread that we saw working may have left the chain
_LONGEST_TICK = 2.0
_SHARE_OF_A_CORE = 0.01


class Lookout:
    def __init__(self, observer: Observer, pause: Callable[[float], None]) -> None:
        self.observer = observer
        self._pause = pause
        self._samples: deque[Sample] = deque(maxlen=_MOST_SAMPLES)
        self._mover: tuple[int, int] | None = (observer.scope.root, observer.scope.root)
        self._pulse: tuple[float, Thread] | None = None
        self._looked = time.monotonic()
        self._gap = 0.0
        self._ticked = time.monotonic()
        self.quiet_since: float | None = None

    @property
    def quiet_for(self) -> float:
        """Counted to the latest sample, since nothing is known of the time after it."""
        return (
            max(self._samples[-1].time - self.quiet_since, 0.0)
            if self._samples and self.quiet_since is not None
            else 0.0
        )

    def _tick(self) -> None:
        """Time in which we did not run is no quiet time: the job was most likely suspended with us."""
        now = time.monotonic()
        if self.quiet_since is not None:
            self.quiet_since += max(now - self._ticked - _LONGEST_TICK, 0.0)
        self._ticked = now

    def start_afresh(self) -> None:
        self._samples.clear()
        self.quiet_since = self._mover = None
        self.look_soon()

    def drop_samples(self) -> None:
        self._samples.clear()

    def look_soon(self) -> None:
        self._gap = 0.0

    def forget_the_mover(self, soon: bool) -> None:
        self._mover = None
        if soon:
            self.look_soon()

    def is_due(self, within: float) -> bool:
        """Tell whether to look now. `within` is the longest gap that the caller's next deadline allows."""
        self._tick()
        since = time.monotonic() - self._looked
        if self._mover_still_works() and since < _LOOK_ANYWAY:
            self._samples.clear()
            self.quiet_since = None
            return False
        return since >= max(min(self._gap, within), _SHORTEST_GAP)

    def _mover_still_works(self) -> bool:
        """One thread's counters cost a thousandth of a sample."""
        thread = self.observer.pulse(*self._mover) if self._mover else None
        before, self._pulse = self._pulse, (time.monotonic(), thread) if thread else None
        if self._pulse is None:
            return False
        if before is None or before[1].tid != self._pulse[1].tid or measure([before, self._pulse], False, 0).works:
            return True
        self._mover = None
        self.look_soon()
        return False

    def look(self) -> Diagnosis:
        cost = self._sample()
        while len(self._samples) < _LEAST_SAMPLES:
            self._pause(_SHORTEST_GAP)
            cost = self._sample()
        diagnosis = diagnose(snapshot_of(self.observer.scope.root, self._samples))
        mover = diagnosis.mover
        self._mover = (mover.pid, mover.tid) if mover and mover.activity.busy else None
        self._looked = time.monotonic()
        self._gap = min(self._gap * 1.5 + _SHORTEST_GAP, _LONGEST_GAP, max(cost / _SHARE_OF_A_CORE, 1.0))
        prospect = diagnosis.outlook.prospect if diagnosis.outlook else None
        if diagnosis.report.verdict == "working" or prospect == "active":
            self.quiet_since = None
            self._samples.clear()
        elif prospect == "serving":  # its idle time is no stall, even if it then stops looking like a service
            self.quiet_since = self._samples[-1].time
        elif self.quiet_since is None:
            self.quiet_since = self._samples[0].time
        return diagnosis

    def _sample(self) -> float:
        began = time.monotonic()
        self._samples.append(self.observer.sample())
        self._tick()
        return time.monotonic() - began
