import queue
import threading


def post_events(events, path):
    while True:
        event = events.get()
        with open(path, "a") as out:
            out.write(event + "\n")
        events.task_done()


class Tracker:
    def __init__(self, path):
        self.events = queue.Queue()
        threading.Thread(target=post_events, args=(self.events, path), daemon=True).start()

    def track(self, event):
        self.events.put(event)

    def flush(self):
        self.events.join()

    def __del__(self):
        self.track("session ended")
        self.flush()
