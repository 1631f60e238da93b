"""What the project does with its tensors and modules, as found while following it."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from enum import Enum

from cudamigrate.analysis.flow.frames import Call, Frame, Guard
from cudamigrate.analysis.flow.graph import Cell
from cudamigrate.analysis.flow.values import Class, DeviceName, Function, Instance


class Bond(Enum):
    """How strictly the operands of an operation must share a device."""

    STRICT = "strict"
    ELEMENTWISE = "elementwise"
    """A tensor without dimensions may stay on the host."""
    INDEX = "index"
    """The first operand must be on the device if another is, but not the other way round."""
    LAYER = "layer"
    """A layer's weights meet its inputs."""


@dataclass(eq=False, slots=True)
class Meeting:
    node: ast.AST
    frame: Frame
    operands: list[Cell]
    bond: Bond
    result: Cell | None = None
    in_place: bool = False
    """Whether the first operand is written to."""
    product: bool = False
    """Whether it is a matrix product, which CUDA lacks for integers."""


@dataclass(eq=False, slots=True)
class Border:
    """A place that takes only host tensors."""

    operand: Cell
    frame: Frame
    what: str
    in_place: Call | None = None
    """The call that writes to the operand."""
    cpu_only: bool = False
    """Whether it is an operation of PyTorch itself that CUDA lacks."""
    certain: bool = False
    """Whether the operand is used in a way that only a tensor allows."""
    takes_scalars: bool = False
    seen: bool = False
    """Whether a run failed here, and showed the operand's structure."""


@dataclass(frozen=True, slots=True)
class HostOperation:
    """An operation that CUDA lacks, or one that is given a generator, which may be the host's."""

    call: Call
    name: str
    operands: list[Cell]
    result: Cell


@dataclass(frozen=True, slots=True)
class Birth:
    """A call that makes a tensor on the host."""

    call: Call
    function: str
    takes_device: bool
    random: bool


@dataclass(frozen=True, slots=True)
class Transfer:
    """A move that the project already makes: `.to(...)`, `.cuda()`, `device=` or a CUDA tensor type."""

    call: Call
    form: str
    target: Cell | None
    target_node: ast.expr | None


@dataclass(frozen=True, slots=True)
class ModuleUse:
    """A method called on a module; `__call__` for running it."""

    module: Instance
    method: str
    call: Call


@dataclass(frozen=True, slots=True)
class Adoption:
    """A module becomes the child of another, so that it moves with it."""

    parent: Instance
    child: Instance
    name: str | None
    node: ast.AST
    frame: Frame


@dataclass(frozen=True, slots=True)
class AttributeUse:
    node: ast.AST
    name: str
    owner: Cell
    frame: Frame


@dataclass(frozen=True, slots=True)
class Mixture:
    """Arithmetic between a tensor and a NumPy array."""

    tensor: Cell
    array: Cell
    frame: Frame


@dataclass
class Facts:
    frames: list[Frame] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    classes: list[Class] = field(default_factory=list)
    births: dict[Cell, Birth] = field(default_factory=dict)
    carried: dict[Cell, Cell] = field(default_factory=dict)
    """The tensor that each move takes its values and gradient from, though not its place."""
    meetings: list[Meeting] = field(default_factory=list)
    borders: list[Border] = field(default_factory=list)
    host_operations: list[HostOperation] = field(default_factory=list)
    tensor_inputs: list[Cell] = field(default_factory=list)
    """The inputs of layers and losses, which are tensors whatever made them."""
    cuda_types: list[tuple[ast.Attribute, Frame, Guard | None]] = field(default_factory=list)
    mixtures: list[Mixture] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    device_names: list[DeviceName] = field(default_factory=list)
    conversions: list[tuple[Cell, Cell]] = field(default_factory=list)
    """The argument and result of calls such as `torch.tensor`, which leave a tensor where it is."""
    array_views: list[Call] = field(default_factory=list)
    """Calls that may make a tensor in an array's memory."""
    legacy_wraps: list[Call] = field(default_factory=list)
    dataset_feeds: list[Cell] = field(default_factory=list)
    """Tensors that a loader reads."""
    batch_parts: dict[Cell, list[Cell]] = field(default_factory=dict)
    """What is taken out of each batch of unknown structure. If the batch is moved whole, they go with it."""
    for_workers: list[Cell] = field(default_factory=list)
    """The datasets of loaders that use worker processes or pinned memory."""
    fills: list[tuple[Cell, Call]] = field(default_factory=list)
    """Tensors filled in place with random numbers."""
    element_writes: list[tuple[Cell, Cell, ast.Subscript]] = field(default_factory=list)
    written: list[tuple[Cell, Cell]] = field(default_factory=list)
    """Values, and the tensors that they are written into."""
    draws: list[tuple[Cell, Call]] = field(default_factory=list)
    """Random draws that are made wherever a tensor lives."""
    distributions: dict[Cell, str] = field(default_factory=dict)
    plain_distributions: dict[Cell, str] = field(default_factory=dict)
    """Those made of plain numbers, with their class names."""
    host_densities: list[Call] = field(default_factory=list)
    """Calls such as `log_prob` on those."""
    exports: list[Call] = field(default_factory=list)
    """Calls of `.numpy()`."""
    escapes: list[Cell] = field(default_factory=list)
    """Values that are printed, or handed to code that the analysis cannot see."""
    splats: dict[Cell, Cell] = field(default_factory=dict)
    """For each part of `*args` or `**kwargs`, the whole."""
    handed_over: list[tuple[Instance, Call]] = field(default_factory=list)
    """Modules given to code that the analysis cannot see."""
    modules: list[Instance] = field(default_factory=list)
    module_transfers: list[tuple[Instance, Transfer]] = field(default_factory=list)
    module_uses: list[ModuleUse] = field(default_factory=list)
    module_reads: dict[Instance, list[Cell]] = field(default_factory=dict)
    """The attributes of each module that are read from outside it."""
    adoptions: list[Adoption] = field(default_factory=list)
    attributes: list[AttributeUse] = field(default_factory=list)
    """Uses of the attributes that some rule cares about."""
    recurrent_states: list[Cell] = field(default_factory=list)
    recurrent_runs: list[Call] = field(default_factory=list)
    overwritten: list[Cell] = field(default_factory=list)
    """The inputs of layers that are built with `inplace=`."""
    optimizers: list[tuple[Call, str]] = field(default_factory=list)
    backwards: list[tuple[Cell, Call]] = field(default_factory=list)
    gradient_reads: list[Cell] = field(default_factory=list)
    loads: list[tuple[Call, Instance]] = field(default_factory=list)
    leaves: set[Cell] = field(default_factory=set)
    """From a run: cells with a tensor that needs gradients already, so that a move must keep it a leaf."""
    unmovable: set[Cell] = field(default_factory=set)
    """From a run: cells at which a move does harm."""
    stray_modules: list[tuple[Instance, Cell]] = field(default_factory=list)
    """From a run: modules that nothing moves, each with the first cell that holds it."""
    stray_structures: list[Cell] = field(default_factory=list)
    """From a run: expressions that give containers, or not always a tensor, and whose tensors must all be moved."""
    constants: dict[Cell, list[Cell]] = field(default_factory=dict)
    """From a run: expressions that made an equal tensor each time, with the cells of the variables that they read."""
    refused_forwards: dict[Call, bool] = field(default_factory=dict)
    """From a run: forwards that cuDNN could not differentiate, and whether that was a second derivative."""
    calls: dict[str, list[Call]] = field(default_factory=dict)
    """The calls of the outside functions that some rule cares about, by dotted name."""
