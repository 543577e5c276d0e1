import logging
import threading
import time

from tqdm import tqdm

log = logging.getLogger("fit")


class BarFriendlyHandler(logging.Handler):
    def emit(self, record):
        tqdm.write(self.format(record))


def evaluate(wanted):
    wanted.wait()
    log.info("validation accuracy %.2f", 0.91)


def print_epoch_table(wanted):
    with tqdm.external_write_mode():
        wanted.set()
        for row in range(5):
            print(f"layer {row}: norm {row * 0.3:.1f}")
            time.sleep(0.1)
        log.info("epoch finished")


def main():
    logging.basicConfig(level=logging.INFO, handlers=[BarFriendlyHandler()])
    wanted = threading.Event()
    threading.Thread(target=evaluate, args=(wanted,), daemon=True).start()
    for step in tqdm(range(20)):
        time.sleep(0.01)
        if step == 9:
            print_epoch_table(wanted)


main()
