"""Four ranks of real torch on two hosts, with `unhang run -- torchrun` on each."""

import os

import pytest
from harness import UNHANG
from hosts import NODES

from unhang.render.text import plain

TORCHRUN = [os.environ["TORCH_PYTHON"], "-m", "torch.distributed.run"]


def launch(jobs, hosts, flags, *arguments):
    supervisor = [*UNHANG, "run", "--report", "reports/{host}.json", *flags, "--"]
    group = ["--nnodes=2", "--nproc-per-node=2", "--master-addr=node-a"]
    return [
        jobs.start(*hosts.on(node), *supervisor, *TORCHRUN, *group, f"--node-rank={index}", "train.py", *arguments)
        for index, node in enumerate(NODES)
    ]


@pytest.mark.parametrize(
    ("arguments", "cause", "guilty_at", "others_at"),
    [
        ("skip", "collective-mismatch", "barrier", "reduce"),
        ("loader", "lost-in-fork", "load", "reduce"),
        ("stop", "process-stopped", "stop", "reduce"),
        ("stop ddp", "process-stopped", "stop", "backward"),
    ],
    ids=["skip", "loader", "stop", "ddp"],
)
def test_the_guilty_rank_is_named(jobs, hosts, shared, arguments, cause, guilty_at, others_at):
    nodes = launch(jobs, hosts, ["--stall", "10", "--grace", "3"], *arguments.split())
    assert all(node.status() for node in nodes)
    assert shared.names() == ["node-a.json", "node-b.json"]
    report = shared.merged()
    finding = report.findings[0]
    assert (finding.cause, {(each.host, each.rank) for each in finding.culprits}) == (cause, {("node-b", 2)})
    assert finding.summary.startswith("rank 2 on node-b")
    assert shared.line("train.py", guilty_at) in finding.summary
    assert (finding.chain[0].who, f"train.py:{finding.chain[0].at.line}") == (
        "ranks 0-1,3",
        shared.line("train.py", others_at),
    )
    assert arguments != "loader" or shared.line("train.py", "sample") in plain(report)


@pytest.mark.parametrize("fault", ["raise", "raise-barrier"])
def test_a_failed_rank_is_released_so_that_the_launcher_ends_the_job(jobs, hosts, shared, fault):
    nodes = launch(jobs, hosts, ["--grace", "5"], fault)
    assert [node.status() for node in nodes] == [1, 1]
    assert "failed with ValueError: the loss is not a number, and cannot exit" in nodes[1].output
    assert "will be released" not in nodes[1].output  # but is, as soon as the grace is over
    finding = shared.merged().findings[0]
    assert finding.summary == (
        f"rank 2 on node-b failed with ValueError: the loss is not a number at {shared.line('train.py', 'raise')}, "
        "and cannot exit"
    )
    assert (finding.chain[0].who, finding.chain[0].waits) == ("ranks 0-1,3", "wait in `all_reduce`")


@pytest.mark.parametrize("flags", [[], ["--stall", "10", "--grace", "3"]], ids=["defaults", "stall"])
def test_a_slow_rank_is_left_alone(jobs, hosts, shared, flags):
    nodes = launch(jobs, hosts, flags, "slow")
    assert [node.status() for node in nodes] == [0, 0]
    assert all(node.output.count("is done") == 2 and "unhang" not in node.output for node in nodes)
    assert shared.names() == []


def test_one_supervisor_over_all_ranks(jobs, hosts, shared):
    supervisor = [*UNHANG, "run", "--report", "reports/hang.json", "--stall", "10", "--grace", "3", "--"]
    job = jobs.start(*hosts.on("node-a"), *supervisor, *TORCHRUN, "--nproc-per-node=4", "train.py", "skip")
    assert job.status() == 124
    assert "train.py (rank 2, pid" in job.output.partition("[collective-mismatch]")[2].splitlines()[0]
    assert [each.rank for each in shared.merged().findings[0].culprits] == [2]
