"""Wording that every format shares."""

from __future__ import annotations

import os
import re

from unhang.model.report import Finding

STAGES = {
    "threads": "waits for its threads",
    "atexit": "runs its exit handlers",
    "teardown": "tears its modules down",
}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PACKAGE_PATH = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python3\.\d+t?)/")


def printable(text: str) -> str:
    """The job's text must not move the cursor or start a line of its own."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def short_path(file: str) -> str:
    packaged = _PACKAGE_PATH.match(file)
    return file[packaged.end() :] if packaged else os.path.basename(file)


def bystanders(finding: Finding) -> str:
    counts = ((finding.other_threads, "thread", "threads"), (finding.other_processes, "process", "processes"))
    return " and ".join(f"{number} other {one if number == 1 else many}" for number, one, many in counts if number)
