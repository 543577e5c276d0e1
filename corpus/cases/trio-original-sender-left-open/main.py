import threading
import time

import trio


async def fetch(sender, page):
    async with sender:
        await sender.send(len(page))


async def total_sizes(pages):
    sender, receiver = trio.open_memory_channel(0)
    async with trio.open_nursery() as nursery:
        for page in pages:
            nursery.start_soon(fetch, sender.clone(), page)
        return sum([size async for size in receiver])


def crawl_site():
    print(trio.run(total_sizes, ["index", "about"]))


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
crawl_site()
