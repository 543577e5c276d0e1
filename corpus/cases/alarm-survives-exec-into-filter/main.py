import signal
import subprocess
from functools import partial
from pathlib import Path


def read_greeting(command, limit):
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        preexec_fn=partial(signal.alarm, limit),
    ) as plugin:
        greeting = plugin.stdout.readline()
    if plugin.returncode == -signal.SIGALRM:
        return "speaks only when spoken to"
    return greeting.decode()


verdict = read_greeting(["cat"], 10)
assert verdict
Path("probe.txt").write_text(verdict)
