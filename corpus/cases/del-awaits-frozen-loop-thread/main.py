import asyncio
import threading


class Client:
    def __init__(self):
        self.loop = asyncio.new_event_loop()
        self.submit = asyncio.run_coroutine_threadsafe
        self.drain = asyncio.sleep
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def flush(self):
        self.submit(self.drain(0), self.loop).result()

    def __del__(self):
        self.flush()


client = Client()
client.flush()
print("uploaded", flush=True)
