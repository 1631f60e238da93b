"""Find the cells, calls and definitions of a growing analysis by their place in the source."""

import ast

from cudamigrate.analysis.flow.frames import Call
from cudamigrate.analysis.flow.graph import Cell, Role
from cudamigrate.analysis.flow.project import Project
from cudamigrate.analysis.flow.values import Class, Function
from cudamigrate.analysis.placement.reach import is_placed
from cudamigrate.probe.events import Site
from cudamigrate.probe.evidence.held import Held
from cudamigrate.repair.syntax import site_at


class Index:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._cells: dict[Site, list[Cell]] = {}
        self._calls: dict[Site, list[Call]] = {}
        self._callees: dict[Site, list[Call]] = {}
        self._functions: dict[object, list[Function]] = {}
        self._known = 0, 0, 0

    def refresh(self) -> None:
        """Take in what the analysis has added. Its values must have settled."""
        project, facts = self._project, self._project.facts
        cells, frames, functions = self._known
        for cell in project.cells[cells:]:
            if cell.role not in (Role.INNER, Role.SPLAT) and cell.node is not None and cell.frame is not None:
                self._cells.setdefault(site_at(cell.frame.file.name, cell.node), []).append(cell)
        for frame in facts.frames[frames:]:
            for call in frame.calls if frame.live else ():
                if isinstance(call.node, ast.Call):
                    self._calls.setdefault(site_at(frame.file.name, call.node), []).append(call)
                    self._callees.setdefault(site_at(frame.file.name, call.node.func), []).append(call)
        for function in facts.functions[functions:]:
            node, file = function.node, function.outer.file.name
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            for key in (site_at(file, node), (file, first, function.name)):
                self._functions.setdefault(key, []).append(function)
        self._known = len(project.cells), len(facts.frames), len(facts.functions)

    def cells(self, site: Site | None) -> list[Cell]:
        """One for each context in which a program runs the expression, name or parameter."""
        return [cell for cell in self._cells.get(site, ()) if cell.frame and cell.frame.live] if site else []

    def placed(self, site: Site | None) -> list[Cell]:
        return [cell for cell in self.cells(site) if is_placed(cell)]

    def on_line(self, file: str, line: int) -> list[Cell]:
        return [cell for site, cells in self._cells.items() if site[:2] == (file, line) for cell in cells]

    def calls(self, site: Site) -> list[Call]:
        return self._calls.get(site, [])

    def calls_of(self, callee: Site) -> list[Call]:
        return self._callees.get(callee, [])

    def functions(self, definition: Site) -> list[Function]:
        return self._functions.get(definition, [])

    def function_of(self, held: Held) -> Function | None:
        assert held.defined is not None
        return next(iter(self._functions.get((held.defined.file, held.defined.line, held.name), ())), None)

    def class_of(self, held: Held) -> Class | None:
        if held.defined is None:
            return None
        named = [cls for cls in self._project.facts.classes if cls.node.name == held.name]
        if held.defined.file:
            named = [cls for cls in named if cls.frame.file.name == held.defined.file]
        else:
            named = [cls for cls in named if cls.frame.file.source.cell_starts]
        return named[-1] if named else None
