"""Files, and the frames in which their code is followed."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from cudamigrate.analysis.flow.graph import AVAILABLE, Cell, Value
from cudamigrate.analysis.flow.values import Function
from cudamigrate.analysis.syntax import Syntax


class Phase(Enum):
    """When and where code runs. A function is followed once for each phase that calls it."""

    MAIN = "main"
    BUILD = "build"
    """While a module is constructed, before anything can move it."""
    HOST = "host"
    """In a loader's workers, or pinned to the host by the user."""


@dataclass(eq=False)
class File(Syntax):
    frame: Frame = field(init=False)
    imports: dict[File, None] = field(default_factory=dict)
    importers: dict[File, None] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)
    stars: list[Value] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.frame = Frame(self, None, None, Phase.HOST if self.pinned_whole else Phase.MAIN)

    @cached_property
    def deleted(self) -> frozenset[str]:
        statements = re.findall(r"del ([\w, ]+)", self.source.text)
        return frozenset(name.strip() for names in statements for name in names.split(","))

    @cached_property
    def reassigned(self) -> frozenset[str]:
        """The names that some function declares global."""
        declarations = re.findall(r"global ([\w, ]+?)[ \t]*(?:[#;].*)?\n", self.source.text)
        return frozenset(name.strip() for names in declarations for name in names.split(","))


@dataclass(eq=False, slots=True)
class Frame:
    """A file's top level, or one function in one calling context."""

    file: File
    function: Function | None
    outer: Frame | None
    phase: Phase
    depth: int = 0
    """How many callers have given it a context of their own."""
    live: bool = True
    """Whether one of the project's programs reaches it; if not, it is library code."""
    bindings: dict[str, list[Cell]] = field(default_factory=dict)
    """Every definition of each name."""
    shared: dict[str, Cell] = field(default_factory=dict)
    """Each name as nested functions and importers see it."""
    parameters: dict[str, Cell] = field(default_factory=dict)
    returns: Cell | None = None
    calls: list[Call] = field(default_factory=list)
    callees: dict[Frame, None] = field(default_factory=dict)
    callers: list[Call] = field(default_factory=list)

    @property
    def body(self) -> ast.AST:
        return self.function.node if self.function else self.file.tree


@dataclass(frozen=True, slots=True)
class Guard:
    """A test for a GPU."""

    node: ast.expr
    cell: Cell
    frame: Frame

    @property
    def is_switch(self) -> bool:
        """Whether the user decides, rather than the machine."""
        return not self.cell.holds_only(AVAILABLE)


@dataclass(eq=False, slots=True)
class Call:
    """A call in one frame. Calls that the language or a library makes have the node that causes them."""

    node: ast.AST
    frame: Frame
    result: Cell
    args: list[Cell]
    keywords: dict[str, Cell] = field(default_factory=dict)
    stars: list[Cell] = field(default_factory=list)
    double_stars: list[Cell] = field(default_factory=list)
    receiver: Cell | None = None
    guard: Guard | None = None
    no_grad: bool = False
    phase: Phase | None = None
    """The phase of what it calls, where that is not the caller's."""
    written: bool = False
    """Whether `node` is this very call, so that its arguments can be edited."""
    between: Call | None = None
    """For a call of an `nn.Sequential`, the call of each of its layers."""
    targets: list[Frame] = field(default_factory=list)
    done: set[object] = field(default_factory=set)

    def first_time(self, key: object) -> bool:
        if key in self.done:
            return False
        self.done.add(key)
        return True

    def argument(self, position: int, *names: str) -> Cell | None:
        if 0 <= position < len(self.args):
            return self.args[position]
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    def argument_node(self, position: int, *names: str) -> ast.expr | None:
        if not (self.written and isinstance(self.node, ast.Call)):
            return None
        if 0 <= position < len(self.args):
            return self.node.args[position]
        return next((keyword.value for keyword in self.node.keywords if keyword.arg in names), None)

    def literal(self, position: int, *names: str) -> object:
        node = self.argument_node(position, *names)
        return node.value if isinstance(node, ast.Constant) else None

    def inner(self, args: list[Cell], result: Cell, phase: Phase | None = None) -> Call:
        """A call that this one causes."""
        call = Call(
            self.node, self.frame, result, args, guard=self.guard, no_grad=self.no_grad, phase=phase or self.phase
        )
        call.targets = self.targets
        return call
