"""Saves and prints the report, and adds each action to it. A full disk or pipe must not hold up a release."""

from __future__ import annotations

import contextlib
import os
import queue
import select
import subprocess
import sys
import tempfile
import threading
import time

from msgspec.structs import replace

from unhang.model.report import Action, Report
from unhang.render import files
from unhang.render.text import printable
from unhang.supervise.settings import Settings

_ON_HANG_PATIENCE = 30.0


class Voice:
    """Writes to standard error from a thread, which may block for ever at no cost."""

    def __init__(self) -> None:
        self._pending: queue.SimpleQueue[bytes | threading.Event] = queue.SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()

    def _write(self) -> None:
        while True:
            item = self._pending.get()
            if isinstance(item, threading.Event):
                item.set()
                continue
            with contextlib.suppress(OSError):
                while item:
                    select.select([], [2], [])  # the job may have made the descriptor non-blocking
                    item = item[os.write(2, item[: select.PIPE_BUF]) :]

    def write(self, data: bytes, patience: float = 0.25) -> None:
        written = threading.Event()
        self._pending.put(data)
        self._pending.put(written)
        written.wait(patience)

    def say(self, message: str) -> None:
        self.write(f"unhang: {printable(message)}\n".encode(sys.stderr.encoding, "backslashreplace"))


def state_folder() -> str:
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "unhang")


class Reporter:
    def __init__(self, settings: Settings, began: float) -> None:
        # Imported now, so that a report can be printed within half a second of SIGTERM.
        from unhang.render.terminal import for_stream

        self.voice = Voice()
        self._render = for_stream
        self._settings = settings
        self._began = began
        self._report: Report | None = None
        self._path = settings.report
        self._told: set[str] = set()
        self._hook_ran = False
        self._lock = threading.RLock()

    def tell(self, report: Report, occasion: str, hurry: bool = False) -> None:
        """Save a diagnosis, and print it unless it has been told. The one that led to the first action stays first."""
        with self._lock:
            acted = self._report is not None and bool(self._report.actions)
            if self._report is None or not acted:
                self._report = report
            else:
                known = {finding.summary for finding in self._report.findings}
                later = tuple(finding for finding in report.findings[:1] if finding.summary not in known)
                self._report = replace(self._report, findings=self._report.findings + later)
            saved = self._save()
            if not self.has_told(report):
                self._told.add(_gist(report))
                self.voice.write(b"\n")
                self.voice.say(occasion)
                self.voice.write(self._render(report, sys.stderr) + b"\n")
                if saved and not acted:
                    self.voice.say(f"the report is in {self._path}")
        if saved and not hurry:
            self.run_hook()

    def has_told(self, report: Report) -> bool:
        return _gist(report) in self._told

    def record(self, action: Action, quietly: bool = False) -> None:
        with self._lock:
            if not quietly:
                self.voice.say(action.description)
            if self._report is not None:
                timed = replace(action, seconds=round(time.monotonic() - self._began, 2))
                self._report = replace(self._report, actions=(*self._report.actions, timed))
                if not quietly:
                    self._save()

    def flush(self) -> None:
        with self._lock:
            self._save()

    def _save(self) -> bool:
        if self._report is None:
            return False
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{self._report.snapshot.root}.json"
        for path in filter(
            None,
            (self._path, os.path.join(state_folder(), name), os.path.join(tempfile.gettempdir(), f"unhang-{name}")),
        ):
            try:
                os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
                files.save(self._report, path)
            except OSError as error:
                if path == self._path:
                    self.voice.say(f"cannot save the report to {path} ({error.strerror})")
                continue
            self._path = path
            return True
        self._path = None
        return False

    def run_hook(self) -> None:
        if self._hook_ran or not self._settings.on_hang or not self._path:
            return
        self._hook_ran = True
        environment = {name: value for name, value in os.environ.items() if name != "UNHANG_HELPER"}
        command = ["/bin/sh", "-c", f'{self._settings.on_hang.rstrip()} "$@"', "sh", self._path]
        try:
            hook = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=2, env=environment, start_new_session=True
            )
            if status := hook.wait(_ON_HANG_PATIENCE):
                self.voice.say(f"the --on-hang command ended with status {status}")
        except subprocess.TimeoutExpired:
            self.voice.say(
                f"the --on-hang command is still running after {_ON_HANG_PATIENCE:.0f} s; going on without it"
            )
        except OSError as error:
            self.voice.say(f"cannot run the --on-hang command ({error.strerror})")


def _gist(report: Report) -> str:
    """Equal for the same hang, even when a timer thread has been replaced or a figure has moved."""
    if not report.findings:
        return report.verdict
    finding = report.findings[0]
    return repr((finding.cause, [(step.pid, step.at) for step in finding.chain]))
