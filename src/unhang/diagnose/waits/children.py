"""Waits for processes to end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from unhang.diagnose import names
from unhang.diagnose.job import Job, Party
from unhang.diagnose.wait import AnyOf, Anyone, Wait
from unhang.diagnose.waits.threads import is_timed
from unhang.model.snapshot import Frame, Process


def is_helper(main: Party) -> bool:
    """The resource tracker and the fork server, which are meant to last as long as the job."""
    return main.process.python is not None and (is_tracker(main) or _is_fork_server(main))


def is_tracker(main: Party) -> bool:
    return any("resource_tracker import main" in word for word in main.process.argv)


def _is_fork_server(main: Party) -> bool:
    return not main.process.forked and any("forkserver import main" in word for word in main.process.argv)


def workers_of(job: Job, pid: int) -> list[Party]:
    """The living children, with a fork server's in its place."""
    found = []
    for main in job.mains(job.children_of(pid)):
        found += workers_of(job, main.pid) if is_helper(main) else [main]
    return found


def for_processes(job: Job, party: Party, mains: Sequence[Party], any_one: bool = False) -> Wait:
    # Whoever is live might also kill them.
    groups: list[AnyOf] = [[*mains, Anyone()]] if any_one else [[main, Anyone()] for main in mains]
    which = f"one of {len(mains)} children" if any_one and len(mains) > 1 else names.several(job, list(mains))
    return Wait("child", f"waits for {which} to exit", groups, timed=is_timed(party), firm=mains)


def _child(job: Job, pid: int | None) -> Process | None:
    members = (each for each in reversed(job.processes.values()) if each.member)
    return job.once("by any id", lambda: {own: each for each in members for own in (each.inner_pid, each.pid)}).get(pid)


def named_child(job: Job, party: Party, frame: Frame) -> Wait | None:
    child = _child(job, frame.facts["pid"]) if "pid" in frame.facts else None
    main = job.main_of(child.pid) if child else None
    return for_processes(job, party, [main]) if main else None


def joined_at_exit(job: Job, party: Party, frame: Frame) -> Wait | None:
    """multiprocessing joins all of its children in turn, and does nothing between them."""
    join = party.frame_in("multiprocessing.popen_fork", "wait")
    current = named_child(job, party, join) if join and "join(" in frame.source and party.process.python else None
    if current is None or party.process.python is None:
        return None
    rest = (main for pid in party.process.python.joins_at_exit if (main := job.main_of(pid)))
    return for_processes(job, party, list(dict.fromkeys([*current.firm, *rest])))


def by_call(job: Job, party: Party) -> Wait:
    target = party.call.target if party.call else None
    children = job.mains(job.children_of(party.pid))
    named = [main for main in children if target and target in (main.pid, main.process.inner_pid)]
    if awaited := named or [main for main in children if not is_helper(main)] or children:
        return for_processes(job, party, awaited, any_one=True)
    return Wait("child", "waits for a child to exit", doubt="the child could not be seen")


def or_launcher(job: Job, party: Party, wait: Wait) -> Wait:
    """A shell, `make` or `timeout` that waits for a signal or its own descriptors is there for its children."""
    children = job.mains(job.children_of(party.pid))
    if party.process.python or not party.is_main or not children or wait.firm or wait.kind == "write":
        return wait
    if wait.outside in ("listener", "network") or (party.call and party.call.kind == "read"):
        return replace(wait, related=[*wait.related, *children])
    certain = bool(party.call and party.call.name == "rt_sigsuspend")
    return replace(
        for_processes(job, party, children, any_one=True), doubt="" if certain else "it may wake for other reasons"
    )
