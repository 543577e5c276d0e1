"""Reads an iterable ahead in a background thread that never holds up exit."""

from __future__ import annotations

import contextvars
import operator
import os
import queue
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

from unhang.lifecycle import exiting

_T = TypeVar("_T")
_T_co = TypeVar("_T_co", covariant=True)

_ITEM_PATIENCE = 1.0  # for the item in hand, after which the source counts as stuck
_CLOSE_PATIENCE = 5.0  # for the source's own clean-up, at exit
_END = object()

_readers: set[_Reader] = set()
os.register_at_fork(after_in_child=_readers.clear)


class _Reader:
    """The thread's half. It has no reference to the iterator, so that dropping the iterator can stop it.

    It uses simple queues and no lock, since `stop` may be called by the garbage collector at any point in any thread.
    """

    def __init__(self, source: Iterator[Any], size: int) -> None:
        self.source: Iterator[Any] | None = source
        self.size = size
        self.ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.taken: queue.SimpleQueue[None] = queue.SimpleQueue()
        self.errors: list[BaseException] = []
        self.close_errors: list[BaseException] = []
        self.stopped = self.stopped_by_exit = self.closing = self.full = self.dropped = False
        self.thread = threading.Thread(
            target=contextvars.copy_context().run, args=(self.read_ahead,), name="prefetch", daemon=True
        )

    def read_ahead(self) -> None:
        try:
            self._fill()
        except StopIteration:
            pass
        except BaseException as error:
            self.errors.append(error)
        self.closing = True
        try:
            if close := getattr(self.source, "close", None):
                close()
        except BaseException as error:
            self.close_errors.append(error)
        self.source = close = None  # some sources, such as a DataLoader's iterator, clean up only when dropped
        self.ready.put(_END)
        _readers.discard(self)
        if self.dropped:
            _raise_once(self.close_errors)

    def _fill(self) -> None:
        room = self.size
        while self.source is not None and not self.stopped:
            if room:
                room -= 1
                self.ready.put(next(self.source))
            else:
                self.full = True
                self.taken.get()
                self.full = False
                room += 1

    def stop(self) -> None:
        self.stopped = True
        self.taken.put(None)
        self.ready.put(_END)

    def drop(self) -> None:
        """Nobody is left to catch a failure to close, so whichever thread comes last has Python print it."""
        self.dropped = True
        self.stop()
        _raise_once(self.close_errors)

    def settle(self, since: float) -> None:
        """Wait until it is between items, with no room for more."""
        while not (self.closing or (self.full and self.taken.empty())) and time.monotonic() < since + _ITEM_PATIENCE:
            time.sleep(0.01)

    def join(self, since: float, close_patience: float | None) -> None:
        if self.thread is threading.current_thread():
            return
        self.thread.join(since + _ITEM_PATIENCE - time.monotonic())
        if self.full or self.closing:
            self.thread.join(close_patience and since + close_patience - time.monotonic())


class Prefetch(Generic[_T_co]):
    """The iterator that `prefetch` returns. As a context manager it closes itself."""

    def __init__(self, source: Iterator[_T_co], size: int) -> None:
        self._pid = os.getpid()
        self._reader = _Reader(source, size)
        weakref.finalize(self, self._reader.drop).atexit = False
        exiting.add_stopper(_close_all, rank=0)
        self._reader.thread.start()
        _readers.add(self._reader)
        if self._reader.source is None:
            _readers.discard(self._reader)  # it has finished already

    def __iter__(self) -> Prefetch[_T_co]:
        return self

    def __next__(self) -> _T_co:
        reader, ready = self._reader, self._reader.ready
        if self._pid != os.getpid():
            raise RuntimeError("this prefetch's thread stayed in the parent of a fork; call prefetch in the child")
        if not reader.stopped:
            reader.taken.put(None)  # first, so that an interrupt cannot lose the room and leave both sides waiting
            item: _T_co = ready.get()
            if item is not _END:
                return item
            ready.put(_END)  # for the next caller
        if reader.stopped_by_exit:
            # StopIteration would pass for the end of the data. SystemExit ends a thread without a word.
            if threading.current_thread().daemon:
                raise SystemExit
            raise RuntimeError("this prefetch was closed at exit; use it in before_exit rather than in atexit")
        if not reader.stopped:
            _raise_once(reader.errors)
            _raise_once(reader.close_errors)
        raise StopIteration

    def close(self) -> None:
        """Stop reading and close the source. If that is stuck in an item, return; it is closed when it comes back."""
        reader = self._reader
        if self._pid != os.getpid() or reader.stopped:
            return
        reader.stop()
        reader.join(time.monotonic(), None)
        reader.ready = queue.SimpleQueue()  # frees the items; whoever waits on the old queue finds the end there
        reader.ready.put(_END)
        _raise_once(reader.close_errors)

    def __enter__(self) -> Prefetch[_T_co]:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def prefetch(iterable: Iterable[_T], size: int = 1) -> Prefetch[_T]:
    """Iterate over `iterable` in a background thread, at most `size` items ahead.

    The source's exceptions are raised here, in their place among the items. The source's iterator is closed when it
    ends or fails, when this one is closed or dropped, and at exit.
    """
    if operator.index(size) < 1:
        raise ValueError(f"size is {size}; prefetch needs room for at least 1 item")
    return Prefetch(iter(iterable), size)


def _raise_once(errors: list[BaseException]) -> None:
    try:
        error = [errors.pop()]
    except IndexError:
        return
    raise error.pop()  # a variable that held it would tie it to its own traceback, and keep the iterator alive


def _close_all(threads_run: bool) -> bool:
    readers = [reader for reader in _readers.copy() if not reader.stopped_by_exit]
    since = time.monotonic()
    if threads_run:  # and any of them may be reading
        for reader in readers:
            reader.settle(since)  # children are stopped next, and a source that waited for one could never be closed
        return bool(readers)
    for reader in readers:
        reader.stopped_by_exit = True
        reader.stop()
    for reader in readers:
        reader.join(since, _CLOSE_PATIENCE)
    for reader in readers:
        _raise_once(reader.close_errors)
    return False
