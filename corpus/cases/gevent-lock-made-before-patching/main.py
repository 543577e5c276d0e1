import threading
import time

import gevent
from gevent import monkey

rates = {}
rates_lock = threading.Lock()


def lookup_rate(currency):
    with rates_lock:
        if currency not in rates:
            time.sleep(0.1)
            rates[currency] = 1.1
        return rates[currency]


monkey.patch_all()
gevent.joinall([gevent.spawn(lookup_rate, code) for code in ("EUR", "CHF")])
