"""Gives one analysis the evidence and the repairs."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from cudamigrate.analysis.flow.frames import Frame
from cudamigrate.analysis.flow.graph import UNKNOWN, Cell, Mark, Role
from cudamigrate.analysis.flow.project import Project
from cudamigrate.repair.calls import Calls
from cudamigrate.repair.evidence import Entry, Evidence
from cudamigrate.repair.index import Index
from cudamigrate.repair.marks import Marks
from cudamigrate.repair.repairs import Repair, Repairer
from cudamigrate.repair.syntax import Code, site_at
from cudamigrate.repair.values import Values


@dataclass(frozen=True)
class _Tools:
    index: Index
    values: Values
    calls: Calls


class RunWitness:
    def __init__(self, code: Code, evidence: Evidence, repairs: Sequence[Repair] = ()) -> None:
        self._code, self._evidence, self._repairs = code, evidence, repairs
        self._tools: _Tools | None = None
        self.files = {site.file for site in evidence.held}

    def _tools_for(self, project: Project) -> _Tools:
        if self._tools is None:
            index, evidence = Index(project), self._evidence
            self._tools = _Tools(index, Values(project, index, evidence), Calls(project, index, self._code, evidence))
        self._tools.index.refresh()
        return self._tools

    def observe(self, project: Project, node: ast.expr, frame: Frame, cell: Cell) -> Cell:
        """What the analysis took for a constant, such as a library's attribute, gets a cell if it held tensors."""
        if not cell.marks & Mark.CONSTANT or isinstance(node, ast.Constant):
            return cell
        forms = self._evidence.held.get(site_at(frame.file.name, node), ())
        if not any(part.kind in ("tensor", "module", "array") for held in forms for part in held.everything()):
            return cell
        own = project.cell(node, frame, Role.EXPRESSION)
        project.add(own, UNKNOWN)
        return own

    def fill_in(self, project: Project) -> bool:
        """In the order of the run, so that only the first gap on a value's way is filled and the rest follows."""
        tools, grew = self._tools_for(project), False
        for step in self._evidence.story:
            if isinstance(step, Entry):
                added = tools.calls.enter(step)
            else:
                added = tools.values.fill(step) | tools.calls.resolve(step)
            if added:
                project.solve()
                tools.index.refresh()
                grew = True
        return grew

    def amend(self, project: Project) -> list[Cell]:
        index = self._tools_for(project).index
        Marks(project, index, self._code, self._evidence).add()
        repairer = Repairer(project, index, self._evidence)
        for repair in self._repairs:
            repairer.add(repair)
        return repairer.demanded
