"""What stacks alone say of a job's shape: who is whose child, how far each has come, and what to call them."""

from __future__ import annotations

import os
from collections import defaultdict

from unhang.diagnose import names
from unhang.diagnose.job import Job, Party
from unhang.model.snapshot import Process, Stage

_HELPERS = ("multiprocessing.resource_tracker", "multiprocessing.forkserver", "multiprocessing.semaphore_tracker")
# Outermost frames that are no exit handler, although they are not the main module's either.
_ENTRIES = ("runpy", "threading", "site", "importlib", "_pyrepl", "gevent", "eventlet", "greenlet", "asyncio")
_EXIT_HANDLERS = (
    ("logging", "shutdown"),
    ("weakref", "_exitfunc"),
    ("multiprocessing.util", "_exit_function"),
    ("concurrent.futures.thread", "_python_exit"),
    ("concurrent.futures.process", "_python_exit"),
)
_CLEANING_UP = ("join", "shutdown", "close", "stop", "terminate", "wait", "flush", "cleanup", "communicate")


def is_helper(main: Party) -> bool:
    """The resource tracker and the fork server, which are meant to last as long as the job."""
    return not is_worker(main) and any(frame.module in _HELPERS and frame.name == "main" for frame in main.frames)


def is_worker(main: Party) -> bool:
    """A child that multiprocessing started."""
    return bool(
        main.frame_in("multiprocessing.process", "_bootstrap")
        or main.frame_in("multiprocessing.spawn", "_main")
        or "--multiprocessing-fork" in main.process.argv
        # From Python 3.12 a forked child runs its exit handlers once `_bootstrap` has returned.
        or (
            main.frame_in("multiprocessing.util", "_exit_function")
            and main.frame_in("multiprocessing.forkserver", "main")
        )
        or main.process.forked
    )


def is_missing(main: Party) -> bool:
    """The dump left the main thread out."""
    return main.thread.name == "?" and not main.frames


def stage_of(main: Party) -> Stage:
    python, frames = main.process.python, main.frames
    if python is None or is_missing(main):
        return "running"
    if python.stage == "teardown":
        return "teardown"
    if main.frame_in("threading", "_shutdown"):
        return "threads"
    if python.stage != "running":
        return python.stage
    if any((f.module, f.name) in _EXIT_HANDLERS[1:] or "_run_exitfuncs(" in f.source for f in frames):
        return "atexit"
    if frames and frames[-1].name == "__del__" and _was_in_the_interpreter(main):
        return "teardown"
    return "atexit" if is_called_from_c(main) else "running"


def _was_in_the_interpreter(main: Party) -> bool:
    """Ctrl-C in a finalizer prints no caller, at exit or not. The standard library's own run only at exit."""
    python = main.process.python
    return python is not None and (python.shutting_down is not False or main.frames[-1].module in _HELPERS)


def is_called_from_c(main: Party) -> bool:
    """Once the main code has ended, the outermost frame is an exit handler's and no longer the main module's."""
    python, argv = main.process.python, main.process.argv
    embedded = bool(argv) and not os.path.basename(argv[0]).lower().startswith(("python", "pypy"))
    if python is None or python.shutting_down is False or not main.frames:
        return False
    outermost = main.thread.frames[-1]
    if (outermost.module, outermost.name) in _EXIT_HANDLERS:
        return True
    if embedded or outermost.name == "<module>" or outermost.module.partition(".")[0] in _ENTRIES:
        return (outermost.module, outermost.name) == ("threading", "join")
    # A paste may be cut off after any frame, unless other threads follow. Few of the standard library's are handlers.
    return outermost.origin != "stdlib" or outermost.name in _CLEANING_UP or len(main.process.threads) > 1


class Scene:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.mains = job.mains(job.processes.values())
        self._neighbours: dict[tuple[str, int | None], list[Party]] = defaultdict(list)
        for main in self.mains:
            self._neighbours[main.process.host, main.process.rank].append(main)

    @property
    def tops(self) -> list[Party]:
        """The processes that are nobody's children, the snapshot's root first."""
        root = self.job.snapshot.root
        others = (each for each in self.mains if each.pid != root and each.process.ppid not in self.job.processes)
        return [
            *(each for each in self.mains if each.pid == root),
            *(
                each
                for each in others
                if not is_helper(each) and (not is_worker(each) or each.process.rank is not None)
            ),
        ]

    def others(self, party: Party) -> list[Party]:
        return [each for each in self.job.threads_of(party.pid) if each is not party and each.frames]

    def likeness(self, party: Party) -> object:
        """Equal for threads that stand in the same place, and for processes all of whose threads do."""
        return frozenset(each.signature for each in (party, *(self.others(party) if party.is_main else ())))

    def neighbours(self, party: Party) -> list[Party]:
        """The other processes of the same host and rank."""
        everyone = self._neighbours[party.process.host, party.process.rank]
        return [each for each in everyone if each.pid != party.pid and not is_helper(each)]

    def children(self, party: Party) -> list[Party]:
        """Those that the dump gives as its children, or else all that could be."""
        told = self.job.mains(self.job.children_of(party.pid))
        told += [
            each for helper in told if is_helper(helper) for each in self.job.mains(self.job.children_of(helper.pid))
        ]
        if told:
            return [each for each in told if not is_helper(each)]
        return [each for each in self.neighbours(party) if not each.process.ppid and each.pid != self.job.snapshot.root]

    def process_name(self, process: Process) -> str:
        main = self.job.main_of(process.pid)
        name = names.process_name(self.job, process).rpartition(" (")[0]
        if name == "?" and main:
            scripts = (f.file for f in reversed(main.frames) if f.origin == "user" and f.name == "<module>")
            under_pytest = any(frame.module.startswith("_pytest.") for frame in main.frames)
            under_pytest |= self.job.snapshot.pasted == ("pytest-timeout",)
            name = "pytest" if under_pytest else os.path.basename(next(scripts, "the process"))
        details = [f"rank {process.rank}"] * (process.rank is not None) + [f"pid {process.pid}"] * (process.pid > 0)
        if len(self._neighbours) > 1 and process.host and process.rank is None:
            details.append(f"in {process.host}")
        return f"{name} ({', '.join(details)})" if details else name

    def name(self, party: Party) -> str:
        process = self.process_name(party.process)
        if party.is_main:
            return process
        entry = next((frame.function for frame in reversed(party.frames) if frame.module != "threading"), "")
        known = names.quoted(party.thread.name) or (str(party.tid) if party.tid > 0 and not entry else "")
        thread = f"thread {known}" if known else f"the thread in `{entry}`" if entry else "a thread"
        return thread if party.pid == self.job.snapshot.root else f"{thread} of {process}"

    def several(self, parties: list[Party]) -> str:
        if len(parties) <= 2 and len({self.name(party) for party in parties}) == len(parties):
            return " and ".join(map(self.name, parties))
        return f"{self.name(parties[0])} and {names.count(len(parties) - 1, 'other')}"
