import asyncio
import os
import threading
from pathlib import Path


def print_label(on_done):
    on_done(os.system("sleep 9"))


async def main():
    loop = asyncio.get_running_loop()
    printed = loop.create_future()

    def on_done(status):
        loop.call_soon_threadsafe(printed.set_result, status)

    threading.Thread(target=print_label, args=(on_done,), daemon=True).start()
    Path("label.txt").write_text(f"status {await printed}\n")


asyncio.run(main())
