import asyncio
from pathlib import Path


async def move(source, target):
    async with source:
        await asyncio.sleep(0.1)
        async with target:
            return "moved"


async def main():
    left, right = asyncio.Lock(), asyncio.Lock()
    outcomes = await asyncio.gather(move(left, right), asyncio.wait_for(move(right, left), 7), return_exceptions=True)
    Path("moves.txt").write_text(repr(outcomes))


asyncio.run(main())
