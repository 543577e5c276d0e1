import asyncio
import multiprocessing
from pathlib import Path


async def echo(reader, writer):
    writer.write(await reader.readline())
    await writer.drain()
    writer.close()


async def listen():
    orphaned = asyncio.Event()
    asyncio.get_running_loop().add_reader(multiprocessing.parent_process().sentinel, orphaned.set)
    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        Path("port.txt").write_text(f"{server.sockets[0].getsockname()[1]}\n")
        await orphaned.wait()


def serve():
    asyncio.run(listen())


if __name__ == "__main__":
    multiprocessing.get_context("fork").Process(target=serve).start()
    print("service started", flush=True)
