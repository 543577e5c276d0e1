"""Keeps the job's text plain text in GitHub's Markdown and in Mermaid."""

from __future__ import annotations

import re
from collections.abc import Iterable

from unhang.render.words import spans, visible

_EMPHASIS = r"(?<![^\W_])_|_(?![^\W_])"  # not inside a word
_MARKUP = re.compile(rf"[\\`*\[\]<>&~|#]|{_EMPHASIS}")
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")
# GitHub makes mentions, references, links, emoji and formulas of these after the Markdown is parsed, so a backslash
# does not stop it. Code is left alone.
_AUTOMATIC = re.compile(r"[@$]|#\d|gh-\d|://|www\.|(?<!\d):[\w+-]+:", re.IGNORECASE)
# Mermaid reads markup, icons, formulas and even its own keywords inside a quoted label. Entities are read last.
_IN_A_LABEL = re.compile(
    rf"[^\w .,()/-]|{_EMPHASIS}|^\W|^\d(?=\d*[.)])|(?<=www)\.|d(?=irection)|(?<= ) ", re.IGNORECASE
)


def code(text: str) -> str:
    text = visible(text)
    if not text.strip():
        return ""
    ticks = _longer_than_any_run(text, 1)
    padding = " " if {text[0], text[-1]} & {"`", " "} else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def literal(text: str) -> str:
    """Text that shows as it is, also at the start of a line."""
    words = (code(word) if _AUTOMATIC.search(word) else _MARKUP.sub(r"\\\g<0>", word) for word in visible(text).split())
    return _OPENS_A_BLOCK.sub(r"\1\\", " ".join(words))


def prose(sentence: str) -> str:
    """One of our sentences, which has `code` of its own and may quote the job."""
    result = ""
    for text, is_code in spans(sentence):
        piece = code(text) if is_code else " " * text.startswith(" ") + literal(text) + " " * text.endswith(" ")
        # Two code spans that touched would be read as one.
        result += " " * (result.endswith("`") and piece.startswith("`")) + piece
    return result.strip()


def fenced(lines: Iterable[str], language: str) -> str:
    text = "\n".join(lines)
    fence = _longer_than_any_run(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def mermaid_label(text: str) -> str:
    return _IN_A_LABEL.sub(lambda found: f"#{ord(found[0])};", visible(text))


def _longer_than_any_run(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
