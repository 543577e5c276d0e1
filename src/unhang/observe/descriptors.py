"""A process's open descriptors, from /proc."""

from __future__ import annotations

import os
import re

from unhang.model.snapshot import Descriptor, DescriptorKind
from unhang.observe import procfs
from unhang.observe.masking import encodable

_ANONYMOUS: dict[str, DescriptorKind] = {
    "anon_inode:[eventfd]": "eventfd",
    "anon_inode:[timerfd]": "timerfd",
    "anon_inode:[pidfd]": "pidfd",
    "anon_inode:[eventpoll]": "epoll",
}
_TERMINAL = re.compile(r"/dev/(pts/|ptmx|tty|console)")


def links(pid: int) -> dict[int, str] | None:
    """Return what each descriptor points at, or None if we may not look."""
    try:
        names = os.listdir(f"/proc/{pid}/fd")
    except OSError:
        return None
    found = {}
    for name in names:
        try:
            found[int(name)] = os.readlink(f"/proc/{pid}/fd/{name}")
        except PermissionError:
            return None
        except OSError:
            continue
    return found


def link_key(link: str) -> str:
    return link.replace("[", "").rstrip("]") if link.startswith(("pipe:[", "socket:[")) else ""


def descriptors(pid: int) -> tuple[Descriptor, ...] | None:
    found = links(pid)
    if found is None:
        return None
    return tuple(filter(None, (describe(pid, fd, link) for fd, link in sorted(found.items()))))


def describe(pid: int, fd: int, link: str) -> Descriptor | None:
    info = procfs.table(f"/proc/{pid}/fdinfo/{fd}")
    if "flags" not in info:
        return None
    kind, key = _identify(link, info)
    mode = int(info["flags"], 8) & os.O_ACCMODE
    return Descriptor(
        fd=fd,
        kind=kind,
        key=key,
        readable=mode != os.O_WRONLY,
        writable=mode != os.O_RDONLY,
        path=encodable(link) if link.startswith("/") else "",
        position=int(info.get("pos", 0)),
        pid=int(info["Pid"]) if kind == "pidfd" and "Pid" in info else None,
        locked="lock" in info,
    )


def _identify(link: str, info: dict[str, str]) -> tuple[DescriptorKind, str]:
    if key := link_key(link):
        return ("pipe" if key.startswith("pipe") else "socket"), key
    if link in _ANONYMOUS:
        return _ANONYMOUS[link], f"eventfd:{info['eventfd-id']}" if "eventfd-id" in info else ""
    if _TERMINAL.match(link):
        # Only the master's side has an index.
        return "terminal", f"terminal:/dev/pts/{info['tty-index']}" if "tty-index" in info else f"terminal:{link}"
    if link.startswith("/") and (not link.startswith("/dev/") or link.startswith("/dev/shm/")):
        # Not from `stat`, which blocks on a network filesystem whose server is gone.
        return "file", f"file:{info.get('ino') or encodable(link)}:{encodable(os.path.basename(link))}"
    return "other", ""


def epoll_set(pid: int, fd: int) -> list[tuple[int, int]]:
    """Return the descriptors in an epoll set, each with its event mask."""
    text = procfs.read(f"/proc/{pid}/fdinfo/{fd}") or b""
    return [(int(member), int(events, 16)) for member, events in re.findall(rb"tfd:\s*(\d+) events:\s*(\w+)", text)]
