"""The report as one HTML file that needs nothing else: no network, and no script but its own."""

from __future__ import annotations

import base64
import functools
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from unhang import __version__
from unhang.model.report import Report
from unhang.render import facts, layout, timeline, tree, view, words

_FOLDER = Path(__file__).with_name("page")


def page(report: Report) -> str:
    report = view.for_a_page(report)
    rows = tree.process_tree(report)
    anchors = layout.Anchors(rows)
    drawings = [layout.draw(finding, report.snapshot, anchors) for finding in report.findings]
    style = _asset("report.css") + layout.row_rules(drawings)
    script = _asset("report.js")
    return template().render(
        report=report,
        main=words.main_finding(report),
        drawings=drawings,
        rows=rows,
        events=timeline.events(report),
        environment=facts.environment(report),
        version=__version__,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
    )


@functools.cache
def template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        finalize=_seen_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(words=words, abridged=tree.abridged, Part=tree.Part)
    environment.filters["prose"] = _prose
    for part in environment.list_templates(["html"]):
        environment.get_template(part)  # or the first page would have to compile it
    return environment.get_template("report.html")


def _seen_as_text(value: object) -> object:
    """Escaping stops markup, but not a character that hides text or turns it round."""
    return words.visible(value) if type(value) is str else value


def _prose(sentence: str) -> Markup:
    pieces = words.spans(words.visible(sentence))
    return Markup().join(Markup("<code>{}</code>").format(text) if is_code else text for text, is_code in pieces)


@functools.cache
def _asset(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
