import signal
import subprocess
from pathlib import Path

signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD})
child = subprocess.Popen(["sleep", "7"])
signal.sigwait({signal.SIGCHLD})
Path("done.txt").write_text(str(child.wait()))
