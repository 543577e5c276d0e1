"""The loop that looks at a job, decides and acts, until the job has ended."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from unhang.diagnose import Diagnosis
from unhang.observe.observer import Observer
from unhang.observe.records import Records
from unhang.supervise import policy, signals
from unhang.supervise.lookout import Lookout
from unhang.supervise.rescue import Rescue
from unhang.supervise.settings import Settings

_TICK = 0.25
_SECOND_LOOK = 0.15
_AFTER_A_STEP = 0.3
_LEAST_TIME_TO_FINISH = 8.0
_STALLED_AFTER = 1.0


@dataclass
class Watch:
    observer: Observer
    records: Records | None
    rescue: Rescue
    settings: Settings
    began: float
    pause: Callable[[float], None]
    is_suspended: Callable[[], bool] = lambda: False
    cancelled: bool = False
    forced: bool = False  # the user asked for a release
    stalled: Diagnosis | None = None  # worth reporting if the job is cancelled now
    _deadline: float | None = None
    _timed_out: bool = False

    def __post_init__(self) -> None:
        self.lookout = Lookout(self.observer, self.pause)
        self.reporter = self.rescue.reporter
        self._exits = 0

    def until_the_end(self, give_up_unless_begun: bool = False) -> None:
        """Watch the job. If a shell above an interrupted process has gone, that process still gets to finish."""
        if give_up_unless_begun and (not self._turn() or not self.rescue.begun):
            return
        self._watch_root()
        for process in self.rescue.interrupted:
            if signals.is_alive(self.observer, process) and not self._out_of_time():
                self.observer.scope = replace(self.observer.scope, root=process.pid)
                self.lookout.start_afresh()
                self._watch_root()

    def _watch_root(self) -> None:
        root = self.observer.scope.root
        start = self.observer.start_of(root)
        while start is not None and self.observer.start_of(root) == start and not self._out_of_time():
            if not self._turn():
                return
            self.pause(_TICK)

    def _out_of_time(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def _turn(self) -> bool:
        """Return False when nothing is left but to end the tree."""
        settings, lookout = self.settings, self.lookout
        if self.is_suspended():
            lookout.start_afresh()
            return True
        if not self._timed_out and settings.timeout is not None and time.monotonic() - self.began >= settings.timeout:
            return self._time_out()
        self._notice_exits()
        if not self.forced and not lookout.is_due(self._longest_gap()):
            if lookout.quiet_since is None:
                self._note(None)
            return True
        self.observer.may_ask = self._is_worth_asking()
        diagnosis = lookout.look()
        if diagnosis.job.top is None or self.is_suspended():
            return True
        quiet_for = lookout.quiet_for
        self._note(diagnosis if quiet_for >= _STALLED_AFTER else None)
        decision = policy.decide(diagnosis, quiet_for, settings, self.cancelled)
        if decision == "act" or (decision == "report" and not self.reporter.has_told(diagnosis.report)):
            # Look twice: a sample of a job that is just ending shows only a part of it.
            self.pause(_SECOND_LOOK)
            diagnosis = lookout.look()
            if diagnosis.job.top is None:
                return True
            quiet_for = lookout.quiet_for
            decision = policy.decide(diagnosis, quiet_for, settings, self.cancelled)
        forced, self.forced = self.forced and diagnosis.outlook is not None, False
        if forced or self.rescue.follows_up(diagnosis, quiet_for, settings.grace):
            return self._act(diagnosis, "asked to release the job" if forced else "the job is still stuck")
        occasion = "the job is hung" if diagnosis.report.verdict == "hung" else f"no progress for {quiet_for:.0f} s"
        if decision == "act":
            return self._act(diagnosis, occasion)
        if decision == "report" and not self.reporter.has_told(diagnosis.report):
            self.rescue.ledger("reporting")
            self.reporter.tell(diagnosis.report, f"{occasion}; {self._what_next(diagnosis)}")
            self.rescue.ledger("told")
        return True

    def _what_next(self, diagnosis: Diagnosis) -> str:
        outlook, settings = diagnosis.outlook, self.settings
        if settings.report_only or outlook is None or outlook.release is None or outlook.interactive:
            return "the job is left as it is"
        patience = settings.grace * (1 if outlook.prospect == "idle" else policy.SLOW_FACTOR)
        return f"the job will be released if that lasts for {patience:g} s"

    def _longest_gap(self) -> float:
        """Look no later than when the next limit runs out."""
        if self.rescue.begun or self.forced or self.cancelled:
            return _TICK
        settings, quiet_for = self.settings, self.lookout.quiet_for
        limits = (
            _STALLED_AFTER,
            settings.grace,
            settings.grace * policy.SLOW_FACTOR,
            settings.stall,
            policy.REPORT_WHILE_RUNNING,
        )
        if self.lookout.quiet_since is None:
            return max(min(filter(None, (settings.grace, settings.stall)), default=0) / 3, _TICK)
        return min((limit - quiet_for for limit in limits if limit and limit > quiet_for), default=settings.grace)

    def _notice_exits(self) -> None:
        if self.records:
            self.records.refresh()
            if self.records.exits != self._exits:
                self._exits = self.records.exits
                self.lookout.look_soon()

    def _is_worth_asking(self) -> bool:
        """A handled signal can break a native call, so a job that may be healthy is not asked."""
        settings, since = self.settings, self.lookout.quiet_since
        quiet_for = 0.0 if since is None else time.monotonic() - since
        probed = self.records.processes.items() if self.records else ()
        at_exit = any(each.exit and self.observer.start_of(pid) is not None for pid, each in probed)
        limits = (settings.stall, policy.REPORT_WHILE_RUNNING, min(settings.grace, _STALLED_AFTER) if at_exit else None)
        return (
            self.rescue.begun or self.forced or any(limit is not None and quiet_for >= limit * 0.8 for limit in limits)
        )

    def _note(self, diagnosis: Diagnosis | None) -> None:
        outlook = diagnosis.outlook if diagnosis else None
        stalled = diagnosis if outlook and not outlook.ordinary and outlook.prospect != "serving" else None
        if bool(stalled) != bool(self.stalled):
            self.rescue.ledger("stalled" if stalled else "moving")
        self.stalled = stalled

    def _time_out(self) -> bool:
        self._timed_out = self.observer.may_ask = True
        self.lookout.start_afresh()
        diagnosis = self.lookout.look()
        occasion = f"--timeout of {self.settings.timeout:g} s reached"
        if self.settings.report_only:
            self.reporter.tell(diagnosis.report, f"{occasion}; the job is left as it is")
            return True
        self._deadline = time.monotonic() + max(self.settings.grace, _LEAST_TIME_TO_FINISH)
        self.rescue.hurried = True
        return diagnosis.job.top is None or self._act(diagnosis, occasion)

    def _act(self, diagnosis: Diagnosis, occasion: str) -> bool:
        self.rescue.ledger("reporting")
        if not self.rescue.ending:
            self.reporter.tell(diagnosis.report, occasion)
        if self.settings.on_hang and not self.rescue.begun and not self._timed_out:
            # The command may have taken long, or have dealt with the job itself.
            diagnosis = self.lookout.look()
            if diagnosis.report.verdict == "working" or diagnosis.job.top is None:
                return True
        went_on = self.rescue.step(diagnosis)
        self.lookout.start_afresh()
        if went_on:
            self.pause(_AFTER_A_STEP)
        return went_on
