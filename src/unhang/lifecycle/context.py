"""A spawn context whose processes cannot block exit, outlive their parent or fail to start unnoticed."""

from __future__ import annotations

import contextlib
import io
import multiprocessing
import os
import pickle
import signal
import socket
import threading
import weakref
from multiprocessing import popen_spawn_posix, reduction, resource_tracker, spawn, util
from multiprocessing.context import SpawnContext, SpawnProcess, set_spawning_popen
from typing import Any

from unhang.lifecycle import handover, lifeline, stopping
from unhang.lifecycle.child import Entry

_POOLS = ("multiprocessing.pool", "concurrent.futures.process")
_MANAGERS = ("multiprocessing.managers",)

# The task queues of the pools that have started a worker.
_proven_pools: weakref.WeakSet[object] = weakref.WeakSet()


class StartError(multiprocessing.ProcessError, RuntimeError):
    """The child ended before it could run its target. The message holds its traceback, if it had one."""


class _Popen(popen_spawn_posix.Popen):
    _fds: list[int]

    def _launch(self, process: Any) -> None:
        preparation = spawn.get_preparation_data(process.name)
        payload = io.BytesIO()
        set_spawning_popen(self)
        try:
            reduction.dump(preparation, payload)
            reduction.dump(process, payload)
        finally:
            set_spawning_popen(None)

        home = getattr(getattr(process, "_target", None), "__module__", None)
        pool = process._args[0] if home in _POOLS and process._args else None
        child = stopping.Child(
            process.name,
            grace=float(process.grace if isinstance(process, Process) else Process.grace),
            request=stopping.REQUEST,
            ours=isinstance(process, Process),
            pooled=home in _POOLS + _MANAGERS,
            starter=None if threading.current_thread() is threading.main_thread() else threading.current_thread(),
        )
        with self._spawn(preparation["sys_path"]) as channel:
            stopping.adopt(self, child)
            try:
                # A pool's workers all load the same things, so the rest can start side by side. An exception would
                # also kill the thread that replaces them, whereas a pool knows what to do about a dead worker.
                self._hand_over(channel, payload.getbuffer(), process.name, confirm=pool not in _proven_pools)
            except BaseException:
                self.kill()
                super().wait()
                self.close()
                raise
        if pool is not None:
            _proven_pools.add(pool)

    def _spawn(self, sys_path: list[str]) -> socket.socket:
        """Start multiprocessing's usual command line, and have it run our Entry before any code of the user's."""
        tracker = resource_tracker.getfd()
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            self.sentinel, their_sentinel = _keep(os.pipe(), ours, theirs)
            their_pipe, pipe = _keep(os.pipe(), theirs, ours)
            held, their_lifeline = lifeline.create()
            ours.callback(lifeline.release, held)
            theirs.callback(os.close, their_lifeline)
            channel, their_channel = socket.socketpair()
            ours.enter_context(channel)
            theirs.enter_context(their_channel)

            entry = Entry(_CONTEXT, their_channel.fileno(), their_lifeline, threading.get_native_id() == os.getpid())
            command = spawn.get_command_line(tracker_fd=tracker, pipe_handle=their_pipe)
            passed = [*self._fds, tracker, their_sentinel, their_pipe, their_lifeline, entry.channel]
            self.pid = util.spawnv_passfds(spawn.get_executable(), command, passed)  # type: ignore[arg-type]
            lifeline.tie(their_lifeline, self.pid)
            theirs.close()
            with contextlib.suppress(BrokenPipeError), open(pipe, "wb", closefd=False) as file:
                file.write(pickle.dumps({"sys_path": sys_path}) + pickle.dumps(entry))
            self.finalizer = util.Finalize(self, ours.pop_all().close)
        return channel

    def _hand_over(self, channel: socket.socket, payload: memoryview, name: str, confirm: bool) -> None:
        def has_ended() -> bool:
            return self.poll() is not None

        if not confirm:
            handover.stop_listening(channel)
        handover.send(channel, payload, has_ended, listen=confirm)
        answer = handover.answer(channel, self.pid, has_ended) if confirm else None
        if answer is None or answer == handover.LOADED:
            return
        super().wait(stopping.GRACE)
        stopping.stop([self])
        if answer:
            problem = f"failed while it loaded its target and arguments:\n\n{answer.decode(errors='replace').rstrip()}"
        else:
            problem = f"{_ending(self.returncode)} before it had loaded its target and arguments"
        raise StartError(f"{name} (pid {self.pid}) {problem}")

    def terminate(self) -> None:
        # At exit a pool terminates its workers and then joins them, however long that takes.
        if util.is_exiting():
            stopping.ask(self)
        else:
            super().terminate()

    def wait(self, timeout: float | None = None) -> int | None:
        if timeout is None and stopping.was_asked(self):
            stopping.stop([self])
        return super().wait(timeout)


def _keep(ends: tuple[int, int], *owners: contextlib.ExitStack) -> tuple[int, int]:
    for end, owner in zip(ends, owners, strict=True):
        owner.callback(os.close, end)
    return ends


def _ending(status: int | None) -> str:
    if status is None or status >= 0:
        return "ended" if status is None else f"exited with status {status}"
    names = {each.value: each.name for each in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"


class Process(SpawnProcess):
    """`multiprocessing.Process`, as `get_context` describes it."""

    grace: float = stopping.GRACE
    """The seconds that it gets to stop once it is asked to. Set it on the class, or on a process before `start()`."""

    @staticmethod
    def _Popen(process_obj: Any) -> _Popen:
        return _Popen(process_obj)


class Context(SpawnContext):
    Process = Process
    StartError = StartError


_CONTEXT = Context()


def get_context() -> Context:
    """Return a spawn context, for use wherever `multiprocessing.get_context("spawn")` is.

    Its processes may have children, even as daemons. Those still running at exit are asked to stop, and then ended,
    before anything joins them. They end when their parent is killed. `start()` raises `StartError` if the child dies
    while it imports the main module or unpickles its arguments.
    """
    return _CONTEXT
