"""What to call processes, threads and places, in the user's terms."""

from __future__ import annotations

import itertools
import os
import signal

from unhang.diagnose.job import Job, Party
from unhang.model.snapshot import Death, Frame, Location, Process

_OPTIONS_WITH_VALUE = ("-W", "-X")
_STARTERS = ("_bootstrap", "_bootstrap_inner", "run", "_run_module_as_main", "_run_code")
_HELPERS = {
    "multiprocessing.resource_tracker": "the resource tracker",
    "multiprocessing.forkserver": "the fork server",
    "multiprocessing.managers": "the manager",
    "multiprocessing.pool": "pool worker",
    "concurrent.futures.process": "executor worker",
}


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def program(process: Process) -> str:
    words = list(process.argv) or ["?"]
    name = os.path.basename(words[0])
    if len(words) == 1 or not (name.startswith("python") or name in ("sh", "bash", "dash")):
        return name
    for previous, word in itertools.pairwise(words):
        if word == "-c":
            break
        if not word.startswith("-") and previous not in _OPTIONS_WITH_VALUE:
            scripts = [_script(each) for each in words if each.endswith(".py")] if previous == "-m" else []
            return " ".join([_script(word), *scripts[:1]])
    return name


def _script(path: str) -> str:
    return "/".join(path.split("/")[-2:]) if path.endswith("/__main__.py") else os.path.basename(path)


def process_name(job: Job, process: Process) -> str:
    main = job.main_of(process.pid)
    rank = "" if process.rank is None else f"rank {process.rank}, "
    return f"{(_role(main) if main else '') or program(process)} ({rank}pid {process.pid})"


def _role(main: Party) -> str:
    """A multiprocessing child's command line says nothing, so name it by what it runs."""
    started = main.frame_in("multiprocessing.process", "_bootstrap")
    inner = main.frames[:-1] if started else [frame for frame in main.frames if frame.name == "main"]
    for frame in reversed(inner):
        if frame.module in _HELPERS and not (main.process.forked and frame.module == "multiprocessing.forkserver"):
            return _HELPERS[frame.module]
        if started and frame.origin != "stdlib" and not main.frame_in("multiprocessing.util", "_exit_function"):
            return f"worker {frame.function}"
    return "worker" if started or (main.process.forked and inner) else ""


def party_name(job: Job, party: Party) -> str:
    process = process_name(job, party.process)
    if party.is_main:
        return process
    thread = f"{'thread' if party.thread.python else 'native thread'} {quoted(party.thread.name) or party.tid}"
    return thread if party.pid == job.snapshot.root else f"{thread} of {process}"


def several(job: Job, parties: list[Party]) -> str:
    first = party_name(job, parties[0])
    if len(parties) <= 2:
        return " and ".join([first, *(party_name(job, party) for party in parties[1:])])
    return f"{first} and {len(parties) - 1} others"


def death_name(death: Death) -> str:
    if death.thread:
        return f"thread {quoted(death.name) or death.tid}"
    return f"child {quoted(death.name)} (pid {death.pid})" if death.name else f"child process {death.pid}"


def quoted(name: str) -> str:
    return f'"{name[:80]}"' if name else ""


def place(frames: tuple[Frame, ...]) -> Location | None:
    """Point at the user's own line, else at a library's, else at the standard library's outermost that matters."""
    known = [frame for frame in frames if not frame.file.startswith("<frozen")] or frames
    candidates = [
        *(
            frame
            for origin in ("user", "library")
            for frame in known
            if frame.origin == origin and (frame.source or not frame.file.startswith("<"))
        ),
        *(frame for frame in reversed(known) if frame.origin == "stdlib" and frame.name not in _STARTERS),
        *known,
    ]
    return next((Location(each.file, each.line, each.function, each.source) for each in candidates), None)


def at(location: Location) -> str:
    return f"{os.path.basename(location.file)}:{location.line}"
