import asyncio
import threading
import time

import aiohttp
from aiohttp import web


async def serve_file(request):
    return web.Response(body=bytes(2_000_000))


async def download_all():
    app = web.Application()
    app.router.add_get("/{name}", serve_file)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    base = f"http://127.0.0.1:{runner.addresses[0][1]}"
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=2), timeout=aiohttp.ClientTimeout()) as session:
        responses = [await session.get(f"{base}/{n}") for n in range(4)]
        print([len(await response.read()) for response in responses])
    await runner.cleanup()


def mirror_files():
    asyncio.run(download_all())


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
mirror_files()
