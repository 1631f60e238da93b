"""Where a move that the project already makes leads."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from enum import Enum

from cudamigrate.analysis.flow.groups import Group
from cudamigrate.analysis.flow.spawning import Forking
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.libraries.torch import operations
from cudamigrate.analysis.python.model import INPUT, NONE, Call, Cell, External, File, Frame, Function
from cudamigrate.analysis.python.values import Box
from cudamigrate.analysis.syntax import dotted
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Switch, Transfer
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import is_placed
from cudamigrate.analysis.tensors.values import DEVICE, DeviceName, Module


class Leads(Enum):
    NOWHERE = "nowhere"
    """A cast."""
    HOST = "host"
    DEVICE = "device"
    FOLLOWS = "to another tensor"
    HOST_TYPE = "to a host tensor type"

    @property
    def is_a_cast(self) -> bool:
        """Whether its author chose a dtype, and no device."""
        return self in (Leads.NOWHERE, Leads.HOST_TYPE)


@dataclass
class Devices:
    opened: dict[ast.Constant, DeviceName] = field(default_factory=dict)
    """Hard-coded names that become a choice between the GPU and the CPU."""
    gpu_words: dict[ast.Constant, str] = field(default_factory=dict)
    """For those of them that the program compares with a word of its own, such as `"gpu"`, that word."""
    hard_coded: list[Transfer] = field(default_factory=list)
    """Moves that name the GPU in place, and that nothing guards."""
    cuda_types: list[tuple[ast.Attribute, Frame]] = field(default_factory=list)
    flags: dict[ast.Constant, File] = field(default_factory=dict)
    """The values of constants such as `USE_CUDA = False`."""
    moved: dict[Module, None] = field(default_factory=dict)
    cast: set[Module] = field(default_factory=set)
    legacy_casts: list[tuple[Call, str]] = field(default_factory=list)
    module_casts: list[tuple[Module, Call, tuple[str, ...]]] = field(default_factory=list)
    """The casts of modules to a host type, with the last name of each type that they may be given."""
    switches: list[Transfer] = field(default_factory=list)
    switched: set[File] = field(default_factory=set)
    """The files of programs that choose their device in a way of their own, which a new variable would not follow."""
    forkings: list[Forking] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    managers: dict[File, str] = field(default_factory=dict)
    """The files that leave placement to a library, with its name."""
    unported: list[Call] = field(default_factory=list)
    """The calls such as `init_rpc`, in programs that place no model."""
    closed: list[Switch] = field(default_factory=list)
    managed: set[File] = field(default_factory=set)
    """The files of programs whose models are left alone: a library places them, or their processes cannot use a GPU."""
    ported: set[File] = field(default_factory=set)
    """The files of programs that already put a model on the GPU."""
    half_ported: set[File] = field(default_factory=set)
    """Those of them that move no tensor at all, and so cannot have run there."""
    on_gpu: set[File] = field(default_factory=set)
    """The files of programs that put anything there themselves."""

    def reaches_gpu(self, name: DeviceName) -> bool:
        return name.is_gpu or name.node in self.opened


def device_names(cell: Cell | None) -> list[DeviceName]:
    return [value for value in cell.values if isinstance(value, DeviceName)] if cell else []


def _outside(cell: Cell) -> list[str]:
    return [value.name for value in cell.values if isinstance(value, External)]


def leads_of(transfer: Transfer, devices: Devices) -> Leads:
    target = transfer.target
    if transfer.form in ("cuda", "cuda type"):
        return Leads.DEVICE
    if transfer.form == "cpu":
        return Leads.HOST
    if target is None:
        return Leads.DEVICE if transfer.call.double_stars or transfer.call.stars else Leads.NOWHERE
    if getattr(transfer.target_node, "value", None) == "meta":
        return Leads.NOWHERE
    outside = _outside(target)
    if any(name.startswith("torch.cuda.") for name in outside):
        return Leads.DEVICE
    if transfer.form == "type":
        return Leads.HOST_TYPE if any(name.endswith("Tensor") for name in outside) else Leads.NOWHERE
    names = device_names(target)
    if any(devices.reaches_gpu(name) for name in names):
        return Leads.DEVICE
    if transfer.form == "type_as" or (is_placed(target) and not _is_chosen(target)):
        return Leads.FOLLOWS
    is_a_dtype = "type" in (name := (dotted(transfer.target_node) or "").lower()) and "device" not in name
    if outside or is_a_dtype or target.holds_only(NONE):
        return Leads.NOWHERE
    return Leads.HOST if names and len(names) == len(target.values) else Leads.DEVICE


def _is_chosen(target: Cell) -> bool:
    """Whether a device was built from something other than a tensor or a literal, such as an option."""
    upstream = closure([target], lambda cell: [source for source in cell.sources if DEVICE in source.values])
    return DEVICE in target.values and any(cell.marks & Mark.ON_DEVICE for cell in upstream)


def place_result(engine: Engine, transfer: Transfer, devices: Devices) -> None:
    call, result, leads = transfer.call, transfer.call.result, leads_of(transfer, devices)
    operand = engine.tensors.carried.get(result)
    if leads is Leads.HOST_TYPE:
        assert transfer.target is not None
        type_name = _outside(transfer.target)[0].rpartition(".")[2]
        if len(transfer.target.values) > 1 or type_name not in operations.LEGACY_TYPES:
            result.marks |= Mark.BORN | Mark.OTHER_DTYPE
            return
        devices.legacy_casts.append((call, type_name))
    if leads is Leads.DEVICE:
        result.marks |= Mark.ON_DEVICE
    elif leads is Leads.HOST:
        result.marks |= Mark.PINNED
    elif leads is Leads.FOLLOWS:
        assert transfer.target is not None
        transfer.target.link_to(result)
        result.marks |= Mark.DERIVED if operand is not None else Mark.DERIVED | Mark.DETACHED
        result.marks |= Mark.FROM_CALLER if INPUT in transfer.target.values else 0
    elif operand is None:
        result.marks |= Mark.BORN
    else:
        operand.link_to(result)
        integer = (dotted(transfer.target_node) or "").rpartition(".")[2] in operations.INTEGER_DTYPES | {"LongTensor"}
        result.marks |= Mark.DERIVED | (Mark.INTEGER if integer else Mark.OTHER_DTYPE)
    if not leads.is_a_cast:
        result.marks &= ~Mark.OPAQUE


def place_loads(engine: Engine, devices: Devices) -> None:
    """What is loaded goes where `map_location` says. Without one, a program that uses the GPU loads its own saves."""
    for call, module in engine.modules.loads:
        target, node = call.argument(1, "map_location"), call.argument_node(1, "map_location")
        if target is None:
            placed = call.frame.file in devices.ported - devices.half_ported and not devices.hard_coded
        else:
            is_function = any(isinstance(value, Function | Box) for value in target.values)
            placed = not is_function and leads_of(Transfer(call, "to", target, node), devices) is Leads.DEVICE
        if placed:
            devices.moved[module] = None
            call.result.marks = call.result.marks & ~Mark.OPAQUE | Mark.ON_DEVICE
