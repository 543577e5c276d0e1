"""When to report a stuck job and when to act. No I/O and no clock."""

from __future__ import annotations

from typing import Literal

from unhang.diagnose import Diagnosis
from unhang.supervise.settings import Settings

Decision = Literal["leave", "report", "act"]

SLOW_FACTOR = 10
REPORT_WHILE_RUNNING = 300.0
REPORT_AFTER_CANCEL = 2.0


def decide(diagnosis: Diagnosis, quiet_for: float, settings: Settings, cancelled: bool = False) -> Decision:
    """`quiet_for` is how long the chain has made no progress."""
    decision = _by_the_table(diagnosis, quiet_for, settings, cancelled)
    interactive = diagnosis.outlook is not None and diagnosis.outlook.interactive
    return "report" if decision == "act" and (settings.report_only or interactive) else decision


def _by_the_table(diagnosis: Diagnosis, quiet_for: float, settings: Settings, cancelled: bool) -> Decision:
    verdict, outlook = diagnosis.report.verdict, diagnosis.outlook
    past_stall = settings.stall is not None and quiet_for >= settings.stall
    if outlook is None:
        return "act" if verdict == "unknown" and past_stall else "leave"
    if outlook.prospect in ("active", "serving") or (outlook.interactive and not outlook.closed):
        return "leave"
    if past_stall:
        return "act"
    # A clean-up that waits for a timer or the network is given the whole grace.
    after_cancel = settings.grace if diagnosis.report.findings[0].cause == "external-wait" else REPORT_AFTER_CANCEL
    hangs_in_cancel = cancelled and quiet_for >= after_cancel
    if outlook.release is None:
        if verdict == "hung":
            return "act"
        return "report" if hangs_in_cancel or (outlook.closed and quiet_for >= REPORT_WHILE_RUNNING) else "leave"
    # A proof about one thread does not excuse abandoning another that is only slow.
    if outlook.prospect == "idle" and (verdict == "hung" or quiet_for >= settings.grace):
        return "act"
    if quiet_for >= settings.grace * SLOW_FACTOR:
        return "act"
    return "report" if verdict == "hung" or hangs_in_cancel or quiet_for >= settings.grace else "leave"
