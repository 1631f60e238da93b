"""Run the analysis and the rules over a project's sources."""

from collections.abc import Sequence
from pathlib import Path

from cudamigrate.plan import Plan
from cudamigrate.settings import Settings
from cudamigrate.sources.source import Source


def plan_sources(root: Path, sources: Sequence[Source], settings: Settings, *, jobs: int = 1) -> Plan:
    return Plan(root, {source.name: source for source in sources})
