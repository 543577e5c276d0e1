import asyncio
import subprocess
import threading
import time


def scan(on_found):
    time.sleep(0.4)
    on_found()


async def wait_for_pairing():
    paired = asyncio.Event()
    threading.Thread(target=scan, args=(paired.set,)).start()
    await paired.wait()
    return "headset"


def pair_device():
    return asyncio.run(wait_for_pairing())


notifier = subprocess.Popen(["sh", "-c", 'read name && echo "paired $name"'], stdin=subprocess.PIPE, text=True)
notifier.communicate(pair_device() + "\n")
