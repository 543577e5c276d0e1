"""Sends a new child its process object, and learns whether it could load it."""

from __future__ import annotations

import contextlib
import select
import socket
import time
from collections.abc import Callable

from unhang.lifecycle import family

LOADED = b"\0"  # anything else is a traceback
NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)
_POLL_MS = 100
_IDLE_SECONDS = 5.0
_IDLE_CPU_SHARE = 0.05


class _Idleness:
    """A child may wait, as it loads, for something that its parent does only after `start()` has returned."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.since, self.cpu_then = time.monotonic(), 0.0

    def has_lasted(self) -> bool:
        cpu, now = family.cpu_seconds_if_asleep(self.pid), time.monotonic()
        if cpu is not None and cpu - self.cpu_then > _IDLE_CPU_SHARE * _IDLE_SECONDS:
            self.since, self.cpu_then = now, cpu
        return cpu is not None and now - self.since > _IDLE_SECONDS


def send(channel: socket.socket, payload: memoryview, has_ended: Callable[[], bool], listen: bool) -> None:
    """Return early if the child answers or ends, as it will then read no more."""
    channel.setblocking(False)
    events = select.poll()
    events.register(channel, select.POLLOUT | (select.POLLIN if listen else 0))
    while payload:
        ready = events.poll(_POLL_MS)
        if (ready and ready[0][1] != select.POLLOUT) or (not ready and has_ended()):
            return
        try:
            payload = payload[channel.send(payload[: 1 << 20], NO_SIGPIPE) :]
        except BlockingIOError:
            continue
        except ConnectionError:
            return


def answer(channel: socket.socket, pid: int, has_ended: Callable[[], bool]) -> bytes | None:
    """LOADED, a traceback, nothing if the child died, or None if it is waiting for something."""
    events, idleness = select.poll(), _Idleness(pid)
    events.register(channel, select.POLLIN)
    received, last_look, ended = b"", False, False
    while received != LOADED:
        try:
            part = channel.recv(1 << 16)
        except BlockingIOError:
            part = None
        except ConnectionError:
            break
        received += part or b""
        if part == b"" or (part is None and last_look):
            break
        if part is None and not events.poll(_POLL_MS):
            # Its own children may hold the channel open, so its death need not end the stream.
            ended = has_ended()
            last_look = ended or (not received and idleness.has_lasted())
            if last_look:
                stop_listening(channel)
    return received if received or ended or not last_look else None


def stop_listening(channel: socket.socket) -> None:
    """The child then cannot send its traceback, and prints it."""
    with contextlib.suppress(OSError):
        channel.shutdown(socket.SHUT_RD)
