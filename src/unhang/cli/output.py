"""How the commands print and save a report."""

from __future__ import annotations

import sys

from unhang.errors import UsageError
from unhang.model.report import Report
from unhang.render import files
from unhang.render.terminal import for_stream

STATUSES = {"working": 0, "hung": 1, "stalled": 1, "unknown": 2}


def show(report: Report, as_json: bool = False) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(files.as_json(report) if as_json else for_stream(report, sys.stdout))
    sys.stdout.flush()


def save(report: Report, path: str) -> None:
    try:
        files.save(report, path)
    except OSError as error:
        raise UsageError(f"cannot save the report to {path} ({error.strerror})", "choose another path") from None
