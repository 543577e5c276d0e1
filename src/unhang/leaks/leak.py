"""A leak as a record, and in words."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from unhang.leaks.places import Place

Kind = Literal[
    "thread",
    "task",  # in an executor
    "feeder",  # the thread of a multiprocessing queue
    "process",  # of multiprocessing
    "child",  # any other process
]

_LONGEST = 100
_HARM: dict[Kind, str] = {
    "thread": "Python waits for it at exit",
    "task": "Python waits for it at exit",
    "feeder": "it writes to a full pipe that nobody reads, and multiprocessing waits for it at exit",
    "process": "multiprocessing waits for it at exit",
    "child": "it outlives Python, and whoever reads an output that it inherited waits for it",
}
_FIXES: dict[Kind, str] = {
    "thread": "tell it to stop and join it, in a `finally` block or a fixture, or start it with `daemon=True`",
    "task": "make the task return, in a `finally` block or a fixture; `shutdown(wait=False)` does not stop it",
    "feeder": "read what was put on the queue, or call its `cancel_join_thread()`",
    "process": "stop it and join it, in a `finally` block or a fixture, or start it with `daemon=True`",
    "child": "end it and wait for it, in a `finally` block or a fixture",
}


class Line(NamedTuple):
    file: str
    line: int
    function: str
    source: str

    @classmethod
    def at(cls, place: Place) -> Line:
        return cls(*place, linecache.getline(place[0], place[1]).strip())


@dataclass(frozen=True)
class Leak:
    kind: Kind
    name: str  # of the thread or process, or a child's command
    function: str  # that it runs, where known
    owner: str
    pid: int | None
    started_at: tuple[Line, ...]  # the user's line, then that of a library which it called
    stands_at: tuple[Line, ...]


def explain(leaks: Iterable[Leak]) -> str:
    """Those that one line started for one owner are told once."""
    groups: dict[object, list[Leak]] = {}
    for leak in leaks:
        groups.setdefault((leak.kind, leak.owner, leak.started_at), []).append(leak)
    return "\n\n".join("\n".join(_lines(first, len(others))) for first, *others in groups.values())


def _lines(leak: Leak, others: int) -> Iterator[str]:
    # Imported only now, since most runs have no leak.
    from unhang.render.words import printable

    alike = f" (and {others} more like it)" if others else ""
    yield printable(f"leak: {leak.owner} left {_subject(leak)} running{alike}")
    yield from (printable(f"    --> {_place(line)}") for line in leak.started_at)
    for line in leak.stands_at:
        yield "  note: it now stands at"
        yield printable(f"    --> {_place(line)}")
    yield f"  note: {_HARM[leak.kind]}"
    yield f"  help: {_FIXES[leak.kind]}"


def _subject(leak: Leak) -> str:
    from unhang.observe.masking import mask_text

    name = _shortened(mask_text(leak.name))
    if leak.kind == "task":
        task = f"the task `{leak.function}`" if leak.function else "a task"
        return f"{task} of " + (f'executor thread "{name}"' if name else "a ProcessPoolExecutor")
    if leak.kind == "feeder":
        return "the feeder thread of a multiprocessing queue"
    if leak.kind == "child":
        return f"the child `{name}` (pid {leak.pid})" if name else f"a forked child (pid {leak.pid})"
    return f'{leak.kind} "{name}"' + (f" (pid {leak.pid})" if leak.pid else "")


def _place(line: Line) -> str:
    from unhang.observe.masking import mask_source
    from unhang.render.words import short_path

    function = "" if line.function == "<module>" else f" in {line.function}"
    return f"{short_path(line.file)}:{line.line}{function}   {_shortened(mask_source(line.source))}".rstrip()


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
