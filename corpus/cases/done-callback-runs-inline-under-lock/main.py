import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor


class Resolver:
    def __init__(self):
        self.lock = threading.Lock()
        self.executor = ThreadPoolExecutor(2)
        self.known = {"gateway": "10.0.0.1"}
        self.active = set()

    def query(self, name):
        time.sleep(0.1)
        return f"10.0.1.{len(name)}"

    def start_lookup(self, name):
        if name not in self.known:
            return self.executor.submit(self.query, name)
        future = Future()
        future.set_result(self.known[name])
        return future

    def forget_lookup(self, future):
        with self.lock:
            self.active.discard(future)

    def resolve(self, name):
        with self.lock:
            future = self.start_lookup(name)
            self.active.add(future)
            future.add_done_callback(self.forget_lookup)
        return future.result()


def crawl(resolver, names):
    for name in names:
        print(name, resolver.resolve(name))


def watch_backlog(resolver):
    while True:
        time.sleep(0.5)
        with resolver.lock:
            print(len(resolver.active), "lookups")


resolver = Resolver()
threading.Thread(target=watch_backlog, args=(resolver,), daemon=True).start()
crawler = threading.Thread(target=crawl, args=(resolver, ["mail", "gateway", "wiki"]))
crawler.start()
crawler.join()
