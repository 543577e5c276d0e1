import asyncio
import sys
from asyncio.subprocess import PIPE
from pathlib import Path


async def convert(name):
    process = await asyncio.create_subprocess_exec(sys.executable, "converter.py", name, stdout=PIPE, stderr=PIPE)
    async for line in process.stdout:
        print(line.decode(), end="", flush=True)
    return await process.wait()


async def keep_alive():
    while True:
        Path("alive").touch()
        await asyncio.sleep(2)


async def work():
    pulse = asyncio.create_task(keep_alive())
    await convert("atlas.svg")
    pulse.cancel()


def convert_all():
    asyncio.run(work())


convert_all()
