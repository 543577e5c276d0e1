"""Turns a pid that the user typed into a job to look at."""

from __future__ import annotations

import contextlib
import os
import re

import psutil

from unhang.errors import UsageError
from unhang.observe import procfs
from unhang.observe.python.runtime import find_runtime
from unhang.render.text import printable

_PYTHON = re.compile(r"(?i)python|pypy")


def existing(text: str) -> psutil.Process:
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 1 << 31):
        raise UsageError(f"{text!r} is not a process id", "find the job's with `pgrep -af python`")
    pid = int(text)
    group = procfs.table(f"/proc/{pid}/status").get("Tgid", str(pid))
    if group != str(pid):
        raise UsageError(f"{pid} is a thread of process {group}", f"use {group} instead")
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1:
            raise UsageError(
                f"process {pid} has already ended and is a zombie",
                f"look at its parent, {process.ppid()}, which has not waited for it",
            )
        if os.geteuid() not in (0, process.uids().real):
            raise UsageError(f"process {pid} belongs to {process.username()}", "run unhang as that user or with sudo")
    except psutil.NoSuchProcess:
        raise UsageError(f"there is no process {pid}", "find the job's with `pgrep -af python`") from None
    return process


def is_python(process: psutil.Process) -> bool:
    if find_runtime(process.pid, procfs.mappings(process.pid)):
        return True
    with contextlib.suppress(psutil.Error):
        return bool(_PYTHON.match(process.name()) or _PYTHON.match(os.path.basename(process.exe())))
    return False


def job_of(text: str) -> psutil.Process:
    """A shell or `make` will do, so long as Python runs somewhere below it."""
    process = existing(text)
    try:
        if not any(is_python(each) for each in (process, *process.children(recursive=True)) if each.pid != os.getpid()):
            name = printable(process.name())
            raise UsageError(
                f"process {process.pid} ({name}) is not Python and has no Python below it",
                "give the pid of a Python job",
            )
    except psutil.NoSuchProcess:
        raise UsageError(f"process {process.pid} has just ended", "there is nothing left to explain") from None
    return process
