"""Sets of ranks in words."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable

_MOST_SPANS = 8


def spans(ranks: Iterable[int]) -> str:
    """Write ranks as `0-36,38-63`."""
    ordered = sorted(set(ranks))
    runs = [
        [rank for _, rank in run] for _, run in itertools.groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    ]
    shown = ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_MOST_SPANS])
    rest = sum(map(len, runs[_MOST_SPANS:]))
    return f"{shown} and {rest} more" if rest else shown


def named(ranks: Collection[int]) -> str:
    return f"rank{'s' * (len(ranks) != 1)} {spans(ranks)}"


def doing(ranks: Collection[int], singular: str, plural: str) -> str:
    return f"{named(ranks)} {singular if len(ranks) == 1 else plural}"
