"""Waits for work given to an executor or a multiprocessing pool."""

from __future__ import annotations

from dataclasses import replace

from unhang.diagnose import absent, names
from unhang.diagnose.job import Job, Party
from unhang.diagnose.wait import Wait
from unhang.diagnose.waits import channels, conditions
from unhang.model.snapshot import Frame

_POOL = "multiprocessing.pool"
_THREAD_EXECUTOR = "concurrent.futures.thread"
_PROCESS_EXECUTOR = "concurrent.futures.process"


def has_task(party: Party) -> bool:
    """Tell whether a worker of an executor or pool is in the middle of a task."""
    if party.frame_in(_THREAD_EXECUTOR, "run"):
        return True
    loop = party.frame_in(_POOL, "worker") or party.frame_in(_PROCESS_EXECUTOR, "_process_worker")
    return loop is not None and "get(" not in loop.source


def future(job: Job, party: Party, frame: Frame) -> Wait:
    wait = conditions.open_wait(job, party, "completion", "waits for a future", conditions.object_keys(frame))
    everyone = [party, *wait.related]
    running = [
        each
        for each in job.threads_of(party.pid)
        if (run := each.frame_in(_THREAD_EXECUTOR, "run")) and run.facts.get("future", 0) == frame.facts.get("object")
    ]
    owners = running or [
        each for each in wait.related if each.frame_in(_PROCESS_EXECUTOR, "run") and not each.own_frames
    ]
    if owners:
        return replace(
            wait, kind="result", text=f"waits for a task's result from {names.several(job, owners)}", firm=owners
        )
    pools = {loop.facts.get("pool") for each in everyone if (loop := _worker_loop(each)) and _queues(job, each, wait)}
    workers = [
        each for each in job.threads_of(party.pid) if (loop := _worker_loop(each)) and loop.facts.get("pool") in pools
    ]
    if busy := [each for each in workers if has_task(each)]:
        text = f"waits for a task that is queued behind {names.count(len(busy), 'busy thread')} of an executor"
        if frame.name in ("wait", "as_completed"):
            text = "waits for tasks of an executor"
        return replace(wait, kind="slot", text=text, firm=busy)
    if loops := [each for each in everyone if each.frame_in("asyncio.base_events", "run_forever")]:
        return replace(wait, kind="result", text="waits for a coroutine's result from an event loop", firm=loops)
    return wait


def fill_their_pool(job: Job, party: Party, wait: Wait) -> list[Party]:
    """The workers of the party's executor, if all wait on one object that a task queued behind them may serve."""
    loop = _worker_loop(party)
    if not (loop and loop.facts.get("level") and wait.keys):
        return []

    def stuck_workers() -> list[Party]:
        loops = ((each, _worker_loop(each)) for each in job.threads_of(party.pid))
        workers = [each for each, own in loops if own and own.facts.get("pool") == loop.facts.get("pool")]
        return workers if len(workers) > 1 and all(each.place == party.place for each in workers) else []

    return job.once(("filled", party.pid, loop.facts.get("pool"), party.place), stuck_workers)


def _worker_loop(party: Party) -> Frame | None:
    return party.frame_in(_THREAD_EXECUTOR, "_worker")


def _queues(job: Job, worker: Party, wait: Wait) -> bool:
    """A worker that waits for a future gets at it anyway, so its pool must also have work queued."""
    loop = _worker_loop(worker)
    return bool(loop and loop.facts.get("level")) or worker in wait.related


def _process_workers(job: Job, party: Party, fd: int | None, module: str, loop: str) -> list[Party]:
    """The workers that send their results down the pipe that the party's process reads at `fd`."""
    pipe = party.descriptor(fd)
    mains = job.mains({process.pid: process for process, _ in job.ends_of(pipe.key if pipe else "")}.values())
    return [
        main
        for main in mains
        if pipe
        and (frame := main.frame_in(module, loop))
        and (end := main.descriptor(frame.facts.get("fd")))
        and end.key == pipe.key
    ]


