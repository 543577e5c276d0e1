"""What a thread waits for, by its frames alone."""

from __future__ import annotations

import re
from dataclasses import replace

from unhang.diagnose import libraries
from unhang.diagnose.job import Party
from unhang.diagnose.wait import Wait

RUNNING = Wait("running", "is running")
UNKNOWN = Wait("unknown", "stands in ordinary code")
OPAQUE = Wait("native", "is idle in a built-in call (a sleep, a lock or a read)")
LOCK = Wait("lock", "waits for a lock")
SHARED_LOCK = Wait("lock", "waits for a multiprocessing lock", shared=True)
TURN = Wait("input", "waits for its turn to read a multiprocessing queue", shared=True)
SHUTDOWN = Wait("join", "waits for its non-daemon threads to end")
TRACKER = Wait("child", "waits for the resource tracker to exit")
FORK_SERVER = Wait("child", "waits for the fork server to exit")
OUTPUT = Wait("read", "waits for the end of a child's output", shared=True)
START = Wait("write", "waits for a new child to read its arguments", shared=True)
EXEC = Wait("child", "waits for a new child to start its program")
FUTURE = Wait("result", "waits for a future")
POOL_RESULT = Wait("result", "waits for a result from a pool")
TASK_RESULTS = Wait("result", "waits for the results of its executor's tasks")
BARRIER = Wait("completion", "waits at a barrier for the other parties")
ACKNOWLEDGEMENT = Wait("completion", "waits for a sleeper to acknowledge its wake-up", shared=True)
EVENT_LOOP = Wait("event", "waits in its event loop")
SERVING = Wait("read", "waits for connections", outside="listener")
_CHILD = Wait("child", "waits for a child to exit")
DRAINED = Wait("completion", "waits until each item of a queue is marked done")
_ITEM = Wait("input", "waits for an item from a queue")
_SLEEP = Wait("sleep", "sleeps", timed=True)
_TIMER = Wait("sleep", "waits for its timer", timed=True)
_NETWORK = Wait("read", "waits for a network peer", outside="network")
_READ = Wait("read", "waits to read from a pipe", shared=True)
_WRITE = Wait("write", "waits for room in a pipe", shared=True)
_FILE_LOCK = Wait("file-lock", "waits for a file lock", outside="outsider")
_TERMINAL = Wait("read", "waits for its standard input", outside="terminal")
_SIGNAL = Wait("sleep", "waits for a signal", outside="signal")

# The standard library's functions that block when they are innermost.
_LEAVES: dict[str, dict[str, Wait]] = {
    "threading": {
        "wait": Wait("event", "waits for an event or a condition"),
        "_shutdown": SHUTDOWN,
        **dict.fromkeys(["join", "_wait_for_tstate_lock"], Wait("join", "waits for a thread to end")),
        **dict.fromkeys(["__enter__", "_acquire_restore"], LOCK),
    },
    "selectors": {"select": _READ},
    "socket": {"accept": SERVING, **dict.fromkeys(["readinto", "create_connection", "getaddrinfo"], _NETWORK)},
    "ssl": dict.fromkeys(["read", "do_handshake"], _NETWORK),
    "functools": {"__get__": LOCK},
    "logging": {"acquire": LOCK, "_acquireLock": LOCK},
    "importlib._bootstrap": {"acquire": Wait("lock", "waits for another thread to finish an import")},
    "subprocess": {
        **dict.fromkeys(["_try_wait", "_wait"], _CHILD),
        "communicate": OUTPUT,
        "_execute_child": EXEC,
        "_stdin_write": _WRITE,
    },
    "concurrent.futures.thread": {"_worker": Wait("input", "waits for its executor to be given work")},
    "multiprocessing.connection": {"_recv": _READ, "_send": _WRITE},
    "multiprocessing.synchronize": {
        "__enter__": SHARED_LOCK,
        "wait": Wait("event", "waits for a multiprocessing event or condition", shared=True),
        "notify": ACKNOWLEDGEMENT,
    },
    "multiprocessing.queues": {
        "put": Wait("room", "waits for room in a full multiprocessing queue", shared=True),
        "_feed": SHARED_LOCK,
    },
    "multiprocessing.popen_fork": {"poll": _CHILD},
    "multiprocessing.popen_spawn_posix": {"_launch": START},
    "multiprocessing.popen_forkserver": {"_launch": START},
    "multiprocessing.resource_tracker": {"_stop": TRACKER, "_stop_locked": TRACKER},
    "multiprocessing.forkserver": {"_stop_unlocked": FORK_SERVER},
    "multiprocessing.pool": {
        "_help_stuff_finish": SHARED_LOCK,
        **dict.fromkeys(["_handle_tasks", "worker"], Wait("input", "waits for its pool to be given work")),
    },
}

