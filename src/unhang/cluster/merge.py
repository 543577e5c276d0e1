"""One diagnosis from the reports of a job's nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from unhang.cluster import blame, runs, spans, story
from unhang.cluster.blame import Suspect, Weight
from unhang.cluster.parts import Part, load
from unhang.cluster.standing import Standing
from unhang.diagnose import names
from unhang.errors import UsageError
from unhang.model.report import Action, Finding, Report, Verdict

_MOST_FINDINGS = 2
_MOST_NAMED = 4
_MOST_ACTIONS = 4


def merge_paths(paths: Sequence[str]) -> Report:
    """Merge report files, and all those in folders. What cannot be used is named under `unseen`."""
    parts, problems = load(paths)
    if not parts and problems:
        more = f" (and {len(problems) - 1} more like it)" * (len(problems) > 1)
        raise UsageError(f"no report could be opened: {problems[0]}{more}", "give the folder that `--report` wrote to")
    if not parts:
        raise UsageError(
            f"there is no node's report in {', '.join(paths[:_MOST_NAMED])}",
            "save them with `unhang run --report 'FOLDER/{host}-{rank}.json'`; only .json files can be merged",
        )
    return merge(parts, problems)


def merge(parts: Sequence[Part], problems: Sequence[str] = (), live: bool = False) -> Report:
    choice = runs.choose(parts, live)
    used = choice.used
    left_out = tuple(_left_out(choice, problems))
    if len(used) == 1 and not used[0].launch:
        report = used[0].reload()
        return replace(report, unseen=(*report.unseen, *left_out))
    everyone = [each for part in used for each in part.standings]
    present = set(story.ranks_of(everyone))
    size = used[0].launch.size if used[0].launch else None
    missing = [rank for rank in range(size or max(present, default=0)) if rank not in present]
    verdict, summary, findings = _diagnose(used, everyone, missing, size is not None)
    blamed = findings[0].culprits[0] if findings and findings[0].culprits else None
    on_its_host = [part for part in used if blamed and part.node.host == blamed.host]
    chief = next((part for part in on_its_host if blamed and blamed.rank in (None, *part.node.ranks)), used[0])
    return Report(
        verdict=verdict,
        phase="exit" if findings and findings[0].shutdown else "running",
        summary=summary,
        findings=tuple(findings),
        actions=tuple(_actions([chief, *(part for part in used if part is not chief)])),
        unseen=(*_unseen(used, everyone, missing), *left_out),
        nodes=tuple(part.node for part in used),
        snapshot=chief.reload().snapshot,
    )


def _diagnose(
    parts: Sequence[Part], everyone: Sequence[Standing], missing: Sequence[int], size_known: bool
) -> tuple[Verdict, str, list[Finding]]:
    ranks = [each for each in everyone if each.rank is not None] or everyone
    groups = blame.by_place([each for each in ranks if each.state == "waiting"])
    working = [each for each in ranks if each.state == "working"]
    found = blame.suspects(parts)
    suspects = [each for each in found if not each.is_served]
    definite = [each for each in suspects if each.weight < Weight.PERHAPS_LATE]
    served = [each for each in found if each.is_served]
    # A fault that holds nobody up yet, and may pass, does not make a working job a stalled one.
    if (working or served) and not (definite and (groups or definite[0].weight < Weight.FAULTY)):
        return "working", _progress(working, served, groups), [story.held_up(each, []) for each in definite[:1]]
    unseen = sorted([*missing, *story.ranks_of([each for each in ranks if each.state == "unknown"])])
    if suspects:
        reached = {(hop.part, hop.rank) for hop in suspects[0].hops}
        others = [each for each in suspects[1:] if (each.part, each.members[0].rank) not in reached]
        also = [each for each in others if each.weight < Weight.PERHAPS_LATE][: _MOST_FINDINGS - 1]
        findings = [story.held_up(suspects[0], groups), *(story.held_up(each, []) for each in also)]
        notes = _the_rest([*others[len(also) :], *served], working)
        findings[0] = replace(findings[0], notes=(*findings[0].notes, *notes))
    elif not groups:
        return "unknown", f"too little could be seen: {everyone[0].summary if everyone else 'no rank is left'}", []
    elif unseen:
        findings = [story.absent(groups, unseen)]
    elif blame.is_mismatch(groups):
        findings = [story.mismatch(groups)]
    else:
        findings = [story.all_waiting(groups, size_known)]
    first = findings[0] = replace(findings[0], evidence=(*findings[0].evidence, _coverage(parts)))
    return "hung" if first.proven else "stalled", first.summary, findings


def _coverage(parts: Sequence[Part]) -> str:
    ranks, hosts = sum(len(part.node.ranks) for part in parts), len({part.node.host for part in parts})
    of_ranks = f" of {names.count(ranks, 'rank')}" * bool(ranks)
    return f"merged from {names.count(len(parts), 'report')}{of_ranks} on {names.count(hosts, 'host')}"


def _the_rest(rest: Sequence[Suspect], working: Sequence[Standing]) -> Iterator[str]:
    for each in rest[:_MOST_NAMED]:
        yield f"{story.who(each.members)}{story.place(each.members[0])}: {each.finding.summary}"
    if ranks := [rank for each in rest[_MOST_NAMED:] for rank in story.ranks_of(each.members)]:
        yield f"{spans.doing(ranks, 'is', 'are')} stalled in other places"
    if ranks := story.ranks_of(working):
        yield f"{spans.doing(ranks, 'is', 'are')} still working"


def _progress(working: Sequence[Standing], served: Sequence[Suspect], groups: story.Groups) -> str:
    if working:
        late = f"{story.who(working)} {'is' if len(working) == 1 else 'are'} working"
        late += f"{story.place(working[0])} ({working[0].summary})" if len(working) == 1 else ""
    else:
        first, hop = served[0].members, served[0].hops[-1]
        late = (
            f"{story.who(first)} wait{'s' * (len(first) == 1)} for {hop.who} on {hop.part.node.host}, which is working"
        )
    return ", while ".join([late, *map(story.sentence, groups[:1])])


def _actions(parts: Sequence[Part]) -> Iterator[Action]:
    """Each node's own report lists all of its steps."""
    acted = [part for part in parts if part.actions]
    for part in acted[:_MOST_ACTIONS]:
        first, more = part.actions[0], len(part.actions) - 1
        rest = f", and {names.count(more, 'more step')} listed in {part.name}" * bool(more)
        yield replace(first, description=f"on {part.node.host}, {first.description}{rest}")
    if others := acted[_MOST_ACTIONS:]:
        yield replace(others[0].actions[0], pid=None, description=f"and steps in {len(others)} more of the reports")


