"""Measures `unhang show` on a large job, whose reports are REPLICATED from those of a real four-rank job.

The real reports are in tests/cluster/reports. One node is the real guilty one; every other is a copy of a real
waiting one, with its own ranks, host and addresses. A copy has as many sockets as its original, where a real
gloo rank would have one for each other rank.
"""

import argparse
import gzip
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from unhang.model.report import decode, encode

REPORTS = Path(__file__).parent.parent / "tests" / "cluster" / "reports"
GUILTY = 2  # in the real job
MOST_SECONDS, MOST_MEGABYTES, MOST_LINES = 5, 1000, 60


def ranks_in(report):
    return sorted({each.rank for each in report.snapshot.samples[-1].processes} - {None})


def copy_of(report, index, size):
    """Make it the report of node `index`."""
    own, host = ranks_in(report), f"node-{index:04}"
    first = index * len(own)

    def moved(process):
        rank = None if process.rank is None else first + own.index(process.rank)
        return replace(process, host=host, rank=rank, launch=process.launch and replace(process.launch, size=size))

    samples = tuple(replace(each, processes=tuple(map(moved, each.processes))) for each in report.snapshot.samples)
    text = encode(replace(report, snapshot=replace(report.snapshot, host=host, samples=samples)))
    return text.replace(b"10.77.0.", b"10.%d.%d." % divmod(index, 256))


def replicate(case, size, folder):
    """Return the guilty rank."""
    real = [decode(gzip.decompress(path.read_bytes())) for path in sorted((REPORTS / case).glob("*.gz"))]
    guilty = next(each for each in real if GUILTY in ranks_in(each))
    each_has = len(ranks_in(guilty))
    odd = size // each_has * 4 // 7
    for index in range(size // each_has):
        (folder / f"{index:04}.json").write_bytes(copy_of(guilty if index == odd else real[0], index, size))
    return odd * each_has + ranks_in(guilty).index(GUILTY)


def measure(case, size):
    with tempfile.TemporaryDirectory() as folder:
        guilty = replicate(case, size, Path(folder))
        megabytes = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        shown = subprocess.run([sys.executable, "-m", "unhang", "show", folder], capture_output=True, text=True)
        seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    memory, lines = after.ru_maxrss / 1024, shown.stdout.splitlines()
    named = bool(lines) and f": rank {guilty} on " in lines[0]
    print(
        f"{case:14} {size} replicated ranks, {megabytes:.0f} MB of reports: {seconds:.1f} s ({cpu:.1f} s of CPU), "
        f"at most {memory:.0f} MB, {len(lines)} lines, rank {guilty} {'named' if named else 'NOT NAMED'}"
    )
    return named and seconds < MOST_SECONDS and memory < MOST_MEGABYTES and len(lines) < MOST_LINES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=sorted(path.name for path in REPORTS.iterdir()))
    parser.add_argument("--ranks", type=int, default=1024)
    options = parser.parse_args()
    passed = [measure(case, options.ranks) for case in options.cases]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
