"""Patterns for stacks, such as `threading:join < ... < *:__del__`."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

from unhang.model.snapshot import Frame


def matches(pattern: str, text: str) -> bool:
    """In a pattern for one name, `*` stands for anything and `|` separates alternatives."""
    return re.fullmatch(_name(pattern), text.replace("\n", " ")) is not None


def outline(frames: Iterable[Frame]) -> str:
    """Put a stack into the form that `stack_matches` reads."""
    return "".join(f"{_module(frame)}\t{frame.function}".replace("\n", " ") + "\n" for frame in frames)


def stack_matches(pattern: str, stack: str) -> bool:
    """Frames are `module:function`, innermost first and separated by `<`. `...` stands for any number of them.

    A function may be given without its class, which is not known on Python 3.10 nor in most dumps.
    """
    return _stack(pattern).fullmatch(stack) is not None


def _module(frame: Frame) -> str:
    # A checkout or an editable install counts as the user's code, and is known only by the end of its path.
    if frame.origin == "user":
        return "/" + frame.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    # billiard and multiprocess go by the name of the module that they copy, but have their own bugs and fixes.
    return "" if frame.origin == "stdlib" and "-packages/" in frame.file else frame.module


def _name(pattern: str) -> str:
    return "(?:{})".format(re.escape(pattern).replace(r"\*", ".*").replace(r"\|", "|"))


@functools.cache
def _stack(pattern: str) -> re.Pattern[str]:
    def frame(text: str) -> str:
        module, _, function = text.partition(":")
        where = "[^\t\n]*" if module == "*" else rf"(?:/(?:.*\.)?)?{_name(module)}"
        return r"(?:.*\n)*?" if text == "..." else rf"{where}\t(?:.*\.)?{_name(function)}\n"

    return re.compile("".join(map(frame, pattern.split(" < "))))
