"""Saves a report in the format that its suffix picks."""

from __future__ import annotations

import contextlib
import os

from unhang.model.report import Report, encode
from unhang.render.text import plain


def save(report: Report, path: str) -> None:
    """Write the file whole or not at all."""
    content = plain(report).encode() if path.lower().endswith(".txt") else encode(report)
    path = os.path.realpath(path)
    draft = f"{path}.{os.getpid()}.part"
    try:
        with open(draft, "xb") as file:
            file.write(content)
        os.replace(draft, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise
