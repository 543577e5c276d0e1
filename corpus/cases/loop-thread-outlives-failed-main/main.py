import asyncio
import atexit
import threading
import time
from pathlib import Path


def run_client_loop(loop):
    loop.run_forever()


async def fetch_settings():
    return {"region": "north"}


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
atexit.register(Path("client.txt").write_text, "closed\n")
loop = asyncio.new_event_loop()
threading.Thread(target=run_client_loop, args=(loop,)).start()
print(asyncio.run_coroutine_threadsafe(fetch_settings(), loop).result()["zone"])
loop.call_soon_threadsafe(loop.stop)
