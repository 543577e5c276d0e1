"""Chooses how to follow a wait, by what that kind of wait is usually for."""

from __future__ import annotations

from dataclasses import replace

from unhang.diagnose import absent
from unhang.diagnose.causes import Explanation, Rank
from unhang.diagnose.chain import Visit
from unhang.diagnose.pasted import contended, ends, owed, roles, waits
from unhang.diagnose.pasted.scene import stage_of
from unhang.diagnose.pasted.trail import Outcome, Trail, because

_FOLLOWERS = {
    "join": owed.thread,
    "child": owed.child,
    "result": owed.result,
    "lock": contended.lock,
    "write": contended.room,
    "room": contended.room,
}


def explain(trail: Trail, visit: Visit) -> Outcome:
    party, wait = visit.party, visit.wait
    needs_a_thread = not wait.shared and not wait.outside and wait.kind not in ("child", "sleep", "unknown")
    if party.is_main and party.frames and needs_a_thread and stage_of(party) == "teardown":
        fault = absent.frozen(trail.scene.job, party, wait)
        problem = "and if that is a wait for a daemon thread, the interpreter has already frozen it"
        return Explanation(Rank.CERTAIN, replace(fault, problem=problem) if wait is waits.OPAQUE else fault, visit)
    if (wait.kind == "lock" or wait in (waits.OPAQUE, waits.ACKNOWLEDGEMENT)) and roles.has_reentered(party):
        return because(visit, Rank.CERTAIN, "lock-cycle", "and seems to wait for itself, further up its own stack")
    follower = owed.child if wait is waits.OUTPUT else _FOLLOWERS.get(wait.kind)
    return (follower and follower(trail, visit)) or ends.end(trail, visit)
