import asyncio
import queue
from concurrent.futures import ThreadPoolExecutor

VIEWERS = 4


def take_frame(frames):
    return frames.get()


def decode_video(frames):
    for number in range(12):
        frames.put(bytes([number]) * 64)
    for _ in range(VIEWERS):
        frames.put(None)


async def view(frames):
    shown = 0
    while await asyncio.to_thread(take_frame, frames) is not None:
        shown += 1
    return shown


async def main():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(4))
    frames = queue.Queue()
    viewers = [asyncio.create_task(view(frames)) for _ in range(VIEWERS)]
    await asyncio.sleep(0.1)
    await asyncio.to_thread(decode_video, frames)
    print(await asyncio.gather(*viewers))


asyncio.run(main())
