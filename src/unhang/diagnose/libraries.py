"""Knowledge of third-party libraries, as data. It gives meaning to frames; the engine has no special cases."""

from __future__ import annotations

from collections.abc import Mapping

from unhang.model.snapshot import Frame

Functions = Mapping[str, frozenset[str]]

# Calls in which a rank waits for all the others.
COLLECTIVES: Functions = {
    "torch.distributed.distributed_c10d": frozenset(
        {
            "all_gather",
            "all_gather_into_tensor",
            "all_reduce",
            "all_to_all",
            "all_to_all_single",
            "barrier",
            "broadcast",
            "gather",
            "monitored_barrier",
            "reduce",
            "reduce_scatter",
            "reduce_scatter_tensor",
            "scatter",
            "init_process_group",
            "new_group",
        }
    ),
}

# Loops in which a launcher polls for its children to end.
LAUNCHERS: Functions = {
    "torch.distributed.elastic.agent.server.api": frozenset({"_invoke_run"}),
    "joblib.parallel": frozenset({"_retrieve"}),
}

# Calls that wait for a place in a pool which the same program fills.
POOLS: Functions = {
    "urllib3.connectionpool": frozenset({"_get_conn"}),
    "sqlalchemy.pool.impl": frozenset({"_do_get"}),
    "psycopg_pool.pool": frozenset({"getconn"}),
    "aiohttp.connector": frozenset({"_wait_for_available_connection", "connect"}),
    "anyio._backends._asyncio": frozenset({"acquire_on_behalf_of"}),
    "asyncpg.pool": frozenset({"_acquire_impl"}),
    "httpcore._async.connection_pool": frozenset({"wait_for_connection"}),
    "httpcore._sync.connection_pool": frozenset({"wait_for_connection"}),
    "redis.connection": frozenset({"get_connection"}),
}

# Housekeeping that spins while something else is stuck. The CPU that it burns is neither work nor the cause.
RESTLESS_HELPERS: Functions = {"multiprocessing.pool": frozenset({"_handle_workers"})}


def find(functions: Functions, frames: tuple[Frame, ...]) -> Frame | None:
    return next((frame for frame in reversed(frames) if frame.name in functions.get(frame.module, ())), None)
