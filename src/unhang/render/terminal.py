"""The report for a terminal or a log: in colour where that is wanted, and in any encoding."""

from __future__ import annotations

import importlib
import io
import os
from typing import TextIO

from unhang.model.report import Report
from unhang.render.text import lines, plain, printable


def prepare(stream: TextIO) -> None:
    """Load now what printing to the stream will need."""
    if _may_want_colour(stream):
        importlib.import_module("rich.console")


def _may_want_colour(stream: TextIO) -> bool:
    return stream.isatty() or bool(os.environ.get("FORCE_COLOR") or os.environ.get("TTY_COMPATIBLE"))


def for_stream(report: Report, stream: TextIO) -> bytes:
    """Return what to write to the stream. Lines are never wrapped, so that they can be searched for in a log."""
    if not _may_want_colour(stream):
        return plain(report).encode(getattr(stream, "encoding", None) or "utf-8", "backslashreplace")
    # Imported late, since it takes as long as all the rest of `why`'s start.
    from rich.console import Console
    from rich.text import Text

    destination = Console(file=stream)
    buffer = io.StringIO()
    colour = destination.is_terminal and not destination.no_color and destination.color_system is not None
    console = Console(file=buffer, color_system="standard" if colour else None, force_terminal=colour, soft_wrap=True)
    for line in lines(report):
        console.print(Text.assemble(*((printable(text), style) for text, style in line)), highlight=False)
    return buffer.getvalue().encode(destination.encoding, "backslashreplace")
