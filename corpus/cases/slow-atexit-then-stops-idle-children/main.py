import atexit
import multiprocessing
import time
from pathlib import Path


def keep_shard(number, commands):
    for command in iter(commands.get, None):
        Path(f"shard-{number}.{command}").touch()


def retire(shards):
    Path("draining").touch()
    time.sleep(9)
    for process, commands in shards:
        commands.put("sealed")
        commands.put(None)
        process.join()


def main():
    context = multiprocessing.get_context("fork")
    shards = []
    for number in range(3):
        commands = context.SimpleQueue()
        shards.append((context.Process(target=keep_shard, args=(number, commands)), commands))
        shards[-1][0].start()
        commands.put("opened")
    atexit.register(retire, shards)


if __name__ == "__main__":
    main()
