"""Opens saved reports as people have them, and names the cause when one cannot be opened."""

from __future__ import annotations

import json
import re

import msgspec

from unhang.errors import UsageError
from unhang.model.report import FORMAT, Report
from unhang.observe.dumps.source import Source, opened

LARGEST = 256 * 2**20
_AGAIN = "copy the whole file again, or save a new report with `unhang why PID --report NAME.json`"
_UPGRADE = "upgrade with `pip install --upgrade unhang`"
_KEYS = "|".join(Report.__struct_fields__)
_START = re.compile(rf'^[ \t]*(?:\[\s*)?\{{\s*"(?:{_KEYS})"\s*:', re.MULTILINE)
_OWN_KEY = re.compile(r'"(?:verdict|findings|snapshot|phase)"\s*:|^\s*\[?\s*\{\s*"format"\s*:\s*\d+\s*(?:,|$)')
_QUOTE = re.compile(r"^(?:[ \t]*>)+ ?", re.MULTILINE)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
_MOST_LINES_BEFORE = 20  # a sentence or two, a shell prompt, a fence


class _Header(msgspec.Struct):
    format: int


def load(path: str) -> Report:
    """Return the one report in a file, or raise UsageError."""
    with opened(path) as source:
        reports = read(source)
    if len(reports) > 1:
        raise UsageError(f"{source.name} holds {len(reports)} reports", "show it by itself, or save one report a file")
    return reports[0]


def is_report(source: Source) -> bool:
    """Tell by its beginning whether this is meant as a report, whole or not, rather than as a log."""
    head = _unquoted(source.head)
    start = _START.search(head)
    if start is None:
        return False
    return head.count("\n", 0, start.start()) <= _MOST_LINES_BEFORE and bool(_OWN_KEY.search(head[start.start() :]))


def read(source: Source) -> list[Report]:
    """Return at least one report. `why --json` prints a list of them when it is given no pid."""
    text = _unwrapped(source.whole(LARGEST, "a report"))
    name = source.name
    if not text:
        raise UsageError(f"{name} is empty", "save a new report with `unhang why PID --report NAME.json`")
    if text[0] not in "[{":
        raise UsageError(f"{name} is not a JSON report", "give a file that `--report NAME.json` or `--json` wrote")
    try:
        reports = [_decode(each, name) for each in _documents(text)]
    except RecursionError:
        raise UsageError(f"{name} is nested too deeply to be a report", _AGAIN) from None
    except (msgspec.DecodeError, json.JSONDecodeError) as error:
        if "truncated" in str(error):
            raise UsageError(f"{name} is cut off: it ends after {len(text):,} characters", _AGAIN) from None
        raise UsageError(f"{name} is damaged ({error})", _AGAIN) from None
    if not reports:
        raise UsageError(f"{name} is an empty list: no job was stuck", "save a report with `unhang why PID --json`")
    return reports


def _unquoted(text: str) -> str:
    # No line of JSON can begin with ">".
    return _QUOTE.sub("", text) if text.startswith(">") or "\n>" in text else text


def _unwrapped(text: str) -> str:
    """Drop what a paste puts around the JSON."""
    text = _unquoted(text)
    if not text.lstrip().startswith(("{", "[")) and (start := _START.search(text)):
        text = text[start.start() :]
    if ("```" in text or "~~~" in text) and (fence := _FENCE.search(text)):
        text = text[: fence.start()]
    return text.strip().strip("\x1a")


def _documents(text: str) -> list[msgspec.Raw]:
    try:
        if text[0] == "[":
            return msgspec.json.decode(text, type=list[msgspec.Raw])
        return [msgspec.json.decode(text, type=msgspec.Raw)]
    except msgspec.DecodeError as error:
        if "trailing characters" not in str(error) or text[0] == "[":
            raise
    return msgspec.json.Decoder(msgspec.Raw).decode_lines(text)  # appended with >>


def _decode(document: msgspec.Raw, name: str) -> Report:
    try:
        version = msgspec.json.decode(document, type=_Header).format
    except msgspec.ValidationError:
        raise UsageError(
            f"{name} is JSON, but no unhang report: it has no format number",
            "give a file that `--report NAME.json` or `--json` wrote",
        ) from None
    if version > FORMAT:
        raise UsageError(f"{name} has the newer format {version}, and this unhang reads format {FORMAT}", _UPGRADE)
    if version < 1:
        raise UsageError(f"{name} is damaged (there is no format {version})", _AGAIN)
    try:
        report = msgspec.json.decode(document, type=Report)
    except msgspec.ValidationError as error:
        remedy = f"if a later unhang wrote it, {_UPGRADE}" if "enum value" in str(error) else _AGAIN
        raise UsageError(f"{name} is damaged ({str(error)[:200]})", remedy) from None
    if not report.snapshot.samples:
        raise UsageError(f"{name} is damaged (its snapshot has no samples)", _AGAIN)
    return report
