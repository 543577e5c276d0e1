import threading
import time

from twisted.internet import reactor, threads


def flush_orders():
    reactor.callFromThread(reactor.stop)
    time.sleep(0.5)
    threads.blockingCallFromThread(reactor, print, "orders flushed")


def run_reactor():
    reactor.callWhenRunning(threads.deferToThread, flush_orders)
    reactor.run()


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
run_reactor()
