"""Keeps secrets and unencodable text out of snapshots.

A secret is known by the name that it is given, or by its own shape. Lines are cut and repeats are bounded, so
that none takes long.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

MASK = "***"
_LONGEST = 2000

# A short word must stand alone or be a hump of camelCase: `--tokenizer`, `--author` and `bypass` name no secret.
_ANY_WORD = (
    r"pass(?:word|wd|phrase)s?|secrets?|token|(?:db|user|admin|root|ftp|smtp)pass"
    r"|(?:api|access|private|secret|auth|account|license|signing|encryption|client|master|wandb|openai|hf)[-_]?keys?"
)
_WHOLE_WORD = r"pass|pwd|credentials?|auth(?:orization)?|cookie|(?<=[a-z]_)(?-i:KEY)"
_SECRET_WORD = (
    rf"(?:{_ANY_WORD}|(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))(?:{_WHOLE_WORD}))(?:(?![a-z])|(?-i:(?=[A-Z][a-z])))"
)
_SECRET_NAME = rf"{_SECRET_WORD}[\w-]{{0,24}}"
_SECRET_OPTION = re.compile(rf"--?[\w.-]{{0,40}}{_SECRET_NAME}", re.IGNORECASE)
# It may go on beyond what we keep. Once opened it always matches, so it never backtracks.
_QUOTED = r"""[rbfu]{0,2}(?P<quote>"{3}|'{3}|["'])(?:\\[\s\S]?|(?!(?P=quote))[^\\])*(?:(?P=quote)|$)"""
_ASSIGNS = r"""["']?\]?\s{0,9}(?::\s?[\w.\[\] |]{1,40}=|[=!:]=|[=:])\s{0,9}"""
_LOGIN = r"""(?:auth\s?=\s?[\w.]{0,40}|BasicAuth|DigestAuth|\.login)\((?:"[^"]{0,200}"|'[^']{0,200}'|[\w.]{1,60}),\s?"""
_SETS_A_VARIABLE = rf"""(?:env|environ\.get|setdefault|add_header|putheader)\(["'][\w-]{{0,40}}{_SECRET_NAME}["'],\s?"""
_LITERAL = re.compile(
    rf"""({_LOGIN}|{_SETS_A_VARIABLE}|{_SECRET_NAME}(?!=["'](?:[,)\]]| [+%])|: ["'](?:[,)\]]| [+%])){_ASSIGNS}"""
    rf"""(?:(?:Secret(?:Str|Bytes)?)?[(\[]|[\w.]{{1,60}} or )?){_QUOTED}""",
    re.IGNORECASE,
)
_ASSIGNED_WORD = re.compile(
    rf"""({_SECRET_NAME}(?:=|: | = |\\": ?\\")(?:(?:Bearer|Basic|Token) )?)"""
    r"""(?!Bearer |Basic |Token )(?P<value>[^\s&"']+)""",
    re.IGNORECASE,
)
_SECRET_VARIABLE = re.compile(rf"[\w.+-]{{0,60}}{_SECRET_NAME}", re.IGNORECASE)
_OPTION_VALUE = re.compile(rf"""((?<![\w-]){_SECRET_OPTION.pattern}["']?,? +)(?:{_QUOTED}|[^\s-]\S*)""", re.IGNORECASE)
_STRING = re.compile(_QUOTED, re.IGNORECASE)
_BY_SHAPE = re.compile(
    # In a URL, a password may hold `@` and `/`, but a port followed by a path is none.
    r"(?<=://)(?:[^/\s'\"]{1,500}|[^/\s:@'\"]{0,100}:(?!\d+/)[^\s@'\"]{1,500})(?=@)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{8,}|(?<=Basic )[\w+/=]{12,}"
    r"|(?:(?<=[?&]sig=)|(?<=[?&]key=)|(?<=[?&-]Signature=))[^\s&'\"{]{8,}"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=PRIVATE KEY-----)[^'\"]{16,}"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[abeprs]-|A[KS]IA|AIza|pypi-AgE|wandb_v1_|ya29\.)[\w-]{16,}"
    r"|\b(?:hf|npm)_[A-Za-z0-9]{16,}\b"
    r"|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]+"
)
# Programs that take a password in a way of their own, and what comes just before it. A list in source has quotes too.
_GAP = r"""["']?,? +["']?"""
_AFTER_A_PROGRAM = re.compile(
    rf"""((?:(?<![\w-])(?:-u|--user|--proxy-user)(?:=|{_GAP})[\w.@-]{{1,100}}:(?!\d+\b|//)"""
    rf"""|\b(?:mysql\w{{0,8}}|mariadb)\b.{{0,200}}?[ "']-p"""
    rf"""|\b(?:sshpass|login|mongosh|twine)\b.{{0,200}}?[ "']-p{_GAP}"""
    rf"""|\bredis-cli\b.{{0,200}}?[ "']-a{_GAP}"""
    rf"""|\bwandb{_GAP}login{_GAP}))[^\s"',-][^\s"']*"""
)
_LEAD_TO_A_PASSWORD = ("-u", "--user", "--proxy-user", "-p", "-a", "login")


def encodable(text: str) -> str:
    """Spell out the surrogates that stand for undecodable bytes, which JSON cannot hold."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


@functools.lru_cache(maxsize=2048)  # the same lines come again in every process and sample
def _mask_literals(line: str) -> str:
    line = _LITERAL.sub(rf'\1"{MASK}"', _BY_SHAPE.sub(MASK, line))
    line = _AFTER_A_PROGRAM.sub(rf"\1{MASK}", _OPTION_VALUE.sub(rf"\1{MASK}", line))
    return _STRING.sub(lambda string: _ASSIGNED_WORD.sub(_mask_unless_filled_in, string[0]), line)


def _mask_unless_filled_in(assignment: re.Match[str]) -> str:
    return assignment[0] if re.fullmatch(r"\{[\w.]*\}|%s", assignment["value"]) else assignment[1] + MASK


def mask_source(line: str) -> str:
    """Mask a line of code, where an unquoted word is a variable."""
    # Mask a little more than we keep, lest the cut take away what a secret is known by.
    return _mask_literals(encodable(line[: _LONGEST + 600]))[:_LONGEST]


def mask_text(text: str) -> str:
    """Mask a message or one argument, where an unquoted word is a value and not a variable."""
    return _ASSIGNED_WORD.sub(rf"\1{MASK}", mask_source(text))


def mask_arguments(argv: Sequence[str]) -> tuple[str, ...]:
    masked: list[str] = []
    for index, argument in enumerate(argv):
        name, equals, value = argument.partition("=")
        if index and _SECRET_OPTION.fullmatch(argv[index - 1][:100]) and not argument.startswith("--"):
            masked.append(MASK)
        elif equals and value and _SECRET_VARIABLE.fullmatch(name[:100]):
            masked.append(f"{name}={MASK}")  # all of it, spaces included
        else:
            masked.append(_mask_after(masked, mask_text(argument)))
    return tuple(masked)


def _mask_after(earlier: Sequence[str], argument: str) -> str:
    """Mask an argument that is a secret only by the program and option before it."""
    if not argument.startswith(("-p", "--user=")) and not (earlier and earlier[-1] in _LEAD_TO_A_PASSWORD):
        return argument
    before = " ".join([*earlier[:1], *earlier[1:][-10:], ""])
    for found in _AFTER_A_PROGRAM.finditer(before + argument):
        if found.end(1) >= len(before):
            return argument[: found.end(1) - len(before)] + MASK
    return argument
