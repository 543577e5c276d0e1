"""The child's side: loads the process object, says how that went, and stops when asked."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
import traceback
from dataclasses import dataclass
from multiprocessing import resource_tracker, spawn, util
from multiprocessing.context import BaseContext
from types import FrameType
from typing import Any, NoReturn

from unhang.lifecycle import handover, lifeline, stopping

# Where an exiting process waits for its threads, and for someone to read what it has put on a queue.
_EXIT_WAITS = {("threading", "_shutdown"), ("multiprocessing.queues", "_finalize_join")}


@dataclass
class Entry:
    """Takes the place of the process object in multiprocessing's own start-up, which calls `_bootstrap` on it."""

    context: BaseContext
    channel: int
    lifeline: int
    started_by_main_thread: bool
    _requests: int = 0
    _interrupted: bool = False
    _stage: str = "main code"

    def _bootstrap(self, parent_sentinel: int) -> int:
        signal.signal(stopping.REQUEST, self._on_request)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [stopping.REQUEST])
        _ignore_requests_in_teardown()
        lifeline.hold(self.lifeline, self.started_by_main_thread)
        # A program that this one runs would keep the tracker alive, and some Pythons wait for the tracker at exit.
        os.set_inheritable(resource_tracker.getfd() or 0, False)
        try:
            process = self._load()
            exitcode: int = self._run(process, parent_sentinel) if process else 1
        finally:
            self._stage = "atexit"
        return exitcode or (stopping.STOPPED if self._interrupted else 0)

    def _load(self) -> Any:
        current: Any = multiprocessing.current_process()
        with socket.socket(fileno=self.channel) as channel, channel.makefile("rb") as parent:
            channel.set_inheritable(False)
            channel.setblocking(True)
            current._inheriting = True  # as multiprocessing does, to catch a main module that has no guard
            try:
                spawn.prepare(pickle.load(parent))
                process = pickle.load(parent)
            except BaseException:
                self._stage = "exit"
                report = traceback.format_exc()
                if not self._interrupted and not _tell(channel, report.encode(errors="backslashreplace")):
                    sys.stderr.write(report)
                return None
            finally:
                del current._inheriting
            _tell(channel, handover.LOADED)
            return process

    def _run(self, process: Any, parent_sentinel: int) -> int:
        main_code = process.run

        def run() -> None:
            try:
                # multiprocessing forbids a daemon to have children, lest they be orphaned. These will not be.
                if process._config.pop("daemon", False):
                    stopping.stop_all_at_exit()
                stopping.arm()
                # As with any start method, the one that made a process is the default inside it.
                multiprocessing.context._default_context._actual_context = self.context  # type: ignore[attr-defined]
                main_code()
            finally:
                self._stage = "exit"

        vars(process)["run"] = run
        return process._bootstrap(parent_sentinel)  # type: ignore[no-any-return]

    def _on_request(self, number: int, frame: FrameType | None) -> None:
        """The second request comes when the grace is over, a moment before SIGKILL."""
        self._requests += 1
        stopping.stop_all_at_exit()
        if self._stage == "main code":
            if self._requests == 1 and _is_leaving(sys.exc_info()[1]):
                return
            if self._requests == 1 and callable(signal.getsignal(signal.SIGTERM)):
                signal.pthread_kill(threading.get_ident(), signal.SIGTERM)  # it has its own way of stopping
                return
            self._interrupted = True
            raise SystemExit(stopping.STOPPED)
        # Its clean-up is under way, and is left to finish unless it only waits.
        places = [(each.f_globals.get("__name__"), each.f_code.co_name) for each, _ in traceback.walk_stack(frame)]
        if ("multiprocessing.util", "_exit_function") in places and places[0][0] == "multiprocessing.popen_fork":
            stopping.ask_all()
        elif self._requests > 1 and _EXIT_WAITS.intersection(places):
            self._leave()

    def _leave(self) -> NoReturn:
        try:
            if self._stage != "atexit":
                atexit._run_exitfuncs()
            util._flush_std_streams()  # type: ignore[attr-defined]
        finally:
            os._exit(stopping.STOPPED)


def _is_leaving(handled: BaseException | None) -> bool:
    """Ctrl-C reaches a child as well as its parent, whose request must not cut short the `finally` that it set off."""
    seen = set()
    while handled and id(handled) not in seen:
        if isinstance(handled, (KeyboardInterrupt, SystemExit)):
            return True
        seen.add(id(handled))
        handled = handled.__context__
    return False


def _ignore_requests_in_teardown() -> None:
    """Python then drops its handlers, and a request would kill it. This must follow multiprocessing's own handler."""
    join_children = util._exit_function  # type: ignore[attr-defined]
    atexit.unregister(join_children)
    atexit.register(signal.signal, stopping.REQUEST, signal.SIG_IGN)
    atexit.register(join_children)


def _tell(channel: socket.socket, message: bytes) -> bool:
    try:
        channel.sendall(message, handover.NO_SIGPIPE)
    except OSError:
        return False
    with contextlib.suppress(OSError):
        channel.shutdown(socket.SHUT_WR)
    return True
