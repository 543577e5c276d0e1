"""`unhang why`: explains a running job without touching it."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence

import msgspec

from unhang.cli import target
from unhang.cli.output import STATUSES, save
from unhang.cli.output import show as show
from unhang.cli.values import duration, report_path
from unhang.diagnose import Diagnosis, diagnose
from unhang.errors import UsageError
from unhang.model.report import Report, decode
from unhang.model.snapshot import Sample
from unhang.observe.observer import Observer, snapshot_of
from unhang.render import files
from unhang.supervise import counter

_WINDOW = 1.5
_LEAST_SAMPLES, _MOST_SAMPLES = 4, 12
_ENOUGH_FOR_A_PROOF = 3
_GAP_IN_A_PROOF = 0.15
_LEAST_GAP = 0.02
_CLOSEST = 0.8  # of a step


def why(pid: str | None, watch_for: str | None, native: bool, as_json: bool, save_to: str | None) -> int:
    seconds = None if watch_for is None else duration(watch_for, "--for")
    path = None if save_to is None else report_path(save_to, "--report")
    if pid is None:
        return _discover(seconds, native, as_json, path)
    report = report_on(target.job_of(pid), seconds, native)
    show(report, as_json)
    if path:
        save(report, path)
    return STATUSES[report.verdict]


def report_on(job: target.Target, seconds: float | None = None, native: bool = False) -> Report:
    observer = job.observer()
    report = watch([observer], seconds)[0].report
    if native:
        *earlier, latest = report.snapshot.samples
        report = diagnose(snapshot_of(job.scope.root, [*earlier, observer.with_native_frames(latest)])).report
    if job.supervised_top and not _saw_system_calls(report):
        with contextlib.suppress(msgspec.DecodeError):
            report = decode(counter.ask(job.folder, "why"))
    return report


def _saw_system_calls(report: Report) -> bool:
    threads = (thread for process in report.snapshot.samples[-1].processes for thread in process.threads)
    return any(thread.call and not thread.call.inferred for thread in threads)


def watch(observers: Sequence[Observer], seconds: float | None = None) -> list[Diagnosis]:
    """Sample the jobs side by side. With no time given, stop early once nothing more could be learned."""
    window = _WINDOW if seconds is None else max(seconds, 0.3)
    count = min(max(_LEAST_SAMPLES, round(window)), _MOST_SAMPLES)
    series: list[list[Sample]] = [[] for _ in observers]
    for observer in observers:
        observer.thorough = observer.thorough or seconds is not None

    def take_samples() -> None:
        for observer, samples in zip(observers, series, strict=True):
            samples.append(observer.sample())

    def diagnoses() -> list[Diagnosis]:
        return [diagnose(snapshot_of(each.scope.root, own)) for each, own in zip(observers, series, strict=True)]

    with _progress_bar(window if seconds else None) as sleep:
        take_samples()
        began, step = series[-1][0].time, window / (count - 1)
        if seconds is None:
            # A proof rests on what cannot happen and not on how long we watched, so it need not take the window.
            for index in range(1, _ENOUGH_FOR_A_PROOF):
                sleep(max(began + index * _GAP_IN_A_PROOF - time.monotonic(), _LEAST_GAP))
                take_samples()
            found = diagnoses()
            if series[-1][-1].time - began >= window or all(map(_is_settled, found)):
                return found
            for samples in series:
                samples[:] = _spaced(samples, step * _CLOSEST)
        while (last := series[-1][-1].time) - began < window - step / 2 or len(series[-1]) < _ENOUGH_FOR_A_PROOF:
            sleep(max(min(last + step, max(began + window, last + step / 2)) - time.monotonic(), 0))
            take_samples()
    return diagnoses()


def _is_settled(found: Diagnosis) -> bool:
    return found.report.verdict == "hung" or found.job.top is None


def _spaced(samples: Sequence[Sample], least_gap: float) -> list[Sample]:
    """Rates over a shorter time would take a poll for work."""
    kept = list(samples[:1])
    for sample in samples[1:]:
        kept += [sample] * (sample.time - kept[-1].time >= least_gap)
    return kept


@contextlib.contextmanager
def _progress_bar(total: float | None) -> Iterator[Callable[[float], None]]:
    if total is None or not sys.stderr.isatty():
        yield time.sleep
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    with Progress("watching", BarColumn(), TimeRemainingColumn(), console=console, transient=True) as progress:
        task, began = progress.add_task("", total=total), time.monotonic()

        def sleep(seconds: float) -> None:
            until = time.monotonic() + seconds
            while (left := until - time.monotonic()) > 0:
                time.sleep(min(left, 0.1))
                progress.update(task, completed=time.monotonic() - began)

        yield sleep


def _discover(seconds: float | None, native: bool, as_json: bool, path: str | None) -> int:
    if native or path:
        raise UsageError(
            f"{'--native' if native else '--report'} is for one job", "give its pid, which `unhang why` alone lists"
        )
    observers = [job.observer() for job in target.my_jobs()]
    found = watch(observers, seconds) if observers else []
    # An idle server or a sleep is stalled only in name, and a list of them would bury the hang.
    stuck = [
        each.report
        for each in found
        if each.outlook
        and (each.report.verdict == "hung" or not (each.outlook.ordinary or each.outlook.prospect == "serving"))
    ]
    if as_json:
        sys.stdout.buffer.write(files.as_json(stuck))
        return int(bool(stuck))
    for report in stuck:
        show(report)
        print()
    jobs = f"{len(found)} Python job{'' if len(found) == 1 else 's'}"
    if stuck:
        print(f"{len(stuck)} of your {jobs} stuck: pid {', '.join(str(report.snapshot.root) for report in stuck)}")
    else:
        print(f"none of your {jobs} looks stuck" if found else f"user {os.getuid()} has no Python job running")
    return int(bool(stuck))
