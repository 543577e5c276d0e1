import asyncio
import json
import sys


def answer_requests():
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], "text": "x" * request["size"]}), flush=True)


class Client:
    def __init__(self, process):
        self.process = process
        self.pending = {}
        self.reader = asyncio.create_task(self.read_replies())

    async def read_replies(self):
        async for line in self.process.stdout:
            reply = json.loads(line)
            self.pending.pop(reply["id"]).set_result(reply["text"])

    async def call_method(self, number, size):
        reply = self.pending[number] = asyncio.get_running_loop().create_future()
        self.process.stdin.write(json.dumps({"id": number, "size": size}).encode() + b"\n")
        return await reply


async def use_backend():
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, __file__, "backend", stdin=pipe, stdout=pipe)
    client = Client(process)
    for number, size in enumerate([100, 4_000, 80_000]):
        print(len(await client.call_method(number, size)))
    process.stdin.close()
    await process.wait()


def run_client():
    asyncio.run(use_backend())


if sys.argv[1:] == ["backend"]:
    answer_requests()
else:
    run_client()
