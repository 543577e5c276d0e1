"""Installs unhang as a user would, outside the checkout, and has it explain and end a hang on another interpreter.

usage: check_install.py JOB_PYTHON [wheel | git | pipx | uv]...
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")


def call(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, **options)


def environment(folder, *packages):
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/python", *PIP, "install", *packages)
    return folder / "bin"


def wheel(folder):
    call(sys.executable, *PIP, "wheel", "--no-deps", "--wheel-dir", folder / "dist", ROOT)
    return next((folder / "dist").glob("*.whl"))


def from_wheel(folder):
    return environment(folder / "env", wheel(folder)) / "unhang"


def from_git(folder):
    return environment(folder / "env", f"git+{ROOT.as_uri()}") / "unhang"


def with_pipx(folder):
    homes = {"PIPX_HOME": f"{folder}/pipx", "PIPX_BIN_DIR": f"{folder}/bin", "PIPX_MAN_DIR": f"{folder}/man"}
    call(environment(folder / "env", "pipx") / "pipx", "install", "--quiet", wheel(folder), env=os.environ | homes)
    return folder / "bin/unhang"


def with_uv(folder):
    homes = {"UV_TOOL_DIR": f"{folder}/tools", "UV_TOOL_BIN_DIR": f"{folder}/bin"}
    uv = environment(folder / "env", "uv") / "uv"
    call(uv, "tool", "install", "--quiet", "--python", sys.executable, wheel(folder), env=os.environ | homes)
    return folder / "bin/unhang"


def check(unhang, job_python, folder):
    shutil.copy(ROOT / "examples/forgotten_thread.py", folder)
    bare = {"cwd": folder, "env": {"PATH": "/usr/bin:/bin", "HOME": str(folder)}, "capture_output": True, "timeout": 60}
    command = [unhang, "run", "--report", "report.json", "--", job_python, "forgotten_thread.py"]
    ended = subprocess.run(command, text=True, **bare)
    assert ended.returncode == 1 and "hung[thread-never-stops]" in ended.stderr, ended.stderr
    report = json.loads((folder / "report.json").read_text())
    assert report["actions"] and not any("py-spy" in each for each in report["unseen"]), report["unseen"]
    # These need the package's data files.
    subprocess.run([unhang, "show", "report.json", "--again", "--report", "report.html"], **bare)
    assert "uploader" in (folder / "report.html").read_text()
    assert b"sentinel" in call(unhang, "explain", "thread-never-stops", **bare).stdout
    assert call(unhang.resolve().with_name("python"), "-m", "unhang", "--version", **bare).stdout.startswith(b"unhang ")


def main():
    ways = {"wheel": from_wheel, "git": from_git, "pipx": with_pipx, "uv": with_uv}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= ways.keys() or not shutil.which(sys.argv[1]):
        sys.exit(__doc__)
    for way in sys.argv[2:] or ways:
        with tempfile.TemporaryDirectory() as folder:
            check(ways[way](Path(folder)), os.path.abspath(shutil.which(sys.argv[1])), Path(folder))
        print(f"{way}: explained and ended the hang")


if __name__ == "__main__":
    main()
