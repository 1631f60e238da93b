"""What the first phase writes down as it follows a project, by subject. Later phases only read it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from cudamigrate.analysis.python.model import Call, Cell, File, Frame, Guard
from cudamigrate.analysis.tensors.events import (
    Adoption,
    AttributeUse,
    Birth,
    Border,
    Conversion,
    Handover,
    HostOperation,
    Meeting,
    Mixture,
    ModuleUse,
    Switch,
    Transfer,
)
from cudamigrate.analysis.tensors.values import DeviceName, Module


@dataclass(frozen=True)
class TensorUses:
    """Where tensors are made, meet, and leave for the host."""

    births: dict[Cell, Birth] = field(default_factory=dict)
    carried: dict[Cell, Cell] = field(default_factory=dict)
    """The tensor that each move takes its values and gradient from, though not its place."""
    meetings: list[Meeting] = field(default_factory=list)
    wholes: dict[Meeting, dict[Cell, Cell]] = field(default_factory=dict)
    """For the operands that are inside a container, the argument that holds it."""
    borders: list[Border] = field(default_factory=list)
    mixtures: list[Mixture] = field(default_factory=list)
    possible_mixtures: list[Mixture] = field(default_factory=list)
    """Those whose array may as well be a number."""
    written: list[tuple[Cell, Cell]] = field(default_factory=list)
    """Values, and the tensors that they are written into."""
    element_writes: list[tuple[Cell, Cell, ast.Subscript]] = field(default_factory=list)
    fills: list[tuple[Cell, Call]] = field(default_factory=list)
    """Tensors filled in place with random numbers."""
    draws: list[tuple[Cell, Call]] = field(default_factory=list)
    """Random draws that are made wherever a tensor lives."""
    exports: list[Call] = field(default_factory=list)
    """Calls of `.numpy()`."""
    array_parts: list[tuple[Cell, Cell, Sequence[Cell]]] = field(default_factory=list)
    """Arrays, each with a view of it and the indices that make that."""
    legacy_wraps: list[Call] = field(default_factory=list)
    plain_distributions: dict[Cell, str] = field(default_factory=dict)
    """The distributions that are made of plain numbers, with their class names."""


@dataclass(frozen=True)
class ModuleUses:
    """Where modules are built, nested and run."""

    built: list[Module] = field(default_factory=list)
    named_only: list[tuple[Module, Cell]] = field(default_factory=list)
    """Those that no call in sight builds, each with the name at which it is first known."""
    self_tests: list[tuple[File, ast.stmt]] = field(default_factory=list)
    """The blocks that only try a model out, and that were not followed."""
    uses: list[ModuleUse] = field(default_factory=list)
    reads: dict[Module, list[Cell]] = field(default_factory=dict)
    """The attributes of each module that are read from outside it."""
    transfers: list[tuple[Module, Transfer]] = field(default_factory=list)
    handovers: list[Handover] = field(default_factory=list)
    adoptions: list[Adoption] = field(default_factory=list)
    handed_over: list[tuple[Module, Call]] = field(default_factory=list)
    """Modules given to code that the analysis cannot see."""
    loads: list[tuple[Call, Module]] = field(default_factory=list)
    attributes: list[AttributeUse] = field(default_factory=list)
    """Uses of the attributes that some rule cares about."""
    recurrent_states: list[Cell] = field(default_factory=list)
    recurrent_runs: list[Call] = field(default_factory=list)
    overwritten: list[Cell] = field(default_factory=list)
    """The inputs of layers that are built with `inplace=`."""
    wrapped: list[Call] = field(default_factory=list)
    """Calls of `DataParallel` and its like."""
    conversions: list[Conversion] = field(default_factory=list)
    shared_runs: dict[Call, list[Call]] = field(default_factory=dict)
    """The forwards of both a converted model and another, with the calls that give their function only the former."""


@dataclass(frozen=True)
class DataUses:
    """What loaders read and give."""

    feeds: list[Cell] = field(default_factory=list)
    """Tensors that a loader reads."""
    batch_parts: dict[Cell, list[Cell]] = field(default_factory=dict)
    """What is taken out of each batch of unknown structure. If the batch is moved whole, they go with it."""
    raw: list[Cell] = field(default_factory=list)
    """The batches that PyTorch's own collation has not turned into tensors."""
    for_workers: list[Cell] = field(default_factory=list)
    """The datasets of loaders that use worker processes or pinned memory."""


@dataclass(frozen=True)
class DeviceUses:
    """The devices that the project names, and the moves of tensors that it makes."""

    transfers: list[Transfer] = field(default_factory=list)
    names: list[DeviceName] = field(default_factory=list)
    switches: list[Switch] = field(default_factory=list)
    cuda_types: list[tuple[ast.Attribute, Frame, Guard | None]] = field(default_factory=list)
    used: set[DeviceName] = field(default_factory=set)
    """The names that are given to `torch.device` or to a move, so that they are no mere words."""


@dataclass(frozen=True)
class Training:
    """Optimizers and backward passes."""

    optimizers: list[tuple[Call, str]] = field(default_factory=list)
    backwards: list[tuple[Cell, Call]] = field(default_factory=list)
    gradient_reads: list[Cell] = field(default_factory=list)
    steps: list[Call] = field(default_factory=list)
    inference_steps: list[Call] = field(default_factory=list)
    """The steps of training that a library takes from start to end, as Pyro does."""
    sites: list[Call] = field(default_factory=list)
    """The draws and parameters of a probabilistic program, which are its model."""


@dataclass(frozen=True)
class Pending:
    """What can be judged only once every value is known. It does not outlive the first phase."""

    conversions: list[tuple[Cell, Cell]] = field(default_factory=list)
    """The argument and result of calls such as `torch.tensor`, which leave a tensor where it is."""
    host_operations: list[HostOperation] = field(default_factory=list)
    stale_weights: dict[Module, set[str]] = field(default_factory=dict)
    """The attributes of layers that a move leaves on the host."""
    distributions: dict[Cell, str] = field(default_factory=dict)
    host_densities: list[Call] = field(default_factory=list)
    """Calls such as `log_prob` on those that are made of plain numbers."""
    tensor_inputs: list[Cell] = field(default_factory=list)
    """The inputs of layers and losses, which are tensors whatever made them."""
