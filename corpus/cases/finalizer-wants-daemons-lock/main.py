import atexit
import sys
import time
from pathlib import Path

from meter import Meter


def save(meter):
    Path("readings.txt").write_text(repr(meter.readings))


meter = Meter()
atexit.register(save, meter)
while len(meter.readings) < 2:
    time.sleep(0.07)
sys.exit(0 if max(meter.readings) < 230 else 2)
