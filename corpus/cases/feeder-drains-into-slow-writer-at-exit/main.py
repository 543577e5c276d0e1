import multiprocessing
import os
import sys
import time


def write_tiles(tiles):
    with open("map.part", "wb", buffering=0) as out:
        for tile in iter(tiles.get, None):
            out.write(tile)
            time.sleep(0.1)
    os.rename("map.part", "map.bin")


if __name__ == "__main__":
    context = multiprocessing.get_context("fork")
    tiles = context.Queue()
    context.Process(target=write_tiles, args=(tiles,)).start()
    for shade in range(90):
        tiles.put(bytes([shade]) * 40_000)
    tiles.put(None)
    sys.exit(2)
