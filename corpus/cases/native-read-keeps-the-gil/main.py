import ctypes
import os
import threading
import time
from pathlib import Path

codec = ctypes.PyDLL(None)


def feed_samples(descriptor):
    with open(descriptor, "wb", buffering=0) as pipe:
        for _ in range(20):
            time.sleep(0.2)
            pipe.write(bytes(256))


def decode_stream(descriptor):
    buffer, total = ctypes.create_string_buffer(4096), 0
    while (count := codec.read(descriptor, buffer, len(buffer))) > 0:
        total += count
    return total


def show_level():
    while True:
        time.sleep(0.5)
        Path("level").write_text("-12 dB")


source, sink = os.pipe()
threading.Thread(target=show_level, daemon=True).start()
threading.Thread(target=feed_samples, args=(sink,), daemon=True).start()
print(decode_stream(source), "bytes decoded")
