import atexit
import threading
import time
from datetime import timezone
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler


class Deployer:
    def __init__(self):
        self.active = True
        self.begun = threading.Event()
        self.replicas = 2

    def follow_rollout(self):
        self.begun.set()
        while self.active and self.replicas < 3:
            time.sleep(0.2)

    def close(self):
        self.active = False
        Path("rollout.txt").write_text(f"{self.replicas} of 3\n")


def prune_images():
    Path("pruned").touch()


deployer = Deployer()
atexit.register(deployer.close)
scheduler = BackgroundScheduler(timezone=timezone.utc)
scheduler.add_job(prune_images, "interval", hours=6)
scheduler.add_job(deployer.follow_rollout, misfire_grace_time=None)
scheduler.start()
deployer.begun.wait()
print("rollout requested")
