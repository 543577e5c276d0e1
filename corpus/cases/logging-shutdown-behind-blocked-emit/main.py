import json
import logging
import os
import socket
import threading
import time


def forward_logs(connection, reconfigured):
    for line in connection.makefile():
        try:
            json.loads(line)
        except ValueError:
            print("bad record, paused until the format is changed", flush=True)
            reconfigured.wait()


def report_rows(log):
    for row in range(20_000):
        log.warning("row %d has no customer id %s", row, "." * 200)


def main():
    ours, theirs = socket.socketpair()
    reconfigured = threading.Event()
    if os.fork() == 0:
        ours.close()
        forward_logs(theirs, reconfigured)
        os._exit(0)
    theirs.close()
    log = logging.getLogger("import")
    log.addHandler(logging.StreamHandler(ours.makefile("w")))
    threading.Thread(target=report_rows, args=(log,), daemon=True).start()
    time.sleep(0.7)
    print("import finished")


main()
