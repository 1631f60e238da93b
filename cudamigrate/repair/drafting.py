"""Plans from the same analysis and rules as `apply`'s, given more facts."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace

from cudamigrate.plan import Change, Note, Plan
from cudamigrate.planner import plan_sources
from cudamigrate.project import Project
from cudamigrate.repair.evidence import Evidence
from cudamigrate.repair.repairs import Repair
from cudamigrate.repair.syntax import Code
from cudamigrate.repair.witness import RunWitness


class Drafter:
    def __init__(self, project: Project, static: Plan, code: Code, evidence: Evidence) -> None:
        self._project, self._static, self._code, self._evidence = project, static, code, evidence
        self._from_source = {change.edits for change in static.changes}

    def plan(self, repairs: Sequence[Repair] = (), without: Collection[Change] = ()) -> Plan:
        project = self._project
        witness = RunWitness(self._code, self._evidence, repairs)
        try:
            plan = project.finish(plan_sources(project.root, project.sources, project.settings, witness=witness))
        except Exception as error:  # The plan from the source alone may well verify.
            if os.environ.get("CUDAMIGRATE_DEBUG"):
                raise
            text = f"the run's evidence could not be used ({type(error).__name__}: {error}); a bug in cudamigrate"
            notes = [Note("evidence", source.name, 1, text) for source in project.sources[:1]]
            return replace(self._static, notes=(*self._static.notes, *notes))
        dropped = {change.edits for change in without}
        kept = (change for change in plan.changes if change.edits not in dropped)
        return plan.only(one if one.edits in self._from_source else replace(one, basis="run") for one in kept)
