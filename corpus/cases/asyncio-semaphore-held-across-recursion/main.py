import asyncio
import threading
import time
from pathlib import Path

listed = []


async def list_folder(path):
    await asyncio.sleep(0.05)
    listed.append(path)
    return [f"{path}/{n}" for n in range(3)] if path.count("/") < 3 else []


async def folder_size(path, limit):
    async with limit:
        children = await list_folder(path)
        return 1 + sum(await asyncio.gather(*(folder_size(child, limit) for child in children)))


def spinner():
    while True:
        Path("status").write_text(f"{len(listed)} folders")
        time.sleep(1)


def measure_tree(root):
    return asyncio.run(folder_size(root, asyncio.Semaphore(4)))


threading.Thread(target=spinner, daemon=True).start()
print(measure_tree("share"))
