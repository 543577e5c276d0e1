import multiprocessing


def search_shard(hits):
    for n in range(400):
        hits.put((n, "match " * 200))


if __name__ == "__main__":
    hits = multiprocessing.Queue()
    multiprocessing.Process(target=search_shard, args=(hits,)).start()
    print("first hit", hits.get()[0])
