"""How far a process has come in its shutdown."""

from __future__ import annotations

import os

from unhang.diagnose.job import Job, Party
from unhang.model.snapshot import Stage

_ENTRY_MODULES = ("runpy", "threading", "site", "importlib", "_pyrepl")
_INTERACTIVE_MODULES = ("ipykernel", "IPython", "_pyrepl", "code", "pdb", "bdb", "ptpython", "marimo")


def stage_of(job: Job, pid: int) -> Stage:
    main = job.main_of(pid)
    python = main.process.python if main else None
    if main is None or python is None:
        return "running"
    if python.finalizing or (python.stage == "teardown" and python.finalizing is None):
        return "teardown"
    if main.frame_in("threading", "_shutdown"):
        return "threads"
    # Some tools run the exit handlers themselves, and a multiprocessing child runs its own.
    if main.frame_in("multiprocessing.util", "_exit_function") or any(
        "_run_exitfuncs(" in f.source for f in main.frames
    ):
        return "atexit"
    if python.stage != "running":
        return "atexit" if main.frames else python.stage
    return "atexit" if _is_called_from_c(main) else "running"


def _is_called_from_c(main: Party) -> bool:
    """Once the main code has ended, the outermost frame is an exit handler's and no longer the main module's."""
    python, frames = main.process.python, main.thread.frames
    if python is None or python.shutting_down is False:
        return False
    if not frames:
        return bool(python.shutting_down)
    outermost = frames[-1]
    if outermost.function == "<module>" or outermost.module.partition(".")[0] in _ENTRY_MODULES:
        return False
    embeds_python = not os.path.basename("".join(main.process.argv[:1])).startswith("python")
    return bool(python.shutting_down) or not embeds_python


def is_interactive(main: Party) -> bool:
    """A notebook kernel, a prompt or a debugger, whose user can interrupt it and whose state must not be lost."""
    return any(
        frame.module.partition(".")[0] in _INTERACTIVE_MODULES
        or frame.file.startswith("<python-input")
        or (frame.file.startswith("<stdin") and (stdin := main.descriptor(0)) is not None and stdin.kind == "terminal")
        for frame in main.thread.frames
    )