def _unseen(parts: Sequence[Part], everyone: Sequence[Standing], missing: Sequence[int]) -> Iterator[str]:
    if missing:
        yield f"{spans.doing(missing, 'is', 'are')} missing from the reports"
    if ranks := story.ranks_of([each for each in everyone if each.state == "unknown"]):
        yield f"what {spans.doing(ranks, 'does', 'do')}"
    hosts: dict[str, list[str]] = defaultdict(list)
    for part in parts:
        for text in part.unseen:
            hosts[text].append(part.node.host)
    for text, where in list(hosts.items())[: _MOST_NAMED - 1]:
        yield f"on {_listed(list(dict.fromkeys(where)))}: {text}"


def _left_out(choice: runs.Choice, problems: Sequence[str]) -> Iterator[str]:
    foreign = [(part, f"{part.node.verdict}: {part.summary}") for part in choice.foreign]
    kinds = (
        ("{} is stale, and left out: {}", "are stale too", choice.stale),
        ("{} is of another job, and left out ({})", "are of other jobs too", foreign),
        ("{} looks stale, and is used: {}, so its host's clock must be off", "are dated as oddly", choice.misdated),
    )
    yield from problems[:_MOST_NAMED]
    if rest := problems[_MOST_NAMED:]:
        yield f"nor could these be used: {_listed([each.partition(' ')[0] for each in rest])}"
    for wording, others, entries in kinds:
        shown = entries if len(entries) <= _MOST_NAMED - 1 else entries[:1]
        yield from (wording.format(part.name, why) for part, why in shown)
        if names_left := [part.name for part, _ in entries[len(shown) :]]:
            yield f"{_listed(names_left)} {others}"


def _listed(words: Sequence[str]) -> str:
    rest = len(words) - 2 * _MOST_NAMED
    return ", ".join(words[: 2 * _MOST_NAMED]) + f" and {rest} more" * (rest > 0)
