import fcntl
import subprocess
import sys
from pathlib import Path


def upgrade(version):
    with open("catalog.lock", "w") as handle:
        fcntl.lockf(handle, fcntl.LOCK_EX)
        subprocess.check_call([sys.executable, "backup.py"])
        Path("catalog.txt").write_text(f"version {version}\n")


Path("catalog.txt").write_text("version 1\n")
journal = subprocess.Popen(["tee", "journal.txt"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
upgrade(2)
journal.communicate(b"upgraded to 2\n")
