"""Runs CPython's own tests of threads, signals and processes with and without `unhang run`, and compares each result.

usage: python scripts/cpython_suite.py PYTHON [SUITE...]

PYTHON must have the `test` package, which Debian and conda-forge ship separately.
"""

import signal
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

UNHANG = str(Path(sys.executable).with_name("unhang"))
SUITES = [
    "test_threading",
    "test_subprocess",
    "test_signal",
    "test_concurrent_futures",
    "test_multiprocessing_fork",
    "test_multiprocessing_forkserver",
    "test_multiprocessing_spawn",
    "test_multiprocessing_main_handling",
]


def results(prefix: list[str], python: str, suite: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [*prefix, python, "-m", "test", "--junit-xml", f"{scratch}/results.xml", suite]
        done = subprocess.run(
            command,
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        found = {f"{suite} (status)": str(done.returncode), f"{suite} (unhang spoke)": str("unhang: " in done.stderr)}
        if not Path(scratch, "results.xml").exists():
            print(done.stderr[-3000:])
            return found
        for case in ElementTree.parse(f"{scratch}/results.xml").iter("testcase"):
            outcomes = {child.tag for child in case} & {"error", "failure", "skipped"}
            found[case.attrib.get("name", "?")] = min(outcomes, default="passed")
        return found


def main() -> int:
    python, *suites = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` would pass it on ignored
    differences = 0
    for suite in suites or SUITES:
        with ThreadPoolExecutor(2) as pool:
            bare, supervised = pool.map(results, ([], [UNHANG, "run", "--"]), [python] * 2, [suite] * 2)
        tally = Counter(outcome for name, outcome in bare.items() if not name.endswith(")"))
        print(suite, dict(tally), flush=True)
        for name in sorted(bare | supervised):
            if bare.get(name) != supervised.get(name):
                differences += 1
                print(f"  {name}: {bare.get(name)} alone, {supervised.get(name)} under unhang", flush=True)
    print(f"{differences} differences")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main())
