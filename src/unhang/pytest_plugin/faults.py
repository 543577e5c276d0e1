"""A fault in the plugin must not change the result of the run."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

from unhang.errors import own_fault


@contextlib.contextmanager
def survived(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(f"unhang: {consequence}, because of {own_fault(error)}", file=sys.stderr)
