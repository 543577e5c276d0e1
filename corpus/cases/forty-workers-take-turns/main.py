import os
import threading
import time

ledger_lock = threading.Lock()


def post_entries(ledger, branch):
    for entry in range(5):
        with ledger_lock:
            ledger.write(f"{branch} {entry}\n".encode() * 500)
            time.sleep(0.045)


with open("ledger.part", "wb", buffering=0) as ledger:
    branches = [threading.Thread(target=post_entries, args=(ledger, branch)) for branch in range(40)]
    for branch in branches:
        branch.start()
    for branch in branches:
        branch.join()
os.rename("ledger.part", "ledger.txt")
