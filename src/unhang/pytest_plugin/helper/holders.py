"""Descendants that outlive pytest and hold its output open, so that CI or xdist's controller would wait for ever."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from unhang.pytest_plugin.board import MARK_VARIABLE
from unhang.pytest_plugin.helper.subject import Subject
from unhang.supervise.parent.launch import contents

if TYPE_CHECKING:
    import psutil

MOST_GRACES = 10  # for what is still at work
_BUSY_SHARE = 0.08
_LEAST_WATCH = 0.5
_TO_LEAVE = 3.0
_PF_FORKNOEXEC = 0x40
_ROUNDS = 3  # a dying process may yet start another


def writable_channels(pid: int, fds: Iterable[int] | None = None) -> set[str]:
    """Return the pipes and sockets that a process can write to, as /proc names them."""
    found = set()
    with contextlib.suppress(OSError):
        for fd in os.listdir(f"/proc/{pid}/fd") if fds is None else fds:
            with contextlib.suppress(OSError):
                path = f"/proc/{pid}/fd/{fd}"
                link = os.readlink(path)
                if link.startswith(("pipe:", "socket:")) and os.lstat(path).st_mode & stat.S_IWUSR:
                    found.add(link)
    return found


def settle(subject: Subject, grace: float, say: Callable[[str], None]) -> None:
    """Give them the grace, or longer while they work, then name and end them."""
    if not (holders := _find(subject)):
        return
    watch = max(grace, _LEAST_WATCH)
    for _ in range(MOST_GRACES):
        used = _cpu_seconds(holders)
        _wait_for(holders, watch)
        holders = _find(subject)
        if not holders or _cpu_seconds(holders) - used < watch * _BUSY_SHARE:
            break
    for attempt in range(_ROUNDS):
        # multiprocessing's helpers clean up after the others, and then leave.
        chosen = [each for each in holders if not _is_helper(each)] or (holders if attempt else [])
        if chosen:
            names = ", ".join(map(_name, chosen))
            say(f"unhang: pytest has ended, but its output is held open by {names}; ending it")
        for end in ("terminate", "kill"):
            for process in chosen:
                with _gone_is_fine():
                    getattr(process, end)()  # psutil checks that the pid is still that process's
            _wait_for(chosen, _TO_LEAVE)
        _wait_for(holders, _TO_LEAVE)
        holders = _find(subject)


def _find(subject: Subject) -> list[psutil.Process]:
    """A neighbour in a pipeline, or another job of `make`, may hold the same pipe and is none of ours."""
    pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()] if subject.outputs else []
    marked = {pid for pid in pids if _is_marked(pid, subject)}
    holding = [pid for pid in {*marked, *subject.descendants} if writable_channels(pid) & subject.outputs]
    found = []
    for pid in holding:
        import psutil

        with _gone_is_fine():
            process = psutil.Process(pid)
            is_ours = pid in marked or abs(process.create_time() - subject.descendants[pid]) < 1.5
            if is_ours and "UNHANG_HELPER" not in process.environ():
                found.append(process)
    return found


def _is_marked(pid: int, subject: Subject) -> bool:
    """An exec keeps the variable, and a fork the board."""
    folder = os.fsencode(subject.folder.path)
    variables = contents(f"/proc/{pid}/environ").split(b"\0")
    if any(each.startswith(MARK_VARIABLE.encode()) and folder + b":" in each for each in variables):
        return True
    flags = contents(f"/proc/{pid}/stat").rpartition(b")")[2].split()[6:7]
    forked = any(int(each) & _PF_FORKNOEXEC for each in flags)
    return forked and os.path.basename(folder) + b"/board" in contents(f"/proc/{pid}/maps")


def _gone_is_fine() -> contextlib.suppress:
    import psutil

    return contextlib.suppress(psutil.Error)


def _wait_for(processes: list[psutil.Process], seconds: float) -> None:
    until = time.monotonic() + seconds
    while any(map(_is_alive, processes)) and time.monotonic() < until:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    with _gone_is_fine():
        return process.is_running() and process.status() != "zombie"
    return False


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with _gone_is_fine():
            total += sum(process.cpu_times()[:4])
    return total


def _words(process: psutil.Process) -> list[str]:
    with _gone_is_fine():
        return process.cmdline()
    return []


def _is_helper(process: psutil.Process) -> bool:
    return any("resource_tracker import main" in word for word in _words(process))


def _name(process: psutil.Process) -> str:
    from unhang.observe.masking import mask_arguments
    from unhang.render.words import printable

    program, *arguments = mask_arguments(_words(process)) or ("?",)
    return f"`{printable(' '.join([os.path.basename(program), *arguments]))[:80]}` (pid {process.pid})"
