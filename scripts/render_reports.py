"""Renders saved JSON reports in all four formats, and gives the largest size and CPU time of each.

    python scripts/render_reports.py REPORT.json...

It fails if a format lacks the verdict, if the Markdown would not fit a GitHub comment, or if the JSON, with its home
folder shortened, is diagnosed differently from the original.
"""

import sys
import time
from pathlib import Path

from unhang.diagnose import diagnose
from unhang.model.report import Report, decode
from unhang.render import files
from unhang.render.markdown import COMMENT_LIMIT

SUFFIXES = (".txt", ".json", ".md", ".html")


def conclusions(report: Report) -> object:
    again = diagnose(report.snapshot).report
    return again.verdict, again.phase, [(each.cause, [one.pid for one in each.culprits]) for each in again.findings]


def main(paths: list[str]) -> int:
    files.prepare(".html")
    sizes, times, faults = dict.fromkeys(SUFFIXES, 0), dict.fromkeys(SUFFIXES, 0.0), []
    for path in paths:
        report = decode(Path(path).read_bytes())
        for suffix in SUFFIXES:
            began = time.process_time()
            content = files.content(report, suffix)
            times[suffix] = max(times[suffix], time.process_time() - began)
            sizes[suffix] = max(sizes[suffix], len(content))
            if report.verdict.encode() not in content:
                faults.append(f"{path}: no verdict in {suffix}")
            if suffix == ".md" and len(content) > COMMENT_LIMIT:
                faults.append(f"{path}: the Markdown is too long")
            if suffix == ".json" and conclusions(decode(content)) != conclusions(report):
                faults.append(f"{path}: the shortened snapshot is diagnosed differently")
    for suffix in SUFFIXES:
        print(f"{suffix:5} at most {sizes[suffix]:>10,} bytes and {times[suffix] * 1000:4.0f} ms")
    print(*faults, f"{len(paths)} reports, {len(faults)} faults", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
