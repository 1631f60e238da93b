"""What placement hands to the rules."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from cudamigrate.analysis.python.model import Call, Cell, Field, File
from cudamigrate.analysis.tensors.events import Birth, Border
from cudamigrate.analysis.tensors.values import Module

RUN_TO_DECIDE = "let a run decide with `cudamigrate apply --verify -- COMMAND`"


@dataclass(frozen=True)
class Device:
    """How to name the device at some place: by an expression of the project's, or by the file's own new variable."""

    code: str | None = None


class Cargo(Enum):
    TENSOR = "tensor"
    BATCH = "batch"
    LEAF = "leaf"


@dataclass(frozen=True)
class Move:
    """The tensor of an expression, a name or a splat goes to the device."""

    file: File
    cell: Cell
    device: Device
    cargo: Cargo
    birth: Birth | None = None
    """Set where the expression makes the tensor."""
    chain: tuple[ast.AST, ...] = ()
    """The expression, then the methods applied to it. `.to()` reads best after the last."""
    whole: Cell | None = None
    """For a splat, the container. For a container whose tensors are all moved, the cell itself."""
    partner: Cell | None = None
    """The tensor on the device that it meets."""
    after: ast.stmt | None = None
    """For a new tensor that a loop fills on the host, that loop."""
    fields: tuple[str, ...] = ()
    """For a dataclass that is moved whole, those of its fields that go."""
    needs_a_test: bool = False
    """Whether it may be a number or an array, which has no `to`."""

    @property
    def outermost(self) -> ast.AST | None:
        return self.chain[-1] if self.chain else None


@dataclass(frozen=True)
class ConstantBuffer:
    """A constant that `forward` spells out becomes a buffer, in place of its move."""

    move: Move
    node: ast.expr
    name: str
    after: ast.stmt
    """The last statement of the constructor."""


class Shape(Enum):
    """What an expression at a border holds."""

    TENSOR = "tensor"
    MAYBE_TENSOR = "a tensor or something else"
    TENSORS = "a list of tensors"
    MAYBE_TENSORS = "a list with tensors in it"
    SEEN = "whatever a run showed"


@dataclass(frozen=True)
class HostCopy:
    file: File
    node: ast.expr
    shape: Shape
    border: Border
    is_tuple: bool = False
    """Whether the container must be a tuple again, since some code treats a list differently."""


@dataclass(frozen=True)
class ModelMove:
    file: File
    module: Module
    node: ast.expr
    """The expression that builds the module or, with `after`, the one that names it."""
    device: Device
    after: ast.stmt | None = None
    """The statement that finishes setting it up."""
    is_sure: bool = True
    """If not, the name may hold something other than a module."""


@dataclass(frozen=True)
class Redraw:
    """A statement draws the weights of a model that is on the device by then."""

    call: Call
    model: str
    device: Device
    leaves_by_itself: bool = False
    """Whether the statement itself puts the weights on the host, as `model.cpu()` does, rather than drawing them."""


@dataclass(frozen=True)
class ArrayMove:
    """A tensor goes to the host to meet an array, and the result comes back."""

    file: File
    node: ast.BinOp | ast.Compare | ast.AugAssign
    tensor: ast.expr
    device: Device | None
    """None if the result is an array."""


class Doubt(Enum):
    """What the analysis could not decide."""

    MODEL = "where a module goes"
    TENSOR = "where a tensor goes"
    HOST_COPY = "how to copy a value to the host"
    ARRAY = "how an array meets a tensor"


@dataclass(frozen=True)
class Undecided:
    doubt: Doubt
    file: File
    node: ast.AST
    reason: str
    remedy: str


@dataclass(frozen=True)
class Decisions:
    moves: Sequence[Move]
    host_copies: Sequence[HostCopy]
    model_moves: Sequence[ModelMove]
    redraws: Sequence[Redraw]
    array_moves: Sequence[ArrayMove]
    buffers: Sequence[Field]
    constant_buffers: Sequence[ConstantBuffer]
    constants: Sequence[Cell]
    """The other expressions that spell a tensor out, and whose tensor is moved."""
    legacy_casts: Sequence[tuple[Call, str]]
    """Casts to a host type whose operand is on the device, with the method that casts in place."""
    legacy_wraps: Sequence[Call]
    undecided: Sequence[Undecided]