# What the leaf's wait means, by the frames that called it. The outermost decides.
_CALLERS: dict[str, dict[str, Wait]] = {
    "threading": {"acquire": Wait("slot", "waits for a semaphore"), "_wait": BARRIER},
    "queue": {"get": _ITEM, "put": Wait("room", "waits for room in a full queue"), "join": DRAINED},
    "socketserver": {"serve_forever": SERVING},
    "subprocess": {"_communicate": OUTPUT, "_wait": _CHILD},
    "asyncio.base_events": {"_run_once": EVENT_LOOP},
    "concurrent.futures._base": dict.fromkeys(["result", "exception", "wait", "as_completed"], FUTURE),
    "concurrent.futures.process": {"wait_result_broken_or_wakeup": TASK_RESULTS},
    "multiprocessing.popen_fork": {"wait": _CHILD},
    "multiprocessing.queues": {
        "get": Wait("input", "waits for an item from a multiprocessing queue", shared=True),
        "join": Wait(DRAINED.kind, DRAINED.text, shared=True),
    },
    "multiprocessing.managers": {
        "_callmethod": Wait("input", "waits for an object in a manager", shared=True),
        **dict.fromkeys(["__enter__", "acquire"], SHARED_LOCK),
    },
    "multiprocessing.pool": dict.fromkeys(["wait", "next", "_handle_workers"], POOL_RESULT),
}

# Ctrl-C shows the coroutines that the main task was awaiting.
_AWAITED: dict[str, dict[str, Wait]] = {
    "asyncio.queues": {"get": _ITEM, "join": DRAINED, "put": _CALLERS["queue"]["put"]},
    "asyncio.locks": {"wait": _LEAVES["threading"]["wait"], "acquire": LOCK},
    "asyncio.tasks": {"sleep": _SLEEP},
}

_BY_LINE = (
    (r"\bsleep\(", _SLEEP),
    (r"\b(flock|lockf)\(", _FILE_LOCK),
    (r"(?i)\.acquire\(|^with [\w.\[\]]*(lock|mutex)[\w\[\]]*[:,]", LOCK),
    (r"\bos\.wait(pid|id)?\(", _CHILD),
    (r"\.get\((block=True)?\)|\biter\([\w.]+\.get,", _ITEM),
    (r"\binput\(|\bsys\.stdin\.(buffer\.)?read|\bin sys\.stdin\b", _TERMINAL),
    (r"\.std(out|err)\.read\w*\(|\bin [\w.]+\.std(out|err):", OUTPUT),
    (r"\.stdin\.(write|flush)\(", _WRITE),
    (r"\.accept\(\)", SERVING),
    (r"\.recv(_into|from)?\(\w", _NETWORK),
    (r"\bsignal\.(pause|sigwait)\(", _SIGNAL),
)
_BY_NATIVE_FRAME = (
    (r"take_gil", RUNNING),
    (r"time_sleep|pysleep", _SLEEP),
    (r"SimpleQueue_get", _ITEM),
    (r"semlock_acquire|SemLock_acquire", SHARED_LOCK),
    (r"lock_PyThread_acquire_lock|rlock_acquire|RLock_acquire|_thread_lock_acquire|_enter_buffered_busy", LOCK),
    (r"fcntl_flock|fcntl_lockf", _FILE_LOCK),
    (r"os_wait", _CHILD),
    (r"signal_pause", _SIGNAL),
    (r"sock_accept", SERVING),
    (r"sock_recv|sock_connect", _NETWORK),
)


def recognize(party: Party) -> Wait:
    if frame := libraries.find(libraries.COLLECTIVES, party.frames):
        return Wait("collective", f"waits for the other ranks in `{frame.name}`", outside="network")
    wait = _by_frames(party) or _by_innermost_call(party)
    # One that was caught as it woke to poll again is still waiting.
    if party.thread.state == "R" and not (wait and wait.kind in ("join", "child")):
        return RUNNING
    if wait and wait.kind in ("event", "input", "slot") and (pool := libraries.find(libraries.POOLS, party.frames)):
        return Wait("slot", f"waits for a free place in {pool.module.partition('.')[0]}'s pool")
    return wait or (OPAQUE if party.thread.state == "S" else UNKNOWN)


def _by_frames(party: Party) -> Wait | None:
    if not party.primitive:
        return None
    leaf = party.primitive[0]
    wait = _LEAVES.get(leaf.module, {}).get(leaf.name) or _AWAITED.get(leaf.module, {}).get(leaf.name)
    if wait is None and leaf.module == "logging" and leaf.name in ("handle", "shutdown") and party.thread.state == "S":
        return LOCK  # from Python 3.13 these take the handler's lock with `with`
    if leaf.module == "threading" and leaf.name == "wait" and party.frame_in("threading", "run") and _is_timer(party):
        return _TIMER
    if wait is SHARED_LOCK and party.frame_in("multiprocessing.queues", "get"):
        return TURN
    if wait is None or wait.kind in ("write", "join", "lock", "completion"):
        return wait
    meanings = (_CALLERS.get(frame.module, {}).get(frame.name) for frame in reversed(party.primitive))
    meaning = next(filter(None, meanings), wait)
    return replace(BARRIER, shared=True) if meaning is BARRIER and wait.shared else meaning


def _is_timer(party: Party) -> bool:
    """A thread that was given `Event.wait` to run looks the same, where the class is not printed."""
    return all(frame.module == "threading" and frame.function != "Thread.run" for frame in party.frames)


def _by_innermost_call(party: Party) -> Wait | None:
    symbols = " ".join(frame.function for frame in party.thread.native_frames)
    line = party.frames[0].source if party.frames else ""
    by_symbol = (wait for pattern, wait in _BY_NATIVE_FRAME if re.search(pattern, symbols))
    return next(by_symbol, None) or next((wait for pattern, wait in _BY_LINE if re.search(pattern, line)), None)
