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
            "all_gather_object",
            "all_gather_single",
            "broadcast_object_list",
            "gather_object",
            "reduce_scatter_single",
            "scatter_object_list",
            "recv",
            "recv_object_list",
            "send",
            "send_object_list",
        }
    ),
}

# Calls that do so only if the process is a rank and the thread is blocked right inside them.
HIDDEN_COLLECTIVES: Functions = {
    "torch.autograd": frozenset({"backward"}),
    "torch.autograd.graph": frozenset({"_engine_run_backward"}),
    "torch.distributed.utils": frozenset({"_sync_params_and_buffers", "_verify_param_shape_across_processes"}),
    "torch.nn.parallel.distributed": frozenset({"_pre_forward", "_distributed_broadcast_coalesced"}),
}
HIDDEN_NAMES = {"_engine_run_backward": "backward", "_pre_forward": "forward"}

# mpi4py's blocking methods, and those among them whose names other libraries use too.
MPI_CALLS = frozenset(
    """allgather allreduce alltoall barrier bcast exscan sendrecv waitall waitany Allgather Allgatherv Allreduce
    Alltoall Alltoallv Alltoallw Barrier Bcast Exscan Fence Finalize Gather Gatherv Probe Recv Reduce Reduce_scatter
    Reduce_scatter_block Scan Scatter Scatterv Send Sendrecv Sendrecv_replace Ssend Wait Waitall Waitany""".split()  # noqa: SIM905
)
COMMON_MPI_CALLS = frozenset({"gather", "probe", "recv", "reduce", "scan", "scatter", "send", "ssend", "Dup", "Split"})

# Those of all the above that the other ranks need not answer with the same call.
UNMATCHED_CALLS = frozenset(
    "probe recv recv_object_list send send_object_list sendrecv sendrecv_replace ssend wait waitall waitany".split()  # noqa: SIM905
)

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
    for frame in reversed(frames):
        if frame.module in functions and frame.name in functions[frame.module]:
            return frame
    return None
