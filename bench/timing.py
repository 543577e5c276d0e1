"""Starts jobs, times commands against each other, and ends everything that it started."""

import contextlib
import os
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def timed(*command):
    began = time.perf_counter()
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with process.stdout:
        output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Run(time.perf_counter() - began, usage.ru_maxrss / 1024, output.decode())


def silent(*command):
    """Time a command that must succeed, with its output going nowhere."""
    began = time.perf_counter()
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return Run(time.perf_counter() - began, 0, "")


def in_turns(rounds, *measurements):
    """Run each in turn, so that a change in the machine's load falls on all alike. Return each one's median run."""
    runs = [[] for _ in measurements]
    for turn in range(rounds):
        for own, measure in list(zip(runs, measurements, strict=True))[:: -1 if turn % 2 else 1]:
            own.append(measure())
    return [
        Run(statistics.median(r.seconds for r in own), statistics.median(r.megabytes for r in own), own[-1].output)
        for own in runs
    ]


@contextlib.contextmanager
def started(*command, says=b"ready"):
    job = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        if says and job.stdout.readline().strip() != says:
            raise RuntimeError(f"{command} did not start; check `ulimit -u` and `ulimit -n`")
        yield job
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)
        job.communicate()
