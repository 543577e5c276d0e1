"""Ranks of a distributed job that wait for each other in a collective."""

from __future__ import annotations

from collections import Counter

from unhang.diagnose import libraries, names
from unhang.diagnose.job import Job, Party
from unhang.diagnose.stage import stage_of
from unhang.diagnose.wait import Fault, Wait
from unhang.diagnose.waits import children


def _collective_of(job: Job, pid: int) -> str:
    frames = (libraries.find(libraries.COLLECTIVES, party.frames) for party in job.threads_of(pid))
    return next((frame.name for frame in frames if frame), "")


def collective(job: Job, party: Party) -> Wait | None:
    frame = libraries.find(libraries.COLLECTIVES, party.frames)
    if frame is None:
        return None
    siblings = children.workers_of(job, party.process.ppid)
    ranks = [main for main in siblings if main.process.python and main is not party] + [party]
    calls = {rank: _collective_of(job, rank.pid) for rank in ranks}
    text = f"waits for the other ranks in `{frame.name}`"
    absentees = [rank for rank, call in calls.items() if not call]
    fault = None
    if len(tally := Counter(filter(None, calls.values()))) > 1:
        odd = min(
            tally,
            key=lambda call: (tally[call], all(stage_of(job, r.pid) == "running" for r in ranks if calls[r] == call)),
        )
        culprits = [rank for rank in ranks if calls[rank] == odd]
        spread = ", ".join(f"{number} in `{call}`" for call, number in tally.most_common())
        problem = (
            "while the others are in a different collective"
            if party in culprits
            else f"but {names.several(job, culprits)} is in `{odd}`"
        )
        fault = Fault("collective-mismatch", problem, culprits, evidence=[f"ranks: {spread}"])
    others = [rank for rank in ranks if rank is not party]
    return Wait("collective", text, outside="network", firm=absentees, related=others, around=[party.pid], fault=fault)
