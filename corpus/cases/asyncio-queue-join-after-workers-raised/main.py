import asyncio
from pathlib import Path

PLACES = {"Oslo": (59.9, 10.8), "Lima": (-12.0, -77.0), "Pune": (18.5, 73.9)}


async def look_up(towns, found):
    while True:
        town = await towns.get()
        await asyncio.sleep(0.05)
        found[town] = PLACES[town]
        towns.task_done()


async def geocode_all(names, found):
    towns = asyncio.Queue()
    for name in await asyncio.to_thread(names.split):
        towns.put_nowait(name)
    workers = [asyncio.create_task(look_up(towns, found)) for _ in range(2)]
    await towns.join()
    for worker in workers:
        worker.cancel()


def run_batch():
    found = {}
    try:
        asyncio.run(geocode_all("Oslo Lmia Lima Pnue Pune", found))
    finally:
        Path("places.txt").write_text(repr(found))


run_batch()
