"""An MPI job whose rank 2 has the fault that the first argument names."""

import sys
import time

from mpi4py import MPI


def refine(seconds):
    until, value = time.monotonic() + seconds, 0
    while time.monotonic() < until:
        value = sum(range(10_000))
    return value


def main():
    comm = MPI.COMM_WORLD
    fault = sys.argv[1] if comm.rank == 2 else ""
    print(f"rank {comm.rank} is up", flush=True)
    for step in range(3):
        if fault == "skip" and step == 2:
            continue
        if fault == "raise" and step == 1:
            raise ValueError("the residual is not a number")  # line: raise
        if fault == "slow" and step == 1:
            refine(20)
        comm.allreduce(step)  # line: reduce
    comm.Barrier()  # line: barrier
    if fault == "last":
        refine(30)
    print(f"rank {comm.rank} is done", flush=True)


main()
