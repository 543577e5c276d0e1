import subprocess
import threading
import time

from sqlalchemy import QueuePool, create_engine, text

engine = create_engine("sqlite:///shop.db", poolclass=QueuePool, pool_size=3, max_overflow=0, pool_timeout=None)


def next_invoice_number():
    with engine.connect() as connection:
        return connection.scalar(text("select 1000 + 1"))


def place_order(item):
    with engine.connect() as connection:
        price = connection.scalar(text("select length(:item)"), {"item": item})
        time.sleep(0.5)
        print(item, price, next_invoice_number())


def main():
    mailer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    clerks = [threading.Thread(target=place_order, args=(item,), daemon=True) for item in ("lamp", "desk", "chair")]
    for clerk in clerks:
        clerk.start()
    for clerk in clerks:
        clerk.join()
    mailer.communicate(b"orders placed\n")


main()
