"""Shortens the home folder to `~` on the way out, since it names the user.

A path keeps its tail, and equal paths stay equal, so a shortened snapshot gives the same diagnosis.
"""

from __future__ import annotations

import os
import re
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from unhang.model.report import Report

Record = TypeVar("Record", bound=msgspec.Struct)


def shorten_json(document: bytes) -> bytes:
    """Work on the JSON, which reaches every field, present and future, in one quick pass."""
    for folder in _folders():
        home = re.escape(msgspec.json.encode(folder.encode(errors="backslashreplace").decode())[1:-1])
        # The folder comes first so that the search is for a literal. It may follow `\n` or an option such as `-I`.
        starts = rb'(?:(?<![\w.~\x80-\xff-]%b)|(?<=\\[nrt]%b)|(?<=[ "]-[A-Za-z]%b))' % (home, home, home)
        document = re.sub(home + starts + rb"(?![\w\x80-\xff-]|[.@]\w)", b"~", document)
    return document


def shorten(record: Record) -> Record:
    document = msgspec.json.encode(record)
    shortened = shorten_json(document)
    return record if shortened == document else msgspec.json.decode(shortened, type=type(record))


def shorten_conclusions(report: Report) -> Report:
    """Leave the samples as they are, for a format that does not show them."""
    return replace(shorten(replace(report, snapshot=replace(report.snapshot, samples=()))), snapshot=report.snapshot)


def _folders() -> list[str]:
    """Ours and, under `sudo`, the caller's, whose job it most likely is. Tracebacks may hold either spelling."""
    homes = (os.path.expanduser(f"~{user}") for user in ("", os.environ.get("SUDO_USER", "")))
    spellings = {each.rstrip("/") for home in homes if os.path.isabs(home) for each in (home, os.path.realpath(home))}
    return sorted(filter(None, spellings), key=len, reverse=True)
