"""Keeps secrets and unencodable text out of snapshots."""

from __future__ import annotations

import re
from collections.abc import Sequence

MASK = "***"
_SECRET_WORD = r"(?:pass(?:word|wd|phrase)?|secret|token|api[-_]?key|(?:access|private|auth)[-_]?key|credentials?|auth)"
_SECRET_NAME = rf"(?<![a-z]){_SECRET_WORD}(?![a-z])[\w-]{{0,24}}"
_SECRET_OPTION = re.compile(rf"--?[\w-]{{0,40}}{_SECRET_NAME}", re.IGNORECASE)
_QUOTED = r"""[rb]?(?:"[^"]*"|'[^']*')"""
_ASSIGNED_LITERAL = re.compile(rf"""({_SECRET_NAME}["']?\]?\s*[=:]\s*){_QUOTED}""", re.IGNORECASE)
_ASSIGNED_WORD = re.compile(rf"""({_SECRET_NAME}(?:=|: ))(?!["']?\*\*\*)[^\s&"']+""", re.IGNORECASE)
_OPTION_VALUE = re.compile(rf"""((?<!\w){_SECRET_OPTION.pattern}["']?,? +)(?:{_QUOTED}|[^\s-]\S*)""", re.IGNORECASE)
_ANYWHERE = re.compile(
    r"(?<=://)[^/\s@]+(?=@)"
    r"|(?<=Bearer )[\w.~+/=-]{8,}|(?<=Basic )[\w+/=]{12,}"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[abprs]-|AKIA)[\w-]{16,}"
    r"|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]+"
)
_LONGEST = 2000


def encodable(text: str) -> str:
    """Spell out the surrogates that stand for undecodable bytes, which JSON cannot hold."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def mask_source(line: str) -> str:
    line = _ASSIGNED_LITERAL.sub(rf'\1"{MASK}"', encodable(line[:_LONGEST]))
    return _OPTION_VALUE.sub(rf"\1{MASK}", _ANYWHERE.sub(MASK, line))


def mask_text(text: str) -> str:
    """Mask a message or one argument, where an unquoted word is a value and not a variable."""
    return _ASSIGNED_WORD.sub(rf"\1{MASK}", mask_source(text))


def mask_arguments(argv: Sequence[str]) -> tuple[str, ...]:
    return tuple(
        MASK if _SECRET_OPTION.fullmatch(previous) and not argument.startswith("--") else mask_text(argument)
        for previous, argument in zip(("", *argv), argv, strict=False)
    )
