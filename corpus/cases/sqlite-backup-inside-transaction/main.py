import sqlite3
import threading
import time


def snapshot_database(database):
    database.backup(sqlite3.connect("copy.db"))


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
database = sqlite3.connect("shop.db")
database.execute("create table orders (total)")
database.execute("insert into orders values (12)")
snapshot_database(database)
database.commit()
