"""Runs the test suites of real projects with and without `--unhang`, and compares the result of each test.

usage: python scripts/real_suites.py [PROJECT...]

Each project comes from its source distribution, and gets an environment of its own in the user's cache folder.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "unhang-suites")
# The version of each, and what its tests need.
PROJECTS = {
    "filelock": ("3.18.0", ["pytest-asyncio", "pytest-mock", "pytest-timeout", "virtualenv"]),
    "janus": ("2.0.0", ["pytest-asyncio", "pytest-cov"]),
    "watchdog": ("6.0.0", ["PyYAML", "flaky", "pytest-cov", "pytest-timeout"]),
}
LEFT_OUT = {
    "janus": ["--ignore=tests/test_benchmarks.py"],
}


def prepare(project: str) -> tuple[Path, Path]:
    """Return its interpreter and its source folder."""
    version, needs = PROJECTS[project]
    home = CACHE / f"{project}-{version}"
    python, source = home / "env/bin/python", home / f"{project}-{version}"
    if not (home / ".ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home / "env"], check=True)
        pip = [python, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        wanted = ["--no-deps", "--no-binary", project, f"{project}=={version}"]
        subprocess.run([*pip, "download", "--dest", home, *wanted], check=True)
        with tarfile.open(home / f"{project}-{version}.tar.gz") as archive:
            archive.extractall(home, filter="data")
        subprocess.run([*pip, "install", "pytest", *needs, source], check=True)
        (home / ".ready").touch()
    # Editable, and each time, so that it is this checkout that is tried.
    subprocess.run([python, "-m", "pip", "--quiet", "--disable-pip-version-check", "install", "-e", ROOT], check=True)
    return python, source


def results(python: Path, source: Path, flags: list[str]) -> tuple[dict[str, str], str, float]:
    """Return the outcome of each test, what pytest printed, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as scratch:
        began = time.monotonic()
        done = subprocess.run(
            [python, "-m", "pytest", "tests", "-p", "no:cacheprovider", f"--junitxml={scratch}/junit.xml", *flags],
            cwd=source,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=1800,
        )
        found = {"(status)": str(done.returncode)}
        if not Path(scratch, "junit.xml").exists():
            sys.exit(done.stdout)
        for case in ElementTree.parse(f"{scratch}/junit.xml").iter("testcase"):
            outcomes = {child.tag for child in case} & {"error", "failure", "skipped"}
            found[f"{case.get('classname')}::{case.get('name')}"] = min(outcomes, default="passed")
        return found, done.stdout, time.monotonic() - began


def main() -> int:
    differences = 0
    for project in sys.argv[1:] or PROJECTS:
        if project not in PROJECTS:
            sys.exit(f"{project!r} is not among the projects; choose from {', '.join(PROJECTS)}")
        python, source = prepare(project)
        bare, _, bare_seconds = results(python, source, LEFT_OUT.get(project, []))
        watched, output, seconds = results(python, source, [*LEFT_OUT.get(project, []), "--unhang"])
        tally = Counter(outcome for name, outcome in bare.items() if name != "(status)")
        print(f"{project}: {dict(tally)}, {bare_seconds:.1f} s alone, {seconds:.1f} s with --unhang", flush=True)
        for line in output.splitlines():
            if line.startswith(("leak: ", "unhang: ", "    --> ")):
                print(f"  {line}")
        for name in sorted(bare | watched):
            if bare.get(name) != watched.get(name):
                differences += 1
                print(f"  {name}: {bare.get(name)} alone, {watched.get(name)} with --unhang", flush=True)
    print(f"{differences} differences")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main())
