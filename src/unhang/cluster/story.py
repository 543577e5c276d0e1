"""Puts the merged diagnosis into words. Groups of ranks become steps of the chain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from unhang.cluster import spans
from unhang.cluster.blame import Suspect, Weight
from unhang.cluster.standing import Standing
from unhang.diagnose import names
from unhang.model.report import Culprit, Finding, Step

Groups = Sequence[Sequence[Standing]]

_MOST_GROUPS = 6
_MOST_CULPRITS = 16
_TIMEOUT = "not proven: a collective may have a timeout"
_SAME_ORDER = (
    "make every rank run the same collectives in the same order: look for a branch, an early `break` or a loop "
    "whose length depends on the rank's own data"
)


def ranks_of(group: Sequence[Standing]) -> list[int]:
    return [each.rank for each in group if each.rank is not None]


def who(group: Sequence[Standing]) -> str:
    hosts = {each.host for each in group}
    where = f" on {group[0].host}" if len(hosts) == 1 and group[0].host else ""
    return f"{spans.named(ranks_of(group)) if ranks_of(group) else f'pid {group[0].pid}'}{where}"


def place(standing: Standing) -> str:
    return f" at {names.at(standing.at)}" if standing.at else ""


def _waits(group: Sequence[Standing]) -> str:
    call = group[0].call
    return f"wait{'s' * (len(group) == 1)} in `{call.name if call else 'a collective'}`"


def sentence(group: Sequence[Standing]) -> str:
    return f"{spans.named(ranks_of(group))} {_waits(group)}{place(group[0])}"


def _steps(groups: Groups, blamed: Sequence[Standing] = ()) -> Iterator[Step]:
    """A group has no pid, unless it is the one to be marked as the culprit."""
    shown = [*groups[: _MOST_GROUPS - 1], groups[-1]] if len(groups) > _MOST_GROUPS else groups
    for group in shown:
        first = group[0]
        step = Step(0, 0, spans.named(ranks_of(group)), _waits(group), first.at)
        yield replace(step, pid=first.pid, tid=first.pid, host=first.host, rank=first.rank) if group is blamed else step
    if rest := [rank for group in groups[_MOST_GROUPS - 1 : -1] for rank in ranks_of(group)] * (shown is not groups):
        yield Step(0, 0, spans.named(rest), f"wait in {len(groups) - _MOST_GROUPS} other places")


def _spinning(groups: Groups) -> list[str]:
    ranks = ranks_of([each for group in groups for each in group if each.spins])
    return [f"{spans.doing(ranks, 'spins', 'spin')} in the call, which is how MPI waits"] if ranks else []


def _culprit(each: Standing) -> Culprit:
    functions = (*([each.call.name] if each.call else []), *([each.at.function] if each.at else []))
    return Culprit(each.pid, each.pid, True, functions=functions, label=who([each]), host=each.host, rank=each.rank)


def held_up(suspect: Suspect, groups: Groups) -> Finding:
    """The others' waits, then the odd rank's own chain, and then whoever that leads to on other hosts."""
    own, last, members = suspect.finding, suspect.last, suspect.members
    beyond = [hop for hop in suspect.hops if hop.finding and not hop.closes_a_cycle]
    legs = [(members[0].host, own), *((hop.part.node.host, hop.finding) for hop in beyond if hop.finding)]
    chain = [
        replace(step, who=f"{step.who} on {host}", host=host) if index == 0 and host else replace(step, host=host)
        for host, leg in legs
        for index, step in enumerate(leg.chain)
    ]
    blamed = legs if suspect.is_cycle else legs[-1:]
    culprits = [replace(each, host=host) for host, leg in blamed for each in leg.culprits]
    if not beyond:
        others = (each.finding.culprits[:1] for each in members[1:_MOST_CULPRITS] if each.finding)
        culprits = [replace(each, rank=members[0].rank) for each in culprits] + [c for each in others for c in each]
    notes = list(last.notes)
    if len(members) > 1:
        notes.insert(
            0, f"the chain is that of {who(members[:1])}; {spans.doing(ranks_of(members[1:]), 'is', 'are')} alike"
        )
    story = replace(
        last,
        summary=_headline(suspect, groups),
        chain=(*_steps(groups), *chain),
        evidence=(*_spinning(groups), *(hop.evidence for hop in suspect.hops), *last.evidence),
        notes=tuple(notes),
        culprits=tuple(culprits),
        shutdown=own.shutdown,
        other_threads=0,
        other_processes=0,
    )
    if suspect.is_cycle:
        fix = "make one side send before it reads, and give each wait on the network a timeout"
        return replace(story, cause="lock-cycle", fix=fix)
    if _may_be_late(suspect, groups) and own.cause in ("external-wait", "never-signalled") and not members[0].awaits:
        return replace(story, cause="collective-mismatch", fix=f"if it is not just late, {_SAME_ORDER}")
    return story


def _may_be_late(suspect: Suspect, groups: Groups) -> bool:
    return bool(groups) and suspect.weight is Weight.PERHAPS_LATE


def _headline(suspect: Suspect, groups: Groups) -> str:
    members, shutdown = suspect.members, suspect.finding.shutdown
    one = len(members) == 1
    waiting = ranks_of([each for group in groups for each in group])
    if shutdown and (shutdown.exception or shutdown.status):
        raised = f" at {names.at(shutdown.raised_at)}" if shutdown.raised_at else ""
        return (
            f"{who(members)} failed with {shutdown.exception or f'status {shutdown.status}'}{raised}, and cannot exit"
        )
    start = f"{who(members)}{place(members[0])}"
    if waiting:
        late = ", which may only be late," * _may_be_late(suspect, groups)
        start = f"{who(members)}{late} hold{'s' * one} up {names.count(len(waiting), 'other rank')}{place(members[0])}"
    if suspect.is_cycle:
        return f"{start}: it and {suspect.hops[0].who} on {suspect.hops[0].part.node.host} wait for each other over TCP"
    if suspect.hops:
        return f"{start}: it waits over TCP for {suspect.hops[-1].part.node.host}, where {suspect.last.summary}"
    return f"{start}: {suspect.finding.summary}"


def mismatch(groups: Groups) -> Finding:
    odd = groups[-1]
    notes = [_TIMEOUT]
    if len(odd) == len(groups[-2]) and odd[0].phase == groups[-2][0].phase:
        notes.append("these groups are equally large, so either may be the one that has strayed")
    return Finding(
        cause="collective-mismatch",
        summary=f"{who(odd)} {_waits(odd)}{place(odd[0])}, while {sentence(groups[0])}",
        fix=_SAME_ORDER,
        chain=tuple(_steps(groups, odd)),
        evidence=("every rank waits for the others, so none is merely late", *_spinning(groups)),
        notes=tuple(notes),
        culprits=tuple(map(_culprit, odd[:_MOST_CULPRITS])),
    )


def absent(groups: Groups, unseen: Sequence[int]) -> Finding:
    """All that could be seen are waiting, so it is the others' doing."""
    return Finding(
        cause="external-wait",
        summary=f"{sentence(groups[0])}, most likely for {spans.named(unseen)}, which no report shows",
        fix=f"look at {spans.named(unseen)}: a rank leaves no report if it has ended, is working, or has lost its host",
        chain=tuple(_steps(groups)),
        evidence=tuple(_spinning(groups)),
        notes=(f"not proven: {spans.named(unseen)} may only be late",),
        culprits=tuple(Culprit(None, None, True, label=f"rank {rank}", rank=rank) for rank in unseen[:_MOST_CULPRITS]),
    )


def all_waiting(groups: Groups, complete: bool) -> Finding:
    none = "no rank is missing" if complete else "every rank that left a report is waiting"
    return Finding(
        cause="external-wait",
        summary=f"{sentence(groups[0])}, and {none}",
        fix=(
            "if this is no long transfer, check that all ranks pass the same shapes and groups and have made the same "
            "number of calls, and then check the network between the hosts"
        ),
        chain=tuple(_steps(groups)),
        evidence=tuple(_spinning(groups)),
        notes=("not proven: the call may be moving data in a way that cannot be seen from outside",),
    )
