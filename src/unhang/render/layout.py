"""Places a wait graph on a grid, whose rows the browser sizes to fit the text.

Each node takes two rows, its card and then its wait. A frame spans the rows of one process, and an arrow that does not
lead to the next node runs through a lane in the margin.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from unhang.model.report import Finding
from unhang.model.snapshot import Snapshot
from unhang.render.graph import Node, wait_graph
from unhang.render.tree import Part, Processes, Threads

_MOST_STEPS = 40
_LANES = 3


class Anchors:
    """Finds the row of the process tree that shows a process or thread."""

    def __init__(self, rows: Sequence[Processes]) -> None:
        self.rows = rows
        self._rows = {(each.host, each.pid): index for index, row in enumerate(rows) for each in row.members}

    def row_of(self, node: Node) -> int | None:
        party = node.party
        return None if party is None or party.pid is None else self._rows.get((party.host, party.pid))

    def of(self, node: Node) -> str:
        """A thread of a process that is folded away is shown by its like in the first of the fold."""
        index = self.row_of(node)
        if index is None or node.party is None:
            return ""
        row, party = self.rows[index], node.party
        process = next(each for each in row.members if (each.host, each.pid) == (party.host, party.pid))
        frames = next((each.frames for each in process.threads if each.tid == party.tid), None)
        own = (n for n, threads in enumerate(row.threads) if any(each.tid == party.tid for each in threads.members))
        alike = (n for n, threads in enumerate(row.threads) if frames and threads.stands_at(frames))
        number = next(own if process is row.first else alike, None)
        return f"p{index}" if number is None else f"p{index}t{number}"


@dataclass(frozen=True)
class Card:
    node: Node
    anchor: str
    row: int
    leads_on: bool  # an arrow goes straight down to the next card


@dataclass(frozen=True)
class Outline:
    """One process: the rows of its cards, and its threads that are not on the chain."""

    first_row: int
    end_row: int
    bystanders: Sequence[tuple[str, Threads]]


@dataclass(frozen=True)
class Detour:
    first_row: int
    end_row: int
    back: bool
    lane: int


@dataclass(frozen=True)
class Drawing:
    finding: Finding
    cards: Sequence[Card]
    outlines: Sequence[Outline]
    detours: Sequence[Detour]
    bystanders: Sequence[tuple[str, Processes]]


def draw(finding: Finding, snapshot: Snapshot, anchors: Anchors) -> Drawing:
    nodes = wait_graph(finding, snapshot, _MOST_STEPS)
    cards = [Card(node, anchors.of(node), 2 * n + 1, n + 1 in node.awaits) for n, node in enumerate(nodes)]
    others = [(f"p{index}", row) for index, row in enumerate(anchors.rows) if row.part is Part.BYSTANDER]
    return Drawing(finding, cards, _outlines(cards, anchors), _detours(nodes), others)


def _detours(nodes: Sequence[Node]) -> list[Detour]:
    """Arrows share a lane if they are apart or have an end in common. One that finds no lane is left to its label."""
    arrows = [(start, end) for start, node in enumerate(nodes) for end in node.awaits if end != start + 1]
    detours: list[Detour] = []
    for start, end in sorted(arrows, key=lambda arrow: (arrow[1] > arrow[0], abs(arrow[0] - arrow[1]))):
        first, last = sorted((2 * start + 2, 2 * end + 1))
        taken = {
            each.lane
            for each in detours
            if each.first_row != first and each.first_row <= last and first <= each.end_row
        }
        if free := sorted(set(range(_LANES)) - taken):
            detours.append(Detour(first, last, end <= start, free[0]))
    return detours


def _process_of(card: Card) -> object:
    party = card.node.party
    return (party.host, party.pid) if party and party.pid else card.row


def _outlines(cards: Sequence[Card], anchors: Anchors) -> list[Outline]:
    outlines, seen = [], set()
    for _, group in itertools.groupby(cards, _process_of):
        members = list(group)
        index = anchors.row_of(members[0].node)
        threads = () if index is None or index in seen else anchors.rows[index].threads
        seen.add(index)
        others = [(f"p{index}t{n}", each) for n, each in enumerate(threads) if each.part is Part.BYSTANDER]
        outlines.append(Outline(members[0].row, members[-1].row + 2, others))
    return outlines


def row_rules(drawings: Sequence[Drawing]) -> str:
    """The page's policy forbids `style` attributes, so each row has its classes."""
    rows = range(1, 2 * max((len(each.cards) for each in drawings), default=0) + 2)
    return "".join(f".from-{row}{{grid-row-start:{row}}}.to-{row}{{grid-row-end:{row}}}\n" for row in rows)
