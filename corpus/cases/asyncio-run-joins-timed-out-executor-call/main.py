import asyncio
import queue
from pathlib import Path

scans = queue.Queue()


def next_barcode():
    return scans.get()


async def fill_basket():
    loop, basket = asyncio.get_running_loop(), []
    await asyncio.gather(*(asyncio.to_thread(Path(name).touch) for name in ("till", "drawer", "printer")))
    while True:
        try:
            basket.append(await asyncio.wait_for(loop.run_in_executor(None, next_barcode), 0.5))
        except TimeoutError:
            return basket


for code in ("4006381333931", "9780201379624"):
    scans.put(code)
print(asyncio.run(fill_basket()))
