import os
import subprocess
from pathlib import Path

os.mkfifo("reply")
subprocess.run(["sh", "-c", "(sleep 7; echo ready > reply) &"], start_new_session=True, check=True)
Path("answer.txt").write_text(Path("reply").read_text())
