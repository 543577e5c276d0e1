"""Ubuntu's default, under which only an ancestor may read a process. Runs only where that is in force."""

import os
from pathlib import Path

import pytest
from harness import IDLE_THREAD, cause, functions

SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
pytestmark = pytest.mark.skipif(
    os.geteuid() == 0 or not SCOPE.exists() or SCOPE.read_text().strip() != "1",
    reason="needs Yama's scope 1 and an ordinary user",
)


def test_run_still_proves_a_hang(jobs):
    job = jobs.run(IDLE_THREAD)
    assert job.status() == 0
    assert job.report["verdict"] == "hung"


def test_why_says_how_to_see_more(jobs):
    report = jobs.why(jobs.bare(IDLE_THREAD).pid, lambda report: report["verdict"] != "working")
    assert report["verdict"] == "unknown"
    assert any("ptrace" in line for line in report["unseen"])


def test_why_asks_the_supervisor(jobs):
    job = jobs.run(IDLE_THREAD, "--report-only")
    job.watcher()
    report = jobs.why(job.pid, lambda report: cause(report) == "thread-never-stops")
    assert report["verdict"] == "hung"
    assert "serve" in functions(report)