def executor_manager(job: Job, party: Party, frame: Frame) -> Wait | None:
    run = party.frame_in(_PROCESS_EXECUTOR, "run")
    wait = replace(channels.on_descriptors(job, party), firm=(), fault=None)
    if run is None or not run.facts.get("level"):
        return replace(wait, kind="input", text="waits for its executor to be given work")
    wait = replace(wait, kind="result", text=f"waits for the results of {names.count(run.facts['level'], 'task')}")
    workers = _process_workers(job, party, run.facts.get("fd"), _PROCESS_EXECUTOR, "_process_worker")
    if busy := [each for each in workers if has_task(each)]:
        return replace(wait, firm=busy)
    if any(each.pid != party.pid for each in wait.related) or workers or not party.activity.still:
        return replace(wait, related=[*wait.related, *workers])
    return replace(
        wait,
        fault=absent.died(
            job, "peer-died", "but its last worker, {}, was not replaced", absent.dead_workers(job, party), "now gone"
        ),
    )


def pool_result(job: Job, party: Party, frame: Frame) -> Wait:
    wait = conditions.open_wait(job, party, "result", "waits for a result from a pool", conditions.object_keys(frame))
    return _through_pool(job, party, frame, wait)


def pool_keeper(job: Job, party: Party, frame: Frame) -> Wait | None:
    """`Pool.join` waits for this thread, which stays until every result is in."""
    if party.call and party.call.kind not in ("poll", "futex"):
        return None
    wait = replace(channels.on_descriptors(job, party), firm=(), fault=None)
    if not frame.facts.get("level"):
        return replace(wait, kind="input", text="waits for its pool to be closed")
    return _through_pool(job, party, frame, replace(wait, kind="result", text="waits for its pool's results"))


def _through_pool(job: Job, party: Party, frame: Frame, wait: Wait) -> Wait:
    def helper(name: str) -> tuple[Party, Frame] | None:
        found = ((each, each.frame_in(_POOL, name)) for each in job.threads_of(party.pid))
        return next(
            ((each, loop) for each, loop in found if loop and loop.facts.get("pool") == frame.facts["pool"]), None
        )

    if "pool" not in frame.facts:
        return wait
    collector, feeder = helper("_handle_results"), helper("_handle_tasks")
    if collector is None:
        if party.process.forked and feeder is None:
            return replace(wait, fault=absent.lost_in_fork(job, party, "the pool's threads"))
        tid = frame.facts.get("collector")
        deaths = [each for each in absent.dead_threads(job, party) if each.tid in (tid, 0) or tid is None]
        return replace(
            wait,
            fault=absent.died(job, "peer-died", "but its result handler, {}, is dead", deaths, "a thread of its own"),
        )
    thread, loop = collector
    if thread.own_frames:
        return replace(wait, text=f"{wait.text} whose result handler is in a callback", firm=[thread])
    workers = _process_workers(job, party, loop.facts.get("fd"), _POOL, "worker") or [
        each
        for each in job.threads_of(party.pid)
        if (own := each.frame_in(_POOL, "worker")) and own.facts.get("results") == loop.facts.get("results")
    ]
    busy = [each for each in workers if has_task(each)]
    if feeder and feeder[0].own_frames:  # it is drawing from the caller's iterator
        busy.append(feeder[0])
    if busy:
        return replace(wait, kind="slot" if party in busy else "result", firm=busy)
    related = [*wait.related, *workers]
    if not workers or not all(each.activity.still for each in (*workers, thread)):
        return replace(wait, related=related, around=[*wait.around, *(each.pid for each in job.children_of(party.pid))])
    fault = absent.died(
        job,
        "peer-died",
        "but every worker is idle: {} took the task with it",
        absent.dead_workers(job, party),
        "one that died",
    )
    return replace(wait, related=related, fault=fault)
