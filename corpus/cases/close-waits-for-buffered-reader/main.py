import subprocess
import threading
import time
from pathlib import Path


class LogFollower:
    def __init__(self, path):
        self.lines = []
        self.process = subprocess.Popen(["tail", "-f", path], stdout=subprocess.PIPE)
        threading.Thread(target=self.relay_lines, daemon=True).start()

    def relay_lines(self):
        for line in self.process.stdout:
            self.lines.append(line)

    def close(self):
        self.process.stdout.close()
        self.process.terminate()
        self.process.wait()


def renew_lease():
    while True:
        time.sleep(20)
        Path("lease").touch()


threading.Thread(target=renew_lease, daemon=True).start()
Path("device.log").write_text("booting\nlogin:\n")
follower = LogFollower("device.log")
while b"login:\n" not in follower.lines:
    time.sleep(0.2)
follower.close()
print("device is up")
