"""Picks the lines of a stack that say something to the user."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from types import FrameType

Place = tuple[str, int, str]  # file, line and function

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STDLIB = os.path.dirname(os.__file__) + os.sep


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def callers(frame: FrameType | None) -> Iterator[Place]:
    return ((each.f_code.co_filename, each.f_lineno or 0, each.f_code.co_name) for each in frames(frame))


def telling(places: Iterable[Place]) -> tuple[Place, ...]:
    """Return the innermost line of the user's own code, and after it the innermost of a library that it called."""
    library: tuple[Place, ...] = ()
    for place in places:
        file = place[0]
        if file.startswith((_OURS, "<frozen")):
            continue
        if "-packages/_pytest/" in file or "-packages/pluggy/" in file:
            break  # further out is only the script that started pytest
        if "-packages/" in file:
            library = library or (place,)
        elif not file.startswith(_STDLIB):
            return (place, *library)
    return library
