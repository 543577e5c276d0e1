"""Flushes the job's open files before module teardown, where a hang can only be ended by a signal that loses them."""

from __future__ import annotations

import sys


def _writes_regular_files() -> bool:
    os, stat = sys.modules["os"], sys.modules["stat"]
    for fd in map(int, os.listdir("/dev/fd")):
        try:
            if fd > 2 and stat.S_ISREG(os.fstat(fd).st_mode):
                os.write(fd, b"")  # fails unless it is open for writing
                return True
        except OSError:
            continue
    return False


def flush_files() -> None:
    """Only regular files, since a pipe can block."""
    if not _writes_regular_files():
        return
    gc, io, os, stat = (__import__(name) for name in ("gc", "_io", "os", "stat"))
    kinds = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    # From 3.12 these are heap types, which their instances refer to; that search is ten times faster.
    for file in gc.get_referrers(*kinds) if sys.version_info >= (3, 12) else gc.get_objects():
        try:
            buffer = file.buffer if type(file) is io.TextIOWrapper else file
            is_plain = type(buffer) in kinds and type(buffer.raw) is io.FileIO
            if is_plain and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                file.flush()
        except (OSError, ValueError, RuntimeError, AttributeError):
            continue
