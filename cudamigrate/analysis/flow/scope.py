"""Names: what each is bound to at this point of a frame, and what other frames see of it."""

from __future__ import annotations

import ast

from cudamigrate.analysis.api import libraries
from cudamigrate.analysis.flow.conditions import type_tests
from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.frames import File, Frame, Guard, Phase
from cudamigrate.analysis.flow.graph import Cell, Mark, Role
from cudamigrate.analysis.flow.narrowing import narrowed
from cudamigrate.analysis.flow.values import External, Package

Names = dict[str, Cell]


def shared(engine: Engine, frame: Frame, name: str) -> Cell:
    cell = frame.shared.get(name)
    if cell is None:
        cell = frame.shared[name] = engine.cell(None, frame)
    return cell


def _may_be_a_class_of_torch(engine: Engine, name: str) -> bool:
    is_constant = name.isupper() and name not in libraries.CAPITAL_CLASSES
    return name[:1].isupper() and not is_constant and not engine.defines(name)


def starred_external(engine: Engine, file: File, name: str) -> Cell | None:
    for star in reversed(file.stars):
        if isinstance(star, External) and (
            name in libraries.STAR_EXPORTS.get(star.name, ())
            or (star.name in libraries.STAR_CLASSES and _may_be_a_class_of_torch(engine, name))
        ):
            full = f"{star.name}.{name}"
            return engine.constant(engine.external(libraries.ALIASES.get(full, full)))
    return None


class Scope:
    """Follows a frame's own names statement by statement, so that a name may change its type."""

    def __init__(self, engine: Engine, frame: Frame) -> None:
        self.engine = engine
        self.frame = frame
        self.names: Names = dict(frame.parameters)
        self.guard: Guard | None = None
        self.no_grad = False
        self.phase: Phase | None = None
        self.is_watched = frame.function is None
        """Whether other frames read its names."""
        self.foreign: dict[str, Frame] = {}
        """The names that it declares global or nonlocal."""
        self._unpublished = dict.fromkeys(frame.parameters)
        self._reassigned = frame.file.reassigned if frame.function is None else frozenset()

    def lookup(self, name: str) -> Cell:
        cell = self.names.get(name)
        if cell is not None and name not in self._reassigned:
            return cell
        if name in self._reassigned:
            self.publish()
            return shared(self.engine, self.frame, name)
        outer = self.frame.outer
        while outer is not None:
            bound = outer.bindings.get(name)
            if bound is not None:
                is_fixed = bound[0].marks & Mark.CONSTANT and bound.count(bound[0]) == len(bound)
                if is_fixed and name not in outer.file.reassigned:
                    return bound[0]
                return shared(self.engine, outer, name)
            outer = outer.outer
        return self._unbound(name)

    def _unbound(self, name: str) -> Cell:
        engine, file = self.engine, self.frame.file
        if found := starred_external(engine, file, name):
            return found
        if name in libraries.BUILTINS:
            return engine.constant(engine.external(f"builtins.{name}"))
        if name not in file.frame.shared:
            cell = shared(engine, file.frame, name)
            for star in file.stars:
                if isinstance(star, Package):
                    engine.member(star, name, cell)
        return file.frame.shared[name]

    def bind(self, name: str, value: Cell, node: ast.AST | None = None, role: int = Role.TARGET) -> None:
        if node is not None and not value.marks & Mark.CONSTANT:
            cell = self.engine.cell(node, self.frame, role)
            self.engine.copy(value, cell)
            value = cell
        self.names[name] = value
        self._unpublished[name] = None
        if name not in self.foreign:
            self.frame.bindings.setdefault(name, []).append(value)

    def publish(self) -> None:
        """Other frames may run now. What a name held only between two such points stays private."""
        if self._unpublished and (self.is_watched or self.foreign):
            for name in self._unpublished:
                if name in self.names:
                    self.engine.copy(self.names[name], shared(self.engine, self.foreign.get(name, self.frame), name))
            self._unpublished = {}

    def assume(self, test: ast.expr, outcome: bool) -> None:
        for name, tested, holds in type_tests(test, outcome):
            cell = self.names.get(name)
            if cell is not None and not cell.marks & Mark.CONSTANT:
                self.names[name] = narrowed(self.engine, cell, tested, holds, self.frame)

    def join(self, branches: list[Names]) -> None:
        names = self.names = branches[0]
        for other in branches[1:]:
            for name, cell in other.items():
                mine = names.setdefault(name, cell)
                if mine is not cell:
                    either = names[name] = self.engine.cell(None, self.frame)
                    self.engine.copy(mine, either)
                    self.engine.copy(cell, either)
                    self._unpublished[name] = None

    def changed(self, name: str) -> None:
        self._unpublished[name] = None
