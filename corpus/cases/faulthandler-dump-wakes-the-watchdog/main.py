import faulthandler
import os
import threading
from concurrent.futures import CancelledError, Future
from pathlib import Path


def cancel_on_dump(readable, approval):
    os.read(readable, 65536)
    approval.cancel()


def await_approval(approval):
    try:
        outcome = approval.result()
    except CancelledError:
        outcome = "no answer"
    Path("outcome.txt").write_text(outcome)


def request_approval(patience):
    approval = Future()
    readable, writable = os.pipe()
    faulthandler.dump_traceback_later(patience, file=writable)
    threading.Thread(target=cancel_on_dump, args=(readable, approval), daemon=True).start()
    threading.Thread(target=await_approval, args=(approval,)).start()


request_approval(10)
