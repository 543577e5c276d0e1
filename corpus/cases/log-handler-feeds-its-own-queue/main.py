import atexit
import logging
import queue
import threading
from logging.handlers import QueueHandler

records = queue.Queue()
shipped = {}


def ship_records():
    while True:
        record = records.get()
        shipped[record.name] = record.msg
        logging.getLogger("transport").debug("delivered")
        records.task_done()


logging.basicConfig(level=logging.DEBUG, handlers=[QueueHandler(records)])
threading.Thread(target=ship_records, daemon=True).start()
atexit.register(records.join)
logging.info("job finished")
