import threading
import time

import anyio


async def load_template(name):
    return await anyio.to_thread.run_sync(str.upper, name)


def render_page(name):
    time.sleep(0.3)
    return anyio.from_thread.run(load_template, name)


async def main():
    anyio.to_thread.current_default_thread_limiter().total_tokens = 2
    async with anyio.create_task_group() as group:
        for name in ("home", "cart"):
            group.start_soon(anyio.to_thread.run_sync, render_page, name)


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
anyio.run(main)
