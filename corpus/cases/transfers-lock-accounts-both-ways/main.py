import queue
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Account:
    name: str
    balance: int
    lock: object = field(default_factory=threading.Lock)


def transfer(source, target, amount, receipts):
    with source.lock:
        source.balance -= amount
        time.sleep(0.3)
        with target.lock:
            target.balance += amount
    receipts.put(f"{source.name} paid {target.name} {amount}")


def print_receipts(receipts):
    while True:
        print(receipts.get(), flush=True)


def main():
    receipts = queue.Queue()
    threading.Thread(target=print_receipts, args=(receipts,), daemon=True).start()
    rent, savings = Account("rent", 900), Account("savings", 4000)
    orders = [(rent, savings, 50, receipts), (savings, rent, 700, receipts)]
    tellers = [threading.Thread(target=transfer, args=order, daemon=True) for order in orders]
    try:
        for teller in tellers:
            teller.start()
        for teller in tellers:
            teller.join()
    finally:
        Path("balances.txt").write_text(f"{rent.balance} {savings.balance}\n")


main()
