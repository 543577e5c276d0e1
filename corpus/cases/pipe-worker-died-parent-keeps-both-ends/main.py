import multiprocessing

context = multiprocessing.get_context("spawn")


def simulate(connection, track):
    position = 0
    for move in iter(connection.recv, None):
        position += move
        connection.send(track[position])


class Environment:
    def __init__(self, track):
        self.local, self.remote = context.Pipe()
        self.process = context.Process(target=simulate, args=(self.remote, track), daemon=True)
        self.process.start()

    def step(self, move):
        self.local.send(move)
        return self.local.recv()


if __name__ == "__main__":
    environments = [Environment("." * length) for length in (20, 4, 20)]
    for _ in range(10):
        print([environment.step(1) for environment in environments], flush=True)
