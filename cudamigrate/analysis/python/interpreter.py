"""The state of one analysis, and the operations of the language, each handed to the behaviour of its value."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cudamigrate.analysis.python.behaviour import Arithmetic, Behaviour, Item
from cudamigrate.analysis.python.domain import Domain, Outside
from cudamigrate.analysis.python.imports import Imports
from cudamigrate.analysis.python.model import (
    UNKNOWN,
    Call,
    Cell,
    Cells,
    Class,
    External,
    File,
    Frame,
    Function,
    Kind,
    Store,
    Value,
)
from cudamigrate.analysis.python.values import Box, Key
from cudamigrate.sources.layout import Layout

Behaviours = Mapping[Kind | type[Value], type[Behaviour[Any, Any]]]
"""For single kinds, and for whole classes of values."""


@dataclass(frozen=True)
class Outline:
    """The code that was followed."""

    frames: list[Frame] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    classes: list[Class] = field(default_factory=list)
    calls: dict[str, list[Call]] = field(default_factory=dict)
    """The calls of functions from outside, by dotted name."""
    splats: dict[Cell, Cell] = field(default_factory=dict)
    """For each part of `*args` or `**kwargs`, the whole."""
    escapes: list[Cell] = field(default_factory=list)
    """Values that are printed, or handed to code that the analysis cannot see."""
    unseen_calls: list[Call] = field(default_factory=list)
    hidden_steps: list[tuple[Cell, Cell]] = field(default_factory=list)
    """Each leads from a cell to an unknown value that is made of it: its attribute, its item, or a call's result."""
    too_deep: list[File] = field(default_factory=list)


class Interpreter:
    def __init__(
        self, files: Sequence[File], layout: Layout, outside: Outside, behaviours: Behaviours, most_values: int
    ) -> None:
        self.files, self.outside = files, outside
        self.cells = Cells(most_values)
        self.cell, self.constant, self.later = self.cells.new, self.cells.constant, self.cells.later
        self.imports = Imports(self.cells, files, layout, outside)
        self.code = Outline()
        self.unknown = self.constant(UNKNOWN)
        self.pickled = self.cell()
        self._attached: dict[tuple[Value, str], Cell] = {}
        """Whatever the project saves whole."""
        self.own_dicts: dict[Class, Box] = {}
        """The `__dict__` of each class's objects, for the attributes that are assigned through it."""
        self.defined_names = {name for file in files for name in file.function_names}
        """The names of the project's functions and methods."""
        self.none_tests = {name for file in files for name in file.none_tests}
        self.none_tests -= {name for file in files for name in file.function_names - file.none_tests}
        self.domain = Domain()
        self.refine: Callable[[ast.expr, Frame, Cell], Cell] | None = None
        """Gets the cell of each expression, and returns the one to go on with."""
        self.passes_over: Callable[[Function], bool] = lambda function: False
        """Whether library code's calls of a function are not followed."""
        self._last_resorts: list[Callable[[], object]] = []
        self.behaviours: dict[object, Behaviour[Any, Any]] = {sort: make(self) for sort, make in behaviours.items()}

    def behaviour(self, value: Value) -> Behaviour[Any, Any]:
        return self.behaviours.get(value) or self.behaviours[type(value)]

    def attached(self, owner: Value, name: str) -> Cell:
        """What is assigned to an attribute of a class or a function, outside its definition."""
        if (owner, name) not in self._attached:
            self._attached[owner, name] = self.cell()
        return self._attached[owner, name]

    def when_settled(self, task: Callable[[], object]) -> None:
        """Run `task` once nothing else is left to do, so that it can tell what is missing."""
        self._last_resorts.append(task)

    def settle(self) -> None:
        self.cells.solve()
        while self._last_resorts:
            tasks, self._last_resorts = self._last_resorts, []
            for task in tasks:
                task()
            self.cells.solve()

    def call(self, callee: Cell, call: Call) -> None:
        callee.watch(lambda value: self.behaviour(value).call(value, call))

    def invoke(self, callee: Value, call: Call) -> None:
        self.behaviour(callee).call(callee, call)

    def invoke_method(self, receiver: Value, name: str, call: Call) -> None:
        self.behaviour(receiver).call_method(receiver, name, call)

    def read_attribute(self, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        owner.watch(lambda value: self.behaviour(value).read(value, owner, name, into, frame))

    def write_attribute(self, owner: Cell, name: str, value: Cell, node: ast.AST, frame: Frame) -> None:
        owner.watch(lambda target: self.behaviour(target).write(target, owner, name, Store(node, frame, value)))

    def read_item(self, owner: Cell, key: Key | None, into: Cell, node: ast.AST, frame: Frame) -> None:
        """What indexing gives for a constant key, or for any key."""
        item = Item(owner, key, into, node, frame)
        owner.watch(lambda value: self.behaviour(value).item(value, item))

    def iterate(self, iterable: Cell, node: ast.AST, frame: Frame) -> Cell:
        item = Item(iterable, None, self.cell(None, frame), node, frame)
        iterable.watch(lambda value: self.behaviour(value).iterate(value, item))
        return item.cell

    def operate(self, arithmetic: Arithmetic) -> None:
        left, right = arithmetic.left, arithmetic.right
        left.watch(lambda value: self.behaviour(value).operate(value, left, right, arithmetic))
        if not right.is_constant:
            right.watch(lambda value: self.behaviour(value).operate(value, right, left, arithmetic))

    def member_of(self, library: External, name: str) -> Value:
        return self.outside.value_of(f"{library.name}.{name}")

    def holding(self, *values: Value, frame: Frame | None = None, marks: int = 0) -> Cell:
        cell = self.cell(None, frame)
        cell.marks = marks
        cell.values = dict.fromkeys(values)
        return cell

    def box(self, kind: str, into: Cell, *slots: Cell, extra: Cell | None = None) -> Box:
        box = Box(self.cells, kind, len(slots) or None)
        for position, cell in enumerate(slots):
            cell.copy_to(box.slot(position))
        if extra is not None:
            extra.copy_to(box.extra)
        into.add(box)
        return box

    def boxed(self, kind: str, *slots: Cell, extra: Cell | None = None) -> Cell:
        cell = self.cell()
        self.box(kind, cell, *slots, extra=extra)
        return cell

    def each_part(self, cell: Cell, visit: Callable[[Cell], None]) -> None:
        """Visit the cell, and the contents of every container in it, however deep."""
        seen: set[Value] = set()

        def open_up(value: Value) -> None:
            if isinstance(value, Box) and value not in seen:
                seen.add(value)
                visit(value.items)
                value.items.watch(open_up)

        if not cell.is_constant:
            visit(cell)
            cell.watch(open_up)

    def arguments(self, call: Call) -> list[Cell]:
        spread = [self.iterate(star, call.node, call.frame) for star in call.stars]
        return [*call.args, *spread, *call.keywords.values()]
