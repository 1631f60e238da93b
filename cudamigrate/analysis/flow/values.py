"""The values that have an identity: files, functions, classes, objects and containers."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cudamigrate.analysis.api import layers
from cudamigrate.analysis.flow.graph import Cell, Graph, Mark, Value

if TYPE_CHECKING:
    from cudamigrate.analysis.flow.frames import Frame, Guard

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Key = int | str


@dataclass(eq=False, slots=True)
class External(Value):
    """Something imported from outside the project, by its dotted name."""

    name: str


@dataclass(eq=False, slots=True)
class Package(Value):
    """A module or folder of the project, by its path without a suffix."""

    path: str


@dataclass(eq=False, slots=True)
class DeviceName(Value):
    """A literal such as `"cpu"` or `"cuda:0"`."""

    is_gpu: bool
    node: ast.Constant
    frame: Frame
    guard: Guard | None
    is_used: bool = False
    """Whether it is given to `torch.device` or to a move, so that it is no mere word."""


@dataclass(eq=False, slots=True)
class Function(Value):
    node: FunctionNode
    outer: Frame
    """The frame whose names it closes over."""
    owner: Class | None
    decorators: tuple[str, ...]
    defaults: dict[str, Cell]
    frames: dict[object, Frame] = field(default_factory=dict)
    scripted: bool = False

    @property
    def name(self) -> str:
        return "<lambda>" if isinstance(self.node, ast.Lambda) else self.node.name


@dataclass(eq=False, slots=True)
class Partial(Value):
    """A callable with some arguments given: a bound method, or `functools.partial`."""

    target: Value
    args: tuple[Cell, ...]
    keywords: dict[str, Cell]
    receiver: Value | None = None


@dataclass(eq=False, slots=True)
class Store:
    """An assignment to an attribute."""

    node: ast.AST
    frame: Frame
    value: Cell


@dataclass(eq=False, slots=True)
class Field:
    """One attribute of all the objects of a class.

    A module is moved after it is built, so its constructor sees `early`, and everything else sees `late`.
    What the constructor leaves behind passes through `gate`, where the move takes effect on registered tensors.
    """

    owner: Class
    name: str
    early: Cell
    gate: Cell
    late: Cell
    stores: list[Store] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Class(Value):
    node: ast.ClassDef
    frame: Frame
    bases: list[Cell]
    members: dict[str, Cell] = field(default_factory=dict)
    fields: dict[str, Field] = field(default_factory=dict)
    any_field: Cell | None = None
    base_layer: Instance | None = None
    """The layer of PyTorch that it extends."""
    own_self: Instance | None = None
    own_dict: Box | None = None
    _is_module: bool | None = None
    _lineage: tuple[list[Class], list[str]] | None = None

    def lineage(self) -> tuple[list[Class], list[str]]:
        """The project's classes in lookup order, and the names of the bases from outside."""
        if self._lineage is None:
            classes, outside = self._lineage = [self], []
            for base in (value for cell in self.bases for value in cell.values):
                if isinstance(base, Class):
                    inherited, names = base.lineage()
                    inherited = [cls for cls in inherited if cls is not self]
                    classes[:] = [cls for cls in classes if cls not in inherited] + inherited
                    outside += names
                else:
                    outside.append(base.name if isinstance(base, External) else "?")
        return self._lineage

    def find(self, name: str, after: Class | None = None) -> Cell | None:
        classes = self.lineage()[0]
        if after is not None:
            classes = classes[classes.index(after) + 1 :] if after in classes else after.lineage()[0][1:]
        return next((cls.members[name] for cls in classes if name in cls.members), None)

    def inherits(self, *prefixes: str) -> bool:
        return any(name.startswith(prefixes) for name in self.lineage()[1])

    @property
    def is_module(self) -> bool:
        if self._is_module is None:
            self._is_module = self.inherits(*layers.MODULE_BASES, *layers.MANAGED_BASES) or self.extends_a_model
        return self._is_module

    @property
    def extends_a_model(self) -> bool:
        """Whether it has a `forward`, and a base from a library other than PyTorch."""
        foreign = any(not name.startswith((*layers.NO_MODULE_BASES, "torch.")) for name in self.lineage()[1])
        return foreign and self.find("forward") is not None

    @property
    def self_value(self) -> Instance:
        """What `self` is in its methods: any of its objects."""
        if self.own_self is None:
            self.own_self = Instance(self, "", None, None)
        return self.own_self


@dataclass(eq=False, slots=True)
class Instance(Value):
    """The objects made at one place: of a project's class, or a library's module, which `kind` names."""

    cls: Class | None
    kind: str
    node: ast.Call | None
    frame: Frame | None
    members: Cell | None = None
    """The layers of a container such as `nn.Sequential`."""
    copy_of: Instance | None = None
    on_host: bool = False
    weighted: bool = True
    """For a library's module, whether it has tensors of its own."""
    host_twin: Instance | None = None
    """The same module after `.cpu()`; that one's `copy_of` leads back."""

    @property
    def is_module(self) -> bool:
        return self.cls is None or self.cls.is_module

    @property
    def family(self) -> Class | Instance:
        """What it shares its children with."""
        return self.cls or (self.copy_of.family if self.copy_of else self)


@dataclass(eq=False, slots=True)
class Super(Value):
    instance: Instance
    after: Class


@dataclass(eq=False, slots=True)
class Record(Value):
    """A class made by `namedtuple`."""

    fields: tuple[str, ...]


@dataclass(eq=False, slots=True)
class Loader(Value):
    dataset: Cell
    batch: Cell


@dataclass(eq=False, slots=True)
class Checkpoint(Value):
    """What one `torch.load` returns. It accompanies BATCH, and may turn out to be a whole module."""

    module: Instance

    @property
    def tensor_like(self) -> bool:
        return True


class Box(Value):
    """A list, tuple, dict, set or iterator. Constant keys have their own slots; `extra` may be under any key."""

    __slots__ = ("_graph", "_items", "extra", "fields", "keys", "kind", "size", "slots")

    def __init__(self, graph: Graph, kind: str, size: int | None = None) -> None:
        self._graph = graph
        self._items: Cell | None = None
        self.kind = kind
        self.size = size
        self.slots: dict[Key, Cell] = {}
        self.extra = graph.cell()
        self.keys = graph.cell() if kind == "dict" else None
        self.fields: tuple[str, ...] = ()

    def slot(self, key: Key) -> Cell:
        cell = self.slots.get(key)
        if cell is None:
            cell = self.slots[key] = self._graph.cell()
            cell.marks = self.extra.marks & Mark.ON_DEVICE
            if self._items is not None:
                self._graph.copy(cell, self._items)
        return cell

    @property
    def items(self) -> Cell:
        """Everything in it; for a dict, the values."""
        if self._items is None:
            self._items = self._graph.cell()
            for cell in (self.extra, *self.slots.values()):
                self._graph.copy(cell, self._items)
        return self._items

    def read(self, key: Key | None, into: Cell) -> None:
        if isinstance(key, int) and key < 0 and self.kind != "dict":
            key = key + self.size if self.size is not None else None
        if key is None:
            self._graph.copy(self.items, into)
        else:
            self._graph.copy(self.slot(key), into)
            self._graph.copy(self.extra, into)
