import threading
import time


def sample_bus(bus, readings):
    while True:
        with bus:
            time.sleep(0.4)
            readings.append(230 + len(readings))


class Meter:
    def __init__(self):
        self.bus = threading.Lock()
        self.readings = []
        self.powered = True
        threading.Thread(target=sample_bus, args=(self.bus, self.readings), daemon=True).start()

    def __del__(self):
        with self.bus:
            self.powered = False
