"""A thread that runs an asyncio event loop waits for whatever its tasks await."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unhang.diagnose import libraries, names
from unhang.diagnose.job import Job, Party
from unhang.diagnose.wait import Fault, Wait
from unhang.diagnose.waits import channels, children, pools
from unhang.model.snapshot import Frame, Task, object_key

_AWAITS = {
    ("asyncio.locks", "acquire"): "a lock or semaphore",
    ("asyncio.locks", "wait"): "an event",
    ("asyncio.queues", "get"): "an item from a queue",
    ("asyncio.queues", "put"): "room in a full queue",
    ("asyncio.queues", "join"): "each item of a queue to be marked done",
    ("asyncio.tasks", "sleep"): "the end of a sleep",
    ("asyncio.base_subprocess", "_wait"): "a child's exit",
    ("asyncio.streams", "_wait_for_data"): "data from a stream",
    ("asyncio.streams", "_drain_helper"): "room in a stream",
    ("asyncio.threads", "to_thread"): "a call in another thread",
    ("asyncio.base_events", "shutdown_default_executor"): "the default executor's threads",
    ("asyncio.base_events", "serve_forever"): "connections",
}
_INSIDE_THE_LOOP = ("asyncio.locks", "asyncio.queues")


@dataclass(frozen=True)
class TaskGraph:
    tasks: Sequence[Task]

    def holders(self, task: Task) -> list[Task]:
        facts = task.frames[0].facts
        wanted = object_key(facts["object"]) if task.frames[0].module == "asyncio.locks" and "object" in facts else ""
        return [other for other in self.tasks if any(hold.key == wanted for hold in other.holds)]

    def awaited(self, task: Task) -> list[Task]:
        return [other for other in self.tasks if other.key in task.awaits] or self.holders(task)

    def chain(self) -> list[Task]:
        """The tasks that the loop runs for and all that those await, or every task if it runs for ever."""
        found = [task for task in self.tasks if task.root] or list(self.tasks)
        for task in found:
            found += [other for other in self.awaited(task) if other not in found]
        return found

    def deadlocked(self) -> list[Task]:
        """The holders of locks that cannot get on, because all those they wait for are stuck as well."""
        stuck = [task for task in self.chain() if self.awaited(task)]
        while (kept := [task for task in stuck if all(other in stuck for other in self.awaited(task))]) != stuck:
            stuck = kept
        return [task for task in stuck if any(task in self.holders(other) for other in stuck)]

    def text(self, task: Task) -> str:
        top = task.frames[0]
        if holders := self.holders(task):
            owners = ", ".join("itself" if each is task else task_name(each) for each in holders[:3])
            return f"awaits a {'semaphore' if 'value' in top.facts else 'lock'} held by {owners}"
        if others := self.awaited(task):
            return f"awaits {', '.join(map(task_name, others[:3]))}" + (
                f" and {len(others) - 3} more" if len(others) > 3 else ""
            )
        return f"awaits {_AWAITS.get((top.module, top.name), 'a future')}"


def task_name(task: Task) -> str:
    return f"task {names.quoted(task.name)} ({task.frames[-1].function})"


def _pool_is_spent(job: Job, party: Party, graph: TaskGraph, leaves: list[Task]) -> Fault | None:
    """Some task waits for a place in a library's pool, and no task waits for anything that could free one."""
    innermost = ((task, [frame for frame in task.frames if frame.origin != "stdlib"][:1]) for task in graph.tasks)
    waiting = [task for task, frames in innermost if libraries.find(libraries.POOLS, tuple(frames))]
    tops = [task.frames[0] for task in leaves if task not in waiting]
    if not waiting or any(top.origin == "stdlib" and top.module not in _INSIDE_THE_LOOP for top in tops):
        return None
    # Threads that have called back into the loop keep their places meanwhile.
    callers = [each for each in job.threads_of(party.pid) if each.frame_in("concurrent.futures._base", "result")]
    problem = "whose tasks wait for a place in a pool that nobody gives back"
    return Fault("pool-exhausted", problem, callers or [party], tasks=() if callers else waiting)


def _has_lost_its_reader(graph: TaskGraph, leaves: list[Task], wait: Wait) -> bool:
    """The user's tasks await bare futures, and no task reads the streams that the loop still watches."""
    bare = bool(leaves) and all(task.frames[0].origin == "user" for task in leaves)
    return bare and not wait.outside and all(task.frames[0].module != "asyncio.streams" for task in graph.tasks)


def event_loop(job: Job, party: Party, frame: Frame) -> Wait | None:
    if not party.call or party.call.kind != "poll":
        return None
    graph = TaskGraph(party.thread.tasks)
    wait = channels.on_descriptors(job, party, skipped=frame.facts.get("fd"))
    busy = [each for each in job.threads_of(party.pid) if each is not party and pools.has_task(each)]
    wait = replace(
        wait, doubt=wait.doubt or "a signal or another thread could wake the loop", around=[party.pid, *wait.around]
    )
    if stuck := graph.deadlocked():
        slots = any("value" in task.frames[0].facts for task in graph.chain() if graph.holders(task))
        problem = (
            "whose tasks hold every slot of a semaphore and wait for more"
            if slots
            else "whose tasks each hold the lock that the next one wants"
        )
        fault = Fault("pool-exhausted" if slots else "lock-cycle", problem, [party], tasks=stuck)
        return Wait(
            "completion", "runs an event loop", doubt="another task could cancel them", timed=wait.timed, fault=fault
        )
    leaves = [task for task in graph.chain() if not graph.awaited(task)]
    tops = {(task.frames[0].module, task.frames[0].name) for task in leaves}
    if spent := _pool_is_spent(job, party, graph, leaves):
        return replace(wait, kind="slot", text="runs an event loop", fault=spent)
    if party.frame_in("asyncio.runners", "_cancel_all_tasks"):
        fault = Fault("never-signalled", "whose tasks do not end although they were cancelled", [party], tasks=leaves)
        return replace(
            wait,
            kind="completion",
            text="closes an event loop",
            fault=fault if any(f.loop for t in leaves for f in t.frames) else None,
        )
    if ("asyncio.base_events", "shutdown_default_executor") in tops and busy:
        return replace(wait, kind="join", text=f"waits for {names.several(job, busy)} to end", firm=busy)
    if ("asyncio.base_subprocess", "_wait") in tops and (mains := children.workers_of(job, party.pid)):
        return replace(
            wait, kind="child", text=f"awaits the exit of {names.several(job, mains)}", firm=mains, fault=None
        )
    awaits_io = not tops or any(module not in _INSIDE_THE_LOOP for module, _ in tops)
    if wait.keys and (wait.outside == "listener" or (awaits_io and not _has_lost_its_reader(graph, leaves, wait))):
        return replace(wait, related=[*wait.related, *busy])
    if busy and any(task.frames[0].origin != "stdlib" or task.frames[0].name == "to_thread" for task in leaves):
        return replace(wait, kind="result", text=f"awaits a call in {names.several(job, busy)}", firm=busy, fault=None)
    sleeps = tops == {("asyncio.tasks", "sleep")}
    text = "runs an event loop" + (
        " whose tasks sleep" if sleeps else " whose tasks all wait" if leaves else " with nothing to do"
    )
    return replace(
        wait,
        kind="sleep" if sleeps else "completion" if leaves else "input",
        text=text,
        related=[*wait.related, *wait.firm, *busy],
        firm=(),
        fault=None,
    )
