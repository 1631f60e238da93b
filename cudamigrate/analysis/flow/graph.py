"""Cells that hold abstract values, and the propagation between them."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from cudamigrate.analysis.flow.frames import Frame

MOST_VALUES: Final = 160
"""A cell that would hold more is unknown beyond that, which bounds the work on huge dispatchers."""
FEWEST_VALUES: Final = 8


class Value:
    """Something that an expression may hold. Values compare by identity."""

    __slots__ = ()

    @property
    def tensor_like(self) -> bool:
        """Whether it is no evidence against a cell holding only tensors."""
        return False


class Kind(Value):
    """A value of which only the type is known."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    @property
    def tensor_like(self) -> bool:
        return self in (TENSOR, PARAMETER, BATCH, INPUT)


TENSOR: Final = Kind("tensor")
PARAMETER: Final = Kind("parameter")
"""Accompanies TENSOR for an `nn.Parameter`, which a module registers."""
BATCH: Final = Kind("batch")
"""Loaded data of unknown structure: a tensor, or a container of them."""
DISTRIBUTION: Final = Kind("distribution")
HOST_DISTRIBUTION: Final = Kind("distribution made of plain numbers")
DEVICE: Final = Kind("device")
"""A device that is taken from a tensor, or not known."""
AVAILABLE: Final = Kind("whether there is a GPU")
HOST_GENERATOR: Final = Kind("random generator on the host")
OPTIMIZER: Final = Kind("optimizer")
ARRAY: Final = Kind("array")
FOREIGN: Final = Kind("object of a host-only library")
OPTIONS: Final = Kind("command-line options")
NUMBER: Final = Kind("number")
TEXT: Final = Kind("text")
NONE: Final = Kind("None")
UNKNOWN: Final = Kind("unknown")
INPUT: Final = Kind("argument from outside the project")


class Role:
    """What a cell stands for, which decides whether and how it can be edited."""

    INNER: Final = 0
    EXPRESSION: Final = 1
    TARGET: Final = 2
    """A name where a statement binds it."""
    PARAMETER: Final = 3
    REFILLED: Final = 4
    """A name after a statement has filled its tensor in place."""
    SPLAT: Final = 5
    """One part of `*args` or `**kwargs` at a call."""


class Mark:
    """What is known about the tensors that arise in a cell."""

    CONSTANT: Final = 1
    BORN: Final = 1 << 1
    """Made here, on the host."""
    ON_DEVICE: Final = 1 << 2
    """On the device, wherever its sources are."""
    PINNED: Final = 1 << 3
    """On the host on purpose."""
    OPAQUE: Final = 1 << 4
    """Comes from code that the analysis cannot see."""
    DERIVED: Final = 1 << 5
    """Computed from its sources, rather than being one of them."""
    SCALAR: Final = 1 << 6
    SAME_SHAPE: Final = 1 << 7
    INTEGER: Final = 1 << 8
    OTHER_DTYPE: Final = 1 << 9
    DETACHED: Final = 1 << 10
    LEAF: Final = 1 << 11
    """Gradients are asked for here."""
    STRIDED: Final = 1 << 12
    VIEW: Final = 1 << 13
    """Shares memory with its source."""
    LOADED: Final = 1 << 14
    """Part of a loader's batch."""
    RANDOM: Final = 1 << 15
    MUTATED: Final = 1 << 16
    WEIGHT: Final = 1 << 17
    """A module's own tensor, or computed by a layer from one."""
    FROM_CALLER: Final = 1 << 18
    """Wherever a caller outside the project has put it."""
    OBSERVED: Final = 1 << 19
    """Holds nothing but tensors, as a run or a later use shows."""


class Cell:
    """The values that one expression, name or slot may hold in one frame."""

    __slots__ = ("copies", "frame", "marks", "node", "role", "sources", "users", "values", "watchers")

    def __init__(self, node: ast.AST | None = None, frame: Frame | None = None, role: int = Role.INNER) -> None:
        self.node = node
        self.frame = frame
        self.role = role
        self.marks = 0
        self.values: dict[Value, None] = {}
        self.copies: list[Cell] = []
        self.watchers: list[Callable[[Value], None]] = []
        self.sources: dict[Cell, None] = {}
        """Where its tensors come from: the cells that it copies or is computed from."""
        self.users: list[Cell] = []

    def holds_only(self, *allowed: Value) -> bool:
        return bool(self.values) and all(value in allowed for value in self.values)

    @property
    def is_tensor(self) -> bool:
        """Whether tensor methods can be called on whatever it holds."""
        if self.marks & Mark.OBSERVED:
            return True
        return self.may_be_tensor and all(value.tensor_like for value in self.values)

    @property
    def may_be_tensor(self) -> bool:
        return TENSOR in self.values or BATCH in self.values


class Graph:
    """Propagates values without recursion, in an order that depends only on the order of the calls made to it."""

    def __init__(self) -> None:
        self.cells: list[Cell] = []
        self.most_values = MOST_VALUES
        self._constants: dict[Value, Cell] = {}
        self._arrivals: deque[tuple[Cell, Value, int, int]] = deque()
        self._tasks: deque[Callable[[], object]] = deque()

    def cell(self, node: ast.AST | None = None, frame: Frame | None = None, role: int = Role.INNER) -> Cell:
        cell = Cell(node, frame, role)
        self.cells.append(cell)
        return cell

    def constant(self, value: Value) -> Cell:
        """A shared cell that holds this value and never another."""
        cell = self._constants.get(value)
        if cell is None:
            cell = self._constants[value] = Cell()
            cell.values[value] = None
            cell.marks = Mark.CONSTANT
        return cell

    def add(self, cell: Cell, value: Value) -> None:
        values = cell.values
        if value in values:
            return
        if len(values) >= self.most_values and type(value) is not Kind:
            self.add(cell, UNKNOWN)
            return
        values[value] = None
        if cell.copies or cell.watchers:
            self._arrivals.append((cell, value, len(cell.copies), len(cell.watchers)))

    def copy(self, source: Cell, target: Cell) -> None:
        """`target` holds whatever `source` holds."""
        if not source.marks & Mark.CONSTANT:
            if source in target.sources or source is target:
                return
            target.sources[source] = None
            source.users.append(target)
            source.copies.append(target)
        for value in source.values:
            self.add(target, value)

    def link(self, source: Cell, target: Cell) -> None:
        """The tensors of `target` live where those of `source` do."""
        if source not in target.sources and not source.marks & Mark.CONSTANT:
            target.sources[source] = None
            source.users.append(target)

    def watch(self, cell: Cell, watcher: Callable[[Value], None]) -> None:
        """Call `watcher` once for each value that the cell holds, now or later."""
        if not cell.marks & Mark.CONSTANT:
            cell.watchers.append(watcher)
        if cell.values:
            for value in list(cell.values):
                watcher(value)

    def later(self, task: Callable[[], object]) -> None:
        """Run `task` once the values in flight have settled."""
        self._tasks.append(task)

    def solve(self) -> None:
        arrivals, tasks, add = self._arrivals, self._tasks, self.add
        while arrivals or tasks:
            if not arrivals:
                tasks.popleft()()
                continue
            # Edges and watchers added since the value arrived have already been given it.
            cell, value, copies, watchers = arrivals.popleft()
            for target in cell.copies[:copies]:
                add(target, value)
            for watcher in cell.watchers[:watchers]:
                watcher(value)
