import queue
import threading
import zlib


class Download:
    def __init__(self, blocks):
        self.blocks = blocks
        self.parts = queue.Queue()
        self.done = False

    def inflate(self):
        for block in self.blocks:
            self.parts.put(zlib.decompress(block))
        self.done = True

    def assemble(self):
        body = b""
        while not (self.done and self.parts.empty()):
            try:
                body += self.parts.get_nowait()
            except queue.Empty:
                continue
        return body


blocks = [zlib.compress(b"chapter %d" % n) for n in range(5)]
download = Download([*blocks[:4], blocks[4][:-3]])
threading.Thread(target=download.inflate).start()
print(len(download.assemble()))
