"""The watcher process of `run`. It takes orders from the parent on standard input, and answers on standard output."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
import threading
import time

from unhang.errors import own_fault
from unhang.model.report import encode
from unhang.observe import make_observer
from unhang.observe.observer import Scope
from unhang.observe.records import Records
from unhang.supervise import counter, leftovers, signals
from unhang.supervise.crew import Crew
from unhang.supervise.lookout import Lookout
from unhang.supervise.parent.launch import remove_folder
from unhang.supervise.reporter import Reporter
from unhang.supervise.rescue import Rescue
from unhang.supervise.settings import Settings
from unhang.supervise.watch import Watch

_SIGN_OF_LIFE = 10.0
_HEARS_THE_END_WITHIN = 2.0


class Watcher:
    def __init__(self, briefing: str) -> None:
        given = json.loads(briefing)
        self.settings = Settings(**given["settings"])
        self.parent: int | None = given["parent"]
        self.output: list[str] = given["output"]
        self.folder: str = given["folder"]
        self.job_was_over: bool = given["over"]
        records = Records(self.folder, owner=True) if self.folder else None
        scope = Scope(given["job"], adopter=self.parent, guarded=self.parent is None)
        self.observer = make_observer(scope, records, self.settings.observer)
        asker = signals.Asker(self.observer, records)
        self.observer.ask = asker.describe
        self.reporter = Reporter(self.settings, given["began"], self.observer.ranks)
        self.reporter.path_is_taken = given.get("kept", False)
        self.rescue = Rescue(self.observer, asker, self.reporter, self._tell_parent)
        self.watch = Watch(
            self.observer, records, self.rescue, self.settings, given["began"], self._pause, self._is_suspended
        )
        self.listener = counter.open_counter(self.folder) if self.folder else None
        self._wakeups, self._wake = os.pipe()
        self._spoke = time.monotonic()
        self._cancelling = threading.Lock()
        self._heard_the_end = threading.Event()
        self.crew = Crew(self.watch, lambda: os.write(self._wake, b"."))

    def run(self) -> None:
        threading.Thread(target=self._take_orders, daemon=True).start()
        if not self.job_was_over:
            self.crew.attend()
            self.watch.until_the_end()
        if self.crew.joined and self.parent:
            self._heard_the_end.wait(_HEARS_THE_END_WITHIN)  # only the parent knows whether the job ended well
        with self._cancelling:
            pass
        if self.rescue.begun:
            self._finish()
        elif self.output:
            self._settle_leftovers()

    def _settle_leftovers(self) -> None:
        leftovers.settle(self.observer, self.rescue, self.output, self.settings)

    def _tell_parent(self, line: str) -> None:
        with contextlib.suppress(OSError):
            os.write(1, line.encode() + b"\n")

    def _finish(self) -> None:
        left = self.rescue.sweep_up()
        if self.rescue.abandoned and not self.rescue.ending:
            self.reporter.voice.say(f"the release abandoned {self.rescue.abandoned}")
        if any(process.pid == self.rescue.top for process in left):
            self._tell_parent("unkillable")

    def _take_orders(self) -> None:
        """In a thread, since a report is due within half a second of SIGTERM even in the middle of a sample."""
        for order in sys.stdin:
            if order.strip() == "cancelled":
                with self._cancelling:
                    self._cancelled()
            elif order.strip() in ("failed", "succeeded"):
                with self._cancelling:
                    self.crew.part(failed=order.strip() == "failed")
                self._tell_parent("kept\nparted" if self.reporter.has_kept else "parted")
            elif order.strip() == "ended":
                self._heard_the_end.set()
            os.write(self._wake, b".")
        # The parent was killed, so nobody could give the job's status or clean up.
        remove_folder(self.folder)
        self.crew.part(failed=True)
        os._exit(0)

    def _cancelled(self) -> None:
        stalled, self.watch.cancelled = self.watch.stalled, True
        if not self.rescue.begun and not self.crew.cancelled() and stalled:
            self.reporter.tell(stalled.report, "the job was already stalled when SIGTERM came", hurry=True)
        self._tell_parent("reported")

    def _pause(self, seconds: float) -> None:
        if time.monotonic() - self._spoke > _SIGN_OF_LIFE:
            self._spoke = time.monotonic()
            self._tell_parent("alive")
            if self.watch.records:
                self.watch.records.forget_the_dead(lambda pid: self.observer.start_of(pid) is not None)
        listeners = [self.listener.fileno()] if self.listener else []
        ready = select.select([self._wakeups, *listeners], [], [], seconds)[0]
        if self._wakeups in ready:
            os.read(self._wakeups, 64)
        elif ready and self.listener:
            counter.serve_one(self.listener, self._answer)
        self.crew.attend()

    def _answer(self, request: str) -> bytes:
        self.observer.may_ask = True
        lookout = Lookout(self.observer, time.sleep)  # so that the watch keeps its own samples
        diagnosis = lookout.look()
        self.watch.forced = request == "release" and diagnosis.outlook is not None
        return encode(diagnosis.report)

    def _is_suspended(self) -> bool:
        """Ctrl-Z stops the parent with the job, and a scheduler or debugger may stop the top process alone."""
        return any(self.observer.is_stopped(pid) for pid in (self.parent, self.observer.scope.root) if pid)


def main(briefing: str) -> None:
    # Slurm and systemd send it to every process at once. The parent gets it too, and says what follows.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        Watcher(briefing).run()
    except Exception as error:
        with contextlib.suppress(OSError):
            if select.select([], [2], [], 0)[1]:
                os.write(2, f"unhang: the watcher failed, and the job goes on: {own_fault(error)}\n".encode())
    os._exit(0)
