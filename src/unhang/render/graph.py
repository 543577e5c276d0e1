"""A finding's chain as nodes and arrows, for the formats that draw it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from unhang.model.report import Culprit, Finding, Step
from unhang.model.snapshot import Location, Snapshot
from unhang.render.view import latest_processes
from unhang.render.words import count

_CYCLES = ("lock-cycle", "pool-exhausted")
_MOST_OFF_THE_CHAIN = 4


@dataclass
class Node:
    who: str
    party: Step | Culprit | None = None  # None stands for those that were left out
    waits: str = ""
    at: Location | None = None
    alike: int = 0
    culprit: bool = False
    fate: str = ""  # of one that is not alive
    task: bool = False
    awaits: list[int] = field(default_factory=list)  # indexes of nodes

    @property
    def is_group(self) -> bool:
        """It stands for several ranks, and has no process of its own."""
        return isinstance(self.party, Step) and self.party.pid == 0

    @property
    def whereabouts(self) -> str:
        """Its rank and host, unless its name gives them."""
        if self.party is None:
            return ""
        ranked = self.party.rank is not None and not re.search(r"\branks? \d", self.who)
        hosted = self.party.host and self.party.host not in self.who
        return " ".join([f"rank {self.party.rank}"] * ranked + [f"on {self.party.host}"] * bool(hosted))


def wait_graph(finding: Finding, snapshot: Snapshot, most_steps: int) -> list[Node]:
    nodes = [_step_node(step, finding) for step in finding.chain]
    if len(nodes) > most_steps:
        # The top and the end of a chain say the most.
        kept = most_steps // 2
        nodes[kept:-kept] = [Node(f"{count(len(nodes) - 2 * kept, 'more step')}")]
    if not _are_leftovers(finding, snapshot):
        _connect(nodes, finding)
    last = next((node for node in reversed(nodes) if not node.task), None)
    for node in _culprits_off_the_chain(finding):
        if last:
            last.awaits.append(len(nodes))
        nodes.append(node)
    return nodes


def _is_step_of(step: Step, culprit: Culprit) -> bool:
    return (step.host, step.pid, step.tid) == (culprit.host, culprit.pid, culprit.tid) and culprit.alive


def _step_node(step: Step, finding: Finding) -> Node:
    # Tasks share their thread's ids, and those at fault lend the culprit their functions.
    blamed = any(
        _is_step_of(step, each) and (not step.task or (step.at is not None and step.at.function in each.functions))
        for each in finding.culprits
    )
    return Node(step.who, step, step.waits, step.at, step.alike, blamed, task=step.task)


def _are_leftovers(finding: Finding, snapshot: Snapshot) -> bool:
    """Once the top process has gone, the steps are those who hold its output, and they wait for nobody in turn."""
    ended = not any(each.pid == snapshot.root and each.state != "Z" for each in latest_processes(snapshot))
    return finding.cause == "pipe-held-open" and not finding.evidence and ended and not snapshot.pasted


def _connect(nodes: list[Node], finding: Finding) -> None:
    """Each thread waits for the next. Tasks, and the last thread of a cycle, name whom they wait for."""
    threads = [index for index, node in enumerate(nodes) if not node.task]
    for index, following in zip(threads, [*threads[1:], len(nodes)], strict=False):
        tasks = range(index + 1, following)
        for task in tasks:
            named = [each for each in tasks if _names(nodes[task].waits, nodes[each].who)]
            named += [task] * ("held by itself" in nodes[task].waits)
            # One arrow back shows the cycle, and more would only tangle it.
            nodes[task].awaits = [each for each in named if each > task] + [each for each in named if each <= task][:1]
        awaited = {each for task in tasks for each in nodes[task].awaits}
        nodes[index].awaits = [task for task in tasks if task not in awaited or task == index + 1]
        if following < len(nodes):
            # Groups of ranks stand side by side, and each waits for the odd one out.
            odd = (each for each in threads if each > index and not nodes[each].is_group)
            nodes[index].awaits.append(next(odd, following) if nodes[index].is_group else following)
        else:
            nodes[index].awaits += _way_back(nodes, threads, finding)


def _way_back(nodes: list[Node], threads: list[int], finding: Finding) -> list[int]:
    *earlier, last = threads
    blamed = [index for index in threads if nodes[index].culprit]
    closed = any(each <= task for task in range(last + 1, len(nodes)) for each in nodes[task].awaits)
    if finding.cause in _CYCLES and nodes[last].culprit and not closed:
        return blamed[:1]
    if finding.cause == "pipe-not-drained" and blamed and not nodes[last].culprit:
        return blamed[:1]
    return [index for index in earlier if _names(nodes[last].waits, nodes[index].who)][:1]


def _names(sentence: str, who: str) -> bool:
    """`thread "a" of main.py (pid 7)` does not name `main.py (pid 7)`, and `rank 12` does not name `rank 1`."""
    return who in sentence and re.search(rf"(?<! of )(?<!\w){re.escape(who)}(?!\w| of )", sentence) is not None


def _culprits_off_the_chain(finding: Finding) -> list[Node]:
    """The dead and the outsiders. A step that is blamed along with its look-alikes stands for the living."""
    covered = any(step.alike and any(_is_step_of(step, each) for each in finding.culprits) for step in finding.chain)
    rest = [
        each
        for each in finding.culprits
        if not (each.alive and covered) and not any(_is_step_of(step, each) for step in finding.chain)
    ]
    fate = "frozen" if finding.cause == "frozen-by-shutdown" else "dead"
    nodes = [
        Node(each.label or each.command or f"pid {each.pid}", each, culprit=True, fate="" if each.alive else fate)
        for each in rest[:_MOST_OFF_THE_CHAIN]
    ]
    if len(rest) > len(nodes):
        nodes[-1].alike = len(rest) - len(nodes)
    return nodes
