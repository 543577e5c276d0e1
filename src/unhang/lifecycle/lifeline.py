"""Ends a child when its parent dies.

The parent holds one end of a socket pair, and the kernel sends the child SIGKILL when that end closes. This needs no
thread and no interpreter lock in the child, and, unlike PR_SET_PDEATHSIG, does not fire when the thread that started
the child ends. It is no pipe, because before Linux 5.6 a tool that opened the pipe through /proc would set it off.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket
import sys
import threading

_PR_SET_PDEATHSIG = 1
_SET_SIGNAL: int | None = getattr(fcntl, "F_SETSIG", None)

_held: set[int] = set()
_forking = threading.RLock()  # no fork may come between making an end and listing it


def create() -> tuple[int, int]:
    """Return the parent's end and the child's."""
    with _forking:
        ours, theirs = (end.detach() for end in socket.socketpair())
        _held.add(ours)
    return ours, theirs


def release(ours: int) -> None:
    _held.discard(ours)
    os.close(ours)


def tie(theirs: int, pid: int) -> None:
    """In the parent, so that it holds from the child's first instruction."""
    if _SET_SIGNAL:
        fcntl.fcntl(theirs, fcntl.F_SETOWN, pid)
        fcntl.fcntl(theirs, _SET_SIGNAL, signal.SIGKILL)
        fcntl.fcntl(theirs, fcntl.F_SETFL, fcntl.fcntl(theirs, fcntl.F_GETFL) | os.O_ASYNC)


def hold(theirs: int, started_by_main_thread: bool) -> None:
    """In the child."""
    os.set_blocking(theirs, True)
    if not fcntl.fcntl(theirs, fcntl.F_GETFL) & os.O_ASYNC:
        threading.Thread(target=_watch_parent, args=(theirs,), name="lifeline", daemon=True).start()
    if started_by_main_thread and sys.platform == "linux":
        # That thread lasts as long as its process. This covers a fork made by C code, which keeps the parent's end.
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _watch_parent(theirs: int) -> None:
    os.read(theirs, 1)
    os.kill(os.getpid(), signal.SIGKILL)


def _drop_in_fork() -> None:
    global _forking
    _forking = threading.RLock()
    while _held:
        with contextlib.suppress(OSError):
            os.close(_held.pop())


os.register_at_fork(
    before=lambda: _forking.acquire(), after_in_parent=lambda: _forking.release(), after_in_child=_drop_in_fork
)
