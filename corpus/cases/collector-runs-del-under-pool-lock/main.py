import selectors
import socket
import threading


class Pool:
    def __init__(self):
        self.mutex = threading.Lock()
        self.free = [{"id": 0, "buffers": []}]

    def take(self):
        with self.mutex:
            if not self.free:
                self.grow()
            return self.free.pop()

    def grow(self):
        self.free.append({"id": 1, "buffers": [[n] for n in range(50_000)]})

    def give_back(self, connection):
        with self.mutex:
            self.free.append(connection)


class Cursor:
    def __init__(self, pool):
        self.pool = pool
        self.connection = pool.take()
        self.on_row = self.convert

    def convert(self, row):
        return tuple(row)

    def __del__(self):
        self.pool.give_back(self.connection)


def watch_topology(channel):
    with selectors.DefaultSelector() as selector:
        selector.register(channel, selectors.EVENT_READ)
        while selector.select():
            print("topology", channel.recv(256))


ours, theirs = socket.socketpair()
threading.Thread(target=watch_topology, args=(ours,), daemon=True).start()
pool = Pool()
for row in ("ab", "cd", "ef"):
    print(Cursor(pool).on_row(row), flush=True)
