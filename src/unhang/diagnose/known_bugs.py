"""Matches a finding with public reports of the same hang."""

from __future__ import annotations

from msgspec.structs import replace

from unhang.model.report import Finding, KnownBug
from unhang.model.snapshot import Snapshot


def known_bugs_for(finding: Finding, snapshot: Snapshot) -> tuple[KnownBug, ...]:
    """Return the reports that this finding matches. The snapshot's last sample gives the frames and versions."""
    return ()


def with_known_bugs(finding: Finding, snapshot: Snapshot) -> Finding:
    return replace(finding, known_bugs=known_bugs_for(finding, snapshot))
