import asyncio
import atexit
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


class Controller:
    def __init__(self):
        self.moves = []
        self.loop = asyncio.new_event_loop()
        self.executor = ThreadPoolExecutor(1, thread_name_prefix="hardware")
        self.executor.submit(self.loop.run_forever)
        atexit.register(self.close)

    async def _move(self, well):
        await asyncio.sleep(0.05)
        self.moves.append(well)

    def move(self, well):
        asyncio.run_coroutine_threadsafe(self._move(well), self.loop).result()

    def close(self):
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.executor.shutdown()
        Path("moves.txt").write_text(" ".join(self.moves))


def show_progress(steps):
    while True:
        print("reached", steps.get())


steps = queue.SimpleQueue()
threading.Thread(target=show_progress, args=(steps,), daemon=True).start()
controller = Controller()
for well in ["A1", "A2", "B1"]:
    controller.move(well)
    steps.put(well)
