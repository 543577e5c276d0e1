"""How pytest and its helpers talk: a private folder, with a board on which pytest posts what it is doing."""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import time
from types import SimpleNamespace
from typing import Literal, NamedTuple

MARK_VARIABLE = "UNHANG_TESTS"  # by which a descendant is known even as an orphan
_SIZE = 4096

# Bound early, and where pyfakefs and freezegun do not look: tests mock these while we still need them.
real = SimpleNamespace(
    **{
        name: getattr(os, name) for name in ("open", "read", "write", "close", "unlink", "replace", "getpid", "listdir")
    },
    monotonic=time.monotonic,
    sleep=time.sleep,
    dumps=json.dumps,
)


class Post(NamedTuple):
    serial: int = 0  # one for each stretch, so that a request can never be taken for a later one
    doing: Literal["", "test", "waiting for workers", "done", "exiting"] = ""
    name: str = ""
    stall: float | None = None
    watched: bool = True  # False once a debugger is in use
    deadline: float | None = None  # at which pytest-timeout fires
    overdue: bool = False  # its alarm has come, and waits for a diagnosis
    by_alarm: bool = False  # the handler of SIGALRM is pytest-timeout's
    runners: tuple[int, ...] = ()  # threads that only serve pytest
    workers: tuple[int, ...] = ()


class Folder:
    """Nothing here raises: without its files the plugin does less, and the tests go on."""

    def __init__(self, path: str) -> None:
        self.path = path

    def read(self, name: str) -> str:
        try:
            fd = real.open(f"{self.path}/{name}", os.O_RDONLY)
            try:
                return str(real.read(fd, 1 << 20).decode("utf-8", "replace"))
            finally:
                real.close(fd)
        except OSError:
            return ""

    def take(self, name: str) -> str:
        text = self.read(name)
        with contextlib.suppress(OSError):
            real.unlink(f"{self.path}/{name}")
        return text

    def write(self, name: str, text: str, in_place: bool = False) -> bool:
        """Whole or not at all, unless `in_place`, which is for a reader that has the file open."""
        path = f"{self.path}/{name}"
        draft = path if in_place else f"{path}.draft"
        try:
            fd = real.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            try:
                real.write(fd, text.encode("utf-8", "backslashreplace"))
            finally:
                real.close(fd)
            real.replace(draft, path)
        except OSError:
            return False
        return True

    def post(self) -> Post | None:
        """Return None if the board was caught being written, or is gone."""
        try:
            return Post(*json.loads(self.read("board").partition("\n")[0]))
        except (ValueError, TypeError):
            return None

    def diagnosis(self, serial: int) -> str:
        number, _, text = self.read("diagnosis").partition("\n")
        return text if number == str(serial) else ""


class Board:
    """Mapped into memory, so that a post costs no system call, and so that a forked child can be known by it."""

    def __init__(self, folder: Folder) -> None:
        with open(f"{folder.path}/board", "w+b", buffering=0) as file:
            file.write(b"\n" * _SIZE)  # a hole would mean SIGBUS on a full disk
            self._memory = mmap.mmap(file.fileno(), _SIZE)

    def pin(self, post: Post) -> None:
        line = real.dumps(post._replace(name=post.name[:200])).encode()[: _SIZE - 1] + b"\n"
        self._memory[: len(line)] = line

    def close(self) -> None:
        self._memory.close()
