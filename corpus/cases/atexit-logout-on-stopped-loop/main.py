import asyncio
import atexit
import threading
import time
from pathlib import Path

loop = asyncio.new_event_loop()


async def request(verb):
    await asyncio.sleep(0.05)
    return f"{verb} ok"


def call(verb):
    return asyncio.run_coroutine_threadsafe(request(verb), loop).result()


@atexit.register
def log_out():
    print(call("LOGOUT"))


def stop_loop(thread):
    loop.call_soon_threadsafe(loop.stop)
    thread.join()


def connect():
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    atexit.register(stop_loop, thread)
    print(call("LOGIN"))


def trim_cache():
    while True:
        for path in Path().glob("*.part"):
            path.unlink()
        time.sleep(5)


threading.Thread(target=trim_cache, daemon=True).start()
connect()
print(call("FETCH"))
