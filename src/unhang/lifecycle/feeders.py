"""Keeps a process from waiting, at exit, to send a queue's items to children that it has stopped."""

from __future__ import annotations

import select
import sys
from collections.abc import Collection, Iterator
from multiprocessing import util
from typing import Any

_PATIENCE = 0.5


def _feeders() -> Iterator[tuple[Any, Any]]:
    """Each queue's feeder thread, with the finalizer that will join it."""
    queues = sys.modules.get("multiprocessing.queues")
    for finalizer in list(util._finalizer_registry.values()):  # type: ignore[attr-defined]
        if queues and finalizer._callback is queues.Queue._finalize_join and (thread := finalizer._args[0]()):
            yield thread, finalizer


def abandon_unread(shared: Collection[int]) -> None:
    """Give up on each queue whose descriptor is among these, unless another process could still read it."""
    for thread, finalizer in _feeders():
        ends = [getattr(each, "__self__", None) for each in getattr(thread, "_args", ())]
        reader: Any = next((end for end in ends if getattr(end, "readable", False)), None)
        writer: Any = next((end for end in ends if getattr(end, "writable", False)), None)
        try:
            if reader is None or writer is None or reader.fileno() not in shared:
                continue
            thread.join(_PATIENCE)
            errors = select.poll()
            errors.register(writer, 0)
            reader.close()
        except OSError:
            continue  # the feeder has finished, and closed both
        if errors.poll(0):
            finalizer.cancel()  # it may be waiting for a lock that a killed child holds
