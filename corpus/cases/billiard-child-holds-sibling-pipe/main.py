import time

import billiard


def count_rows(reader, writer):
    writer.close()
    try:
        while True:
            print(reader.recv())
    except EOFError:
        pass


def collect_metrics():
    while True:
        time.sleep(60)


reader, writer = billiard.Pipe(duplex=False)
counter = billiard.Process(target=count_rows, args=(reader, writer))
counter.start()
billiard.Process(target=collect_metrics, daemon=True).start()
writer.send("row")
writer.close()
counter.join()
