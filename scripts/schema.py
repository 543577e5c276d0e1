#!/usr/bin/env python3
"""Write docs/report.schema.json from the model. Run it after a change to src/unhang/model."""

from __future__ import annotations

import inspect
import json
from pathlib import Path

import msgspec

from unhang.model.report import FORMAT, Report

PATH = Path(__file__).resolve().parent.parent / "docs" / "report.schema.json"


def schema() -> str:
    generated = msgspec.json.schema(Report)
    for definition in generated["$defs"].values():
        if "description" in definition:
            definition["description"] = inspect.cleandoc(definition["description"])  # as Python 3.13 does by itself
    report = generated["$defs"]["Report"]
    report["properties"]["format"] = {"const": FORMAT}
    report["required"] = ["format", *report["required"]]
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"unhang report, format {FORMAT}"}
    return json.dumps(heading | generated, indent=2) + "\n"


if __name__ == "__main__":
    PATH.write_text(schema())
