"""What a finding says in addition when the job is a distributed one."""

from __future__ import annotations

from typing import TypeVar

from msgspec.structs import replace

from unhang.diagnose.collectives import collective_of
from unhang.diagnose.job import Job
from unhang.diagnose.waits import ranks
from unhang.model.report import Culprit, Finding, Step

Part = TypeVar("Part", Step, Culprit)

_LOOK_AT_THE_OTHERS = (
    "this rank only waits, so find the one that has not come: `unhang show FOLDER` merges the nodes' reports, "
    "and `unhang why --slurm JOB` looks at a live job"
)
_ABORT_INSTEAD = "start the program with `python -m mpi4py`, which aborts the job when a rank raises"


def with_ranks(job: Job, finding: Finding) -> Finding:
    """Give each step and culprit its host and rank, and lead with the exception of a rank that has failed."""
    parents = {death.pid: process for process in job.processes.values() for death in process.deaths}

    def placed(part: Part) -> Part:
        process = job.processes.get(part.pid or 0) or parents.get(part.pid or 0)
        return replace(part, host=process.host, rank=process.rank) if process else part

    # Where in the launcher a rank was started tells nothing.
    launched = {main.tid for main in ranks.heads(job)}
    culprits = (replace(each, started_at=None) if each.tid in launched else each for each in finding.culprits)
    finding = replace(finding, chain=tuple(map(placed, finding.chain)), culprits=tuple(map(placed, culprits)))
    last = job.parties.get(finding.chain[-1].tid) if finding.chain else None
    if last and last.process.launch and (call := collective_of(last.process, last.thread)):
        if finding.cause == "external-wait":
            finding = replace(finding, fix=_LOOK_AT_THE_OTHERS)
        elif call.name == "Finalize" and ranks.has_failed(job, last.process):
            finding = replace(finding, fix=_ABORT_INSTEAD)
    shutdown = finding.shutdown
    if shutdown and shutdown.exception and job.processes[shutdown.pid].rank is not None:
        reason = finding.summary.removeprefix(f"{shutdown.who} ")
        if not reason.startswith("cannot exit"):
            reason = f"cannot exit: {'' if reason == finding.summary else 'it '}{reason}"
        return replace(finding, summary=f"{shutdown.who} failed with {shutdown.exception}, and {reason}")
    return finding
