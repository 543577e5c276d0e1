"""Decides which ranks hold the others up."""

from __future__ import annotations

import enum
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from unhang.cluster.parts import Part
from unhang.cluster.standing import Standing
from unhang.cluster.trail import Hop, Trails
from unhang.model.report import Finding

# What a rank raises when another has gone, or has not come in time.
_ECHO = re.compile(
    r"connection (?:closed|reset)|Dist\w+Error|timed out|KeyboardInterrupt|SignalException", re.IGNORECASE
)
# A rank that is only late can look like any of these.
_OPEN_ENDED = ("external-wait", "busy-loop", "never-signalled", "thread-never-stops", "child-never-stops")
_MOST_TRAILS = 8


class Weight(enum.IntEnum):
    FAILED = 0
    PROVEN = 1
    FAULTY = 2
    PERHAPS_LATE = 3
    ECHO = 4  # it failed because another did


@dataclass(frozen=True)
class Suspect:
    """Ranks that are stuck alike, the first of which stands for them all."""

    part: Part
    members: Sequence[Standing]
    finding: Finding
    hops: Sequence[Hop]

    @property
    def is_served(self) -> bool:
        """It waits for someone on another host who is working."""
        return bool(self.hops) and self.hops[-1].finding is None

    @property
    def is_cycle(self) -> bool:
        return bool(self.hops) and self.hops[-1].closes_a_cycle

    @property
    def last(self) -> Finding:
        found = [hop.finding for hop in self.hops if hop.finding and not hop.closes_a_cycle]
        return found[-1] if found else self.finding

    @property
    def weight(self) -> Weight:
        shutdown = self.finding.shutdown
        if shutdown and (shutdown.exception or shutdown.status):
            return Weight.ECHO if _ECHO.search(shutdown.exception) else Weight.FAILED
        if self.last.proven:
            return Weight.PROVEN
        return Weight.FAULTY if self.is_cycle or self.last.cause not in _OPEN_ENDED else Weight.PERHAPS_LATE


def suspects(parts: Sequence[Part]) -> list[Suspect]:
    """The likeliest first: a definite fault before a doubtful one, and then the few before the many."""
    alike: dict[object, list[tuple[Part, Standing, Finding]]] = defaultdict(list)
    for part in parts:
        for each in part.standings:
            if found := each.finding:
                places = tuple(dict.fromkeys((step.at.file, step.at.line) for step in found.chain if step.at))
                raised = found.shutdown.exception.partition(":")[0] if found.shutdown else ""
                alike[found.cause, places, raised, each.rank is None and part].append((part, each, found))
    trails, found_so_far = Trails(parts), []
    for index, group in enumerate(sorted(alike.values(), key=len)):
        part, first, finding = group[0]
        hops = trails.follow(part, finding, first.awaits) if index < _MOST_TRAILS else []
        found_so_far.append(Suspect(part, [each for _, each, _ in group], finding, hops))
    # A program that is no rank matters only as the end of a rank's trail, and the longest trail tells the most.
    has_ranks = any(part.node.ranks for part in parts)
    return sorted(
        (each for each in found_so_far if not has_ranks or each.members[0].rank is not None),
        key=lambda each: (each.weight, -len(each.hops), len(each.members)),
    )


def by_place(waiting: Sequence[Standing]) -> list[list[Standing]]:
    """Group the ranks that wait in the same call at the same line, the largest group first."""
    groups: dict[object, list[Standing]] = defaultdict(list)
    for each in waiting:
        groups[each.call and each.call.name, each.at and (each.at.file.rpartition("/")[2], each.at.line)].append(each)
    return sorted(groups.values(), key=lambda group: (-len(group), group[0].phase == "exit"))


def is_mismatch(groups: Sequence[Sequence[Standing]]) -> bool:
    """One collective may be called from two lines, and a rank that spins in it may be moving data."""
    calls = [group[0].call for group in groups if group[0].call]
    spinning = any(each.spins for group in groups for each in group)
    if not any(call.is_for_all for call in calls) or any(e.spins and e.call and not e.call.sure for e in groups[-1]):
        return False
    return len({call.name for call in calls}) > 1 or (len(groups) > 1 and not spinning)
