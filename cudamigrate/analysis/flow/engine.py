"""The graph together with what every part of the semantics needs from the others."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable

from cudamigrate.analysis.api import libraries
from cudamigrate.analysis.flow.facts import Bond, Border, Facts, Meeting
from cudamigrate.analysis.flow.frames import Call, File, Frame
from cudamigrate.analysis.flow.graph import INPUT, NUMBER, TENSOR, UNKNOWN, Cell, Graph, Mark, Role, Value
from cudamigrate.analysis.flow.values import Box, External, Field, Function, Instance, Key, Package

LONGEST_NAME = 7


class Engine(Graph, ABC):
    def __init__(self) -> None:
        super().__init__()
        self.facts = Facts()
        self.unknown = self.constant(UNKNOWN)
        self.pickled = self.cell()
        """Whatever the project saves whole."""
        self.defined_names: set[str] = set()
        """The names of the project's functions and methods."""
        self.observer: Callable[[ast.expr, Frame, Cell], Cell] | None = None
        """Adds what a run saw at an expression."""
        self.unassigned: list[tuple[Instance, Field, Cell]] = []
        """Reads of attributes that no class body defines."""
        self.options = Box(self, "dict")
        """What the project assigns to its parsed command line."""
        self.option_reads: list[tuple[str, Cell]] = []
        self._externals: dict[str, External] = {}

    @abstractmethod
    def invoke(self, callee: Value, call: Call) -> None: ...

    @abstractmethod
    def invoke_method(self, receiver: Value, name: str, call: Call) -> None: ...

    @abstractmethod
    def read_attribute(self, owner: Cell, name: str, into: Cell, frame: Frame) -> None: ...

    @abstractmethod
    def write_attribute(self, owner: Cell, name: str, value: Cell, node: ast.AST, frame: Frame) -> None: ...

    @abstractmethod
    def read_item(self, owner: Cell, key: Key | None, into: Cell, node: ast.AST, frame: Frame) -> None:
        """What indexing gives for a constant key, or for any key."""

    @abstractmethod
    def iterate(self, iterable: Cell, node: ast.AST, frame: Frame) -> Cell: ...

    @abstractmethod
    def member(self, package: Package, name: str, into: Cell) -> None: ...

    @abstractmethod
    def all_members(self, namespace: Package | File, into: Cell) -> None: ...

    @abstractmethod
    def import_by_name(self, file: File, name: str, into: Cell) -> None:
        """The module of this dotted name or, if that ends with a dot, any module in that package."""

    @abstractmethod
    def defines(self, name: str) -> bool:
        """Whether the top level of any of the project's files seems to bind this name."""

    @abstractmethod
    def passes_over(self, function: Function) -> bool:
        """Whether library code's calls of this function are not followed."""

    @abstractmethod
    def enter(self, frame: Frame) -> None:
        """Follow a new frame's code."""

    def call(self, callee: Cell, call: Call) -> None:
        self.watch(callee, lambda value: self.invoke(value, call))

    def external(self, name: str) -> Value:
        if name.count(".") >= LONGEST_NAME:
            return UNKNOWN
        value = self._externals.get(name)
        if value is None:
            value = self._externals[name] = External(name)
        return value

    def external_member(self, owner: External, name: str) -> Value:
        full = f"{owner.name}.{name}"
        return NUMBER if full in libraries.NUMBERS else self.external(libraries.ALIASES.get(full, full))

    def holding(self, *values: Value, frame: Frame | None = None, marks: int = 0) -> Cell:
        cell = self.cell(None, frame)
        cell.marks = marks
        cell.values = dict.fromkeys(values)
        return cell

    def box(self, kind: str, into: Cell, *slots: Cell, extra: Cell | None = None) -> Box:
        box = Box(self, kind, len(slots) or None)
        for position, cell in enumerate(slots):
            self.copy(cell, box.slot(position))
        if extra is not None:
            self.copy(extra, box.extra)
        self.add(into, box)
        return box

    def boxed(self, kind: str, *slots: Cell, extra: Cell | None = None) -> Cell:
        cell = self.cell()
        self.box(kind, cell, *slots, extra=extra)
        return cell

    def each_part(self, cell: Cell, visit: Callable[[Cell], None]) -> None:
        """Visit the cell, and the contents of every container in it, however deep."""
        seen: set[Value] = set()

        def open_up(value: Value) -> None:
            if type(value) is Box and value not in seen:
                seen.add(value)
                visit(value.items)
                self.watch(value.items, open_up)

        if not cell.marks & Mark.CONSTANT:
            visit(cell)
            self.watch(cell, open_up)

    def arguments(self, call: Call) -> list[Cell]:
        spread = [self.iterate(star, call.node, call.frame) for star in call.stars]
        return [*call.args, *spread, *call.keywords.values()]

    def meet(self, node: ast.AST, frame: Frame, operands: list[Cell], bond: Bond, result: Cell | None) -> Meeting:
        """The tensors among these operands, and in them, must share a device; the result lives there too."""
        meeting = Meeting(node, frame, [], bond, result)
        self.facts.meetings.append(meeting)

        def join(part: Cell) -> None:
            meeting.operands.append(part)
            if result is not None:
                self.link(part, result)

        for operand in operands:
            self.each_part(operand, join)
        return meeting

    def border(self, operand: Cell, frame: Frame, what: str, **how: bool) -> None:
        if not operand.marks & Mark.CONSTANT:
            self.facts.borders.append(Border(operand, frame, what, None, **how))

    def take_for_tensor(self, cell: Cell, value: Value, result: Cell) -> None:
        """`cell` holds something unknown, and is used as only a tensor can be."""
        if value is not INPUT:
            result.marks |= Mark.OPAQUE
            return
        result.marks |= Mark.FROM_CALLER
        for source in cell.sources:
            if source.role == Role.PARAMETER and source.marks & Mark.FROM_CALLER:
                self.add(source, TENSOR)
