"""Ranks whose stacks show that they do not meet in the same collective."""

from __future__ import annotations

from collections import defaultdict

from unhang.diagnose import libraries
from unhang.diagnose.causes import Explanation, Rank
from unhang.diagnose.chain import Link, Visit
from unhang.diagnose.job import Party
from unhang.diagnose.pasted.scene import stage_of
from unhang.diagnose.pasted.trail import Outcome, Trail, Undecided, has_moved
from unhang.diagnose.wait import Fault


def collectives(trail: Trail) -> Outcome | None:
    """Return None unless some rank is in a collective."""
    scene = trail.scene
    inside: dict[str, list[Party]] = defaultdict(list)
    for main in scene.mains:
        if frame := libraries.find(libraries.COLLECTIVES, main.frames):
            inside[frame.name].append(main)
    if not inside:
        return None
    order = sorted(inside, key=lambda name: (-len(inside[name]), any(stage_of(e) != "running" for e in inside[name])))
    waiting = [party for name in order for party in inside[name]]
    if moved := next(filter(has_moved, waiting), None):
        return Undecided(Visit(moved, trail.wait_of(moved), Link.FIRM, None), active=True)
    first = Visit(waiting[0], trail.wait_of(waiting[0]), Link.FIRM, None)
    spread = "ranks: " + ", ".join(f"{len(inside[name])} in `{name}`" for name in order)
    if absentees := _absentees(trail, waiting):
        return _late(trail, first, absentees, f"{spread}, {len(absentees)} in none")
    odd = inside[order[-1]]
    if len(order) == 1 or all(name in libraries.UNMATCHED_CALLS for name in order):
        return Undecided(first, "and so does every rank in the dump; one that is late is not in it")
    problem = f"but {scene.several(odd)} {'is' if len(odd) == 1 else 'are'} in `{order[-1]}`"
    return Explanation(Rank.CERTAIN, Fault("collective-mismatch", problem, odd, evidence=[spread]), first, odd[:1])


def _absentees(trail: Trail, waiting: list[Party]) -> list[Party]:
    """The processes that run the same program as those in the collective, but are elsewhere in it."""

    def program(main: Party) -> str:
        return next((frame.file for frame in reversed(main.frames) if frame.origin == "user"), "")

    programs, ranks = set(map(program, waiting)), {each.process.rank for each in waiting}
    pids = {each.pid for each in waiting}
    parents = {each.process.ppid for each in waiting}
    return [
        main
        for main in trail.scene.mains
        if main.pid not in pids | parents
        and main.process.ppid not in pids
        and not libraries.find(libraries.LAUNCHERS, main.frames)
        and not main.frame_in("torch.multiprocessing.spawn", "join")
        and not main.frame_in("torch.utils.data._utils.worker", "_worker_loop")
        and (program(main) in programs if main.process.rank is None else main.process.rank not in ranks)
    ]


def _late(trail: Trail, first: Visit, absentees: list[Party], spread: str) -> Outcome:
    outcome = trail.among(first, absentees) or Undecided(first)
    if isinstance(outcome, Undecided) and outcome.active:
        return outcome
    if isinstance(outcome, Explanation) and outcome.rank <= Rank.NEVER_STOPS:
        return outcome
    late = outcome.visit.path[1] if outcome.visit.via else None
    if late is None or (late.wait.kind == "unknown" and len(late.party.history) < 2):
        return outcome
    fault = Fault("collective-mismatch", "and has not joined the other ranks", [late.party], evidence=[spread])
    return Explanation(Rank.LAST, fault, late)
