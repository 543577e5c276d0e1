"""Saves a report in the format that its suffix picks."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import re
from collections.abc import Sequence

import msgspec

from unhang.errors import own_fault
from unhang.model.report import Report
from unhang.render import home
from unhang.render.text import plain

_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]+")
_LOG_COMMAND = re.compile(rb"#(?=#[A-Za-z]*\[)")


def as_json(reports: Report | Sequence[Report]) -> bytes:
    """Only ASCII, and no command to a CI runner, since it is also printed. Escapes leave the values as they are."""
    document = home.shorten_json(msgspec.json.encode(reports))
    if not document.isascii() or b"\x7f" in document:
        document = _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], document.decode()).encode()
    return _LOG_COMMAND.sub(rb"\\u0023", document) + b"\n"


def content(report: Report, path: str) -> bytes:
    """Return what a file of this name would hold. A suffix alone will do."""
    name = path.lower()
    if name.endswith(".txt"):
        return plain(report).encode()
    if name.endswith(".md"):
        from unhang.render.markdown import markdown

        return markdown(report).encode()
    if name.endswith(".html"):
        from unhang.render.html import page

        return page(report).encode()
    return as_json(report)


def prepare(path: str | None) -> None:
    """Do now the slow part of saving to this path, for a caller that may have to hurry later."""
    if path and path.lower().endswith(".html"):
        with contextlib.suppress(Exception):  # `save` will meet it again, and say so
            from unhang.render.html import template

            template()


def save(report: Report, path: str) -> None:
    """Write the file whole or not at all."""
    try:
        data = content(report, path)
    except Exception as error:
        # Under `run`, this sends the report elsewhere as JSON, and the release goes on.
        raise OSError(errno.EIO, f"a bug in unhang: {own_fault(error)}") from error
    path = os.path.realpath(path)
    draft = f"{path}.{os.getpid()}.part"
    try:
        with open(draft, "xb") as file:
            file.write(data)
        os.replace(draft, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise
