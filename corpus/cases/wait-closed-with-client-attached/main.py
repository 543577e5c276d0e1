import asyncio
import threading
import time


async def handle_client(reader, writer):
    while line := await reader.readline():
        writer.write(line)
    writer.close()


async def check_server():
    async with await asyncio.start_unix_server(handle_client, "echo.sock"):
        reader, writer = await asyncio.open_unix_connection("echo.sock")
        writer.write(b"hello\n")
        print(await reader.readline())
    writer.close()


def run_selftest():
    asyncio.run(check_server())


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
run_selftest()
