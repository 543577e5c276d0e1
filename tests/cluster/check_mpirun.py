"""Four ranks of mpi4py on two hosts. Open MPI spins while it waits, and kills a second after SIGTERM."""

import pytest
from harness import UNHANG

MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1", "-n", "4"]
SOLVE = ["/usr/bin/python3", "solve.py"]


def launch(jobs, hosts, flags, fault):
    where = [
        "--mca",
        "plm_rsh_agent",
        hosts.remote_shell(),
        "--mca",
        "btl",
        "self,vader,tcp",
        "--host",
        "node-a:2,node-b:2",
    ]
    return jobs.start(*MPIRUN, *where, *UNHANG, "run", "--report", "reports/{rank}.json", *flags, "--", *SOLVE, fault)


def test_a_skipped_collective(jobs, hosts, shared):
    assert launch(jobs, hosts, ["--stall", "8", "--grace", "3"], "skip").status() != 0
    assert shared.names() == ["0.json", "1.json", "2.json", "3.json"]
    assert shared.merged().summary == (
        f"rank 2 on node-b waits in `Barrier` at {shared.line('solve.py', 'barrier')}, "
        f"while ranks 0-1,3 wait in `allreduce` at {shared.line('solve.py', 'reduce')}"
    )


def test_a_rank_that_raised_and_waits_in_finalize(jobs, hosts, shared):
    assert launch(jobs, hosts, ["--grace", "4"], "raise").status() == 1
    report = shared.merged()
    assert report.summary.startswith("rank 2 on node-b failed with ValueError: the residual is not a number")
    assert shared.line("solve.py", "raise") in report.summary
    assert "python -m mpi4py" in report.findings[0].fix
    assert report.findings[0].chain[0].who == "ranks 0-1,3"


@pytest.mark.parametrize(
    ("fault", "flags"), [("slow", ["--stall", "6"]), ("last", ["--grace", "1"])], ids=["midway", "after-the-others"]
)
def test_a_slow_rank_is_left_alone(jobs, hosts, shared, fault, flags):
    job = launch(jobs, hosts, flags, fault)
    assert (job.status(), job.output.count("is done"), shared.names()) == (0, 4, [])
    assert "unhang" not in job.output


def test_one_supervisor_over_mpirun(jobs, hosts, shared):
    supervisor = [*UNHANG, "run", "--report", "reports/hang.json", "--stall", "8", "--grace", "3", "--"]
    job = jobs.start(*hosts.on("node-a"), *supervisor, *MPIRUN, "--oversubscribe", *SOLVE, "skip")
    assert job.status() == 124
    assert "[collective-mismatch]" in job.output
    assert [each.rank for each in shared.merged().findings[0].culprits] == [2]
