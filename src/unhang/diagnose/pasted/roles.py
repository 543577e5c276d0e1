"""The parts that threads and processes play in the standard library's pools and queues."""

from __future__ import annotations

from unhang.diagnose.job import Party

POOL = "multiprocessing.pool"
THREAD_EXECUTOR = "concurrent.futures.thread"
PROCESS_EXECUTOR = "concurrent.futures.process"

# Threads that their modules start as daemons, and that do nobody's work unless they have called back into it.
_HOUSEKEEPING = (
    "multiprocessing.queues",
    "multiprocessing.resource_sharer",
    "multiprocessing.managers",
    "asyncio.unix_events",
    POOL,
)
_HELD_WITHIN = {
    "logging": ("handle", "shutdown", "flush", "close"),
    "importlib._bootstrap": ("_find_and_load",),
    "functools": ("__get__",),
}
_MONITORS = ("tqdm", "pytest_timeout", "debugpy", "pydevd", "_pydevd_bundle", "execnet", "sentry_sdk")


def entry_module(party: Party) -> str:
    return next((frame.module for frame in reversed(party.frames) if frame.module != "threading"), "threading")


def is_housekeeping(party: Party) -> bool:
    module = entry_module(party)
    return not party.is_main and (
        module.partition(".")[0] in _MONITORS or (module in _HOUSEKEEPING and not party.own_frames)
    )


def is_manager(main: Party) -> bool:
    return main.frame_in("multiprocessing.managers", "serve_forever") is not None


def is_starting(main: Party) -> bool:
    """A spawned child that is still importing or unpickling what it is to run."""
    return bool(main.frame_in("multiprocessing.spawn", "_main")) and not main.frame_in(
        "multiprocessing.process", "_bootstrap"
    )


def works_for(party: Party, module: str) -> bool:
    return party.frame_in(module, "worker", "_worker", "_process_worker") is not None


def has_task(party: Party) -> bool:
    """A worker is in the middle of a task unless it is fetching the next."""
    fetches = party.frame_in("multiprocessing.queues", "get") or party.frame_in("queue", "get")
    in_its_loop = bool(party.frames) and party.frames[0].name in ("worker", "_worker")
    return bool(party.own_frames) or not (fetches or in_its_loop)


def has_a_task_in_hand(party: Party) -> bool:
    return any(works_for(party, module) for module in (POOL, THREAD_EXECUTOR, PROCESS_EXECUTOR)) and has_task(party)


def pool_of(worker: Party) -> str:
    """An executor numbers its threads after a prefix of its own."""
    return worker.thread.name.rpartition("_")[0]


def reads_a_queue(party: Party) -> bool:
    """It holds the read lock of a multiprocessing queue."""
    return bool(party.frame_in("multiprocessing.queues", "get")) and party.frames[0].name != "__enter__"


def holds_what(holder: Party, waiter: Party) -> bool:
    """The standard library holds some of its locks while it calls out, and then its frames give the holder away."""
    leaf = waiter.frames[0] if waiter.frames else None
    callers = _HELD_WITHIN.get(leaf.module, ()) if leaf else ()
    below = holder.frames[len(holder.primitive) :] if holder.own_frames else holder.frames[1:]
    queues_too = holder.frames[:1] == waiter.frames[:1]
    return (
        leaf is not None
        and not queues_too
        and any(frame.module == leaf.module and frame.name in callers for frame in below)
    )


def has_reentered(party: Party) -> bool:
    """A signal handler, a finalizer or a callback has led back into the very code that it came from."""
    if not party.frames:
        return False
    innermost, outer = party.frames[0], party.frames[2:]
    if party.primitive:
        interrupted = party.frames[len(party.primitive) :]
        return party.is_main and any(
            frame.module == innermost.module != "importlib._bootstrap" for frame in interrupted
        )
    # The outer call took the lock and went on; the inner one has got only as far as the lock.
    again = (f.line > innermost.line for f in outer if (f.file, f.function) == (innermost.file, innermost.function))
    if any(again) and party.frames[1].function != innermost.function:  # plain recursion is no sign
        return True
    finalizer = next((index for index, frame in enumerate(party.frames) if frame.name == "__del__"), None)
    owner = innermost.function.rpartition(".")[0]
    interrupted = party.frames[finalizer + 1 :] if finalizer else ()
    return bool(owner) and any(frame.function.rpartition(".")[0] == owner for frame in interrupted)


def is_in_ordinary_code(party: Party) -> bool:
    """For a thread of unknown state. One that only sleeps mostly does so in the function that it was started with."""
    return bool(party.frames) and bool(party.frames[0].source or party.primitive or len(party.own_frames) > 1)
