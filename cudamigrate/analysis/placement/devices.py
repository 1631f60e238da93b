"""Read the moves that a project already makes: where they lead, and what decides that."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from enum import Enum

from cudamigrate.analysis.api import tensors
from cudamigrate.analysis.flow.facts import Transfer
from cudamigrate.analysis.flow.frames import Call, File, Frame, Guard
from cudamigrate.analysis.flow.graph import DEVICE, INPUT, NONE, NUMBER, Cell, Mark
from cudamigrate.analysis.flow.project import Project
from cudamigrate.analysis.flow.values import Box, DeviceName, External, Function, Instance
from cudamigrate.analysis.placement.forks import forks_with_models
from cudamigrate.analysis.placement.programs import (
    manager_of,
    only_for,
    only_in_programs_with,
    programs_running,
    programs_with,
)
from cudamigrate.analysis.placement.reach import closure, is_placed
from cudamigrate.analysis.syntax import dotted
from cudamigrate.sources.layout import module_path

_NAMES_A_DEVICE = re.compile(r"dev(ice)?$", re.IGNORECASE)


class Leads(Enum):
    NOWHERE = "nowhere"
    """A cast."""
    HOST = "host"
    DEVICE = "device"
    FOLLOWS = "to another tensor"
    HOST_TYPE = "to a host tensor type"


@dataclass
class Devices:
    opened: dict[ast.Constant, DeviceName] = field(default_factory=dict)
    """Hard-coded names that become a choice between the GPU and the CPU."""
    hard_coded: list[Transfer] = field(default_factory=list)
    """Moves that name the GPU in place, and that nothing guards."""
    cuda_types: list[tuple[ast.Attribute, Frame]] = field(default_factory=list)
    flags: dict[ast.Constant, File] = field(default_factory=dict)
    """The values of constants such as `USE_CUDA = False`."""
    moved: dict[Instance, None] = field(default_factory=dict)
    cast: set[Instance] = field(default_factory=set)
    legacy_casts: list[tuple[Call, str]] = field(default_factory=list)
    switches: list[Transfer] = field(default_factory=list)
    switched: set[File] = field(default_factory=set)
    """The files of programs that choose their device in a way of their own, which a new variable would not follow."""
    forks: list[Call] = field(default_factory=list)
    managed: set[File] = field(default_factory=set)
    """The files of programs whose models are left alone: a library places them, or they run in forks."""
    ported: set[File] = field(default_factory=set)
    """The files of programs that already put a model on the GPU."""
    on_gpu: set[File] = field(default_factory=set)
    """The files of programs that put anything there themselves."""

    def reaches_gpu(self, name: DeviceName) -> bool:
        return name.is_gpu or name.node in self.opened


def read_devices(project: Project) -> Devices:
    facts, devices = project.facts, Devices()
    managing = [file for file in project.files if manager_of(file)]
    managing += [call.frame.file for call in facts.calls.get("torch.cuda.set_device", ())]
    for name in ("torch.set_default_device", "torch.set_default_tensor_type"):
        calls = (call for call in facts.calls.get(name, ()) if "cpu" not in call.frame.file.code(call.node))
        managing += [c.frame.file for c in calls if name.endswith("device") or "cuda" in c.frame.file.code(c.node)]
    devices.forks = forks_with_models(facts)
    devices.managed = only_in_programs_with(managing, project.files)
    devices.managed |= only_for([call.frame.file for call in devices.forks], project.files)
    transfers = [*facts.transfers, *(transfer for _, transfer in facts.module_transfers)]
    for used in (found for transfer in transfers for found in _names(transfer.target)):
        used.is_used = True
    ported = [t for _, t in facts.module_transfers if _leads(t, devices) is Leads.DEVICE]
    devices.ported = programs_running(transfer.call.frame for transfer in ported)
    _open_host_names(project, devices)
    _find_hard_coded(project, transfers, devices)
    for transfer in facts.transfers:
        _place_result(project, transfer, devices)
    for module, transfer in facts.module_transfers:
        leads = _leads(transfer, devices)
        if leads in (Leads.DEVICE, Leads.FOLLOWS):
            devices.moved[module] = None
            if _is_switched(transfer, devices):
                devices.switches.append(transfer)
        if leads in (Leads.NOWHERE, Leads.HOST_TYPE) or "dtype" in transfer.call.keywords:
            devices.cast.add(module)
    _place_loads(project, devices)
    moving = (t.call.frame for t in transfers if t.call.frame.live and _leads(t, devices) is Leads.DEVICE)
    devices.on_gpu = programs_with(frame.file for frame in moving) - devices.managed
    devices.switched = programs_running(t.call.frame for t in devices.switches)
    return devices


def _place_loads(project: Project, devices: Devices) -> None:
    """What is loaded goes where `map_location` says. Without one, a program that uses the GPU loads its own saves."""
    for call, module in project.facts.loads:
        target, node = call.argument(1, "map_location"), call.argument_node(1, "map_location")
        if target is None:
            placed = call.frame.file in devices.ported and not devices.hard_coded
        else:
            is_function = any(isinstance(value, Function | Box) for value in target.values)
            placed = not is_function and _leads(Transfer(call, "to", target, node), devices) is Leads.DEVICE
        if placed:
            devices.moved[module] = None
            call.result.marks = call.result.marks & ~Mark.OPAQUE | Mark.ON_DEVICE


def _names(cell: Cell | None) -> list[DeviceName]:
    return [value for value in cell.values if isinstance(value, DeviceName)] if cell else []


def _outside(cell: Cell) -> list[str]:
    return [value.name for value in cell.values if isinstance(value, External)]


def _leads(transfer: Transfer, devices: Devices) -> Leads:
    target = transfer.target
    if transfer.form in ("cuda", "cuda type"):
        return Leads.DEVICE
    if transfer.form == "cpu":
        return Leads.HOST
    if target is None:
        return Leads.DEVICE if transfer.call.double_stars or transfer.call.stars else Leads.NOWHERE
    outside = _outside(target)
    if any(name.startswith("torch.cuda.") for name in outside):
        return Leads.DEVICE
    if transfer.form == "type":
        return Leads.HOST_TYPE if any(name.endswith("Tensor") for name in outside) else Leads.NOWHERE
    names = _names(target)
    if any(devices.reaches_gpu(name) for name in names):
        return Leads.DEVICE
    if transfer.form == "type_as" or (is_placed(target) and not _is_chosen(target)):
        return Leads.FOLLOWS
    if outside or "type" in (dotted(transfer.target_node) or "").lower() or target.holds_only(NONE):
        return Leads.NOWHERE
    return Leads.HOST if names and len(names) == len(target.values) else Leads.DEVICE


def _is_chosen(target: Cell) -> bool:
    """Whether a device was built from something other than a tensor or a literal, such as an option."""
    upstream = closure([target], lambda cell: [source for source in cell.sources if DEVICE in source.values])
    return DEVICE in target.values and any(cell.marks & Mark.ON_DEVICE for cell in upstream)


def _place_result(project: Project, transfer: Transfer, devices: Devices) -> None:
    call, result, leads = transfer.call, transfer.call.result, _leads(transfer, devices)
    operand = project.facts.carried.get(result)
    if leads is Leads.HOST_TYPE:
        assert transfer.target is not None
        type_name = _outside(transfer.target)[0].rpartition(".")[2]
        if len(transfer.target.values) > 1 or type_name not in tensors.LEGACY_TYPES:
            result.marks |= Mark.BORN | Mark.OTHER_DTYPE
            return
        devices.legacy_casts.append((call, type_name))
    if leads is Leads.DEVICE:
        result.marks |= Mark.ON_DEVICE
    elif leads is Leads.HOST:
        result.marks |= Mark.PINNED
    elif leads is Leads.FOLLOWS:
        assert transfer.target is not None
        project.link(transfer.target, result)
        result.marks |= Mark.DERIVED if operand is not None else Mark.DERIVED | Mark.DETACHED
        result.marks |= Mark.FROM_CALLER if INPUT in transfer.target.values else 0
    elif operand is None:
        result.marks |= Mark.BORN
    else:
        project.link(operand, result)
        integer = (dotted(transfer.target_node) or "").rpartition(".")[2] in tensors.INTEGER_DTYPES | {"LongTensor"}
        result.marks |= Mark.DERIVED | (Mark.INTEGER if integer else Mark.OTHER_DTYPE)
    if leads not in (Leads.NOWHERE, Leads.HOST_TYPE):
        result.marks &= ~Mark.OPAQUE


def _variable_of(name: DeviceName) -> str | None:
    """The variable, parameter or keyword that a device's name is given to."""
    file, node = name.frame.file, name.node
    holder: ast.AST = node
    parent = file.parent(node)
    if isinstance(parent, ast.Call) and (dotted(parent.func) or "").endswith("device"):
        holder, parent = parent, file.parent(parent)
    if isinstance(parent, ast.Assign | ast.AnnAssign):
        return dotted(parent.targets[0] if isinstance(parent, ast.Assign) else parent.target)
    if isinstance(parent, ast.Dict) and holder in parent.values:
        return str(getattr(parent.keys[parent.values.index(holder)], "value", "")) or None
    if isinstance(parent, ast.arguments):
        pairs = [*zip(reversed(parent.args), reversed(parent.defaults), strict=False)]
        pairs += [(a, d) for a, d in zip(parent.kwonlyargs, parent.kw_defaults, strict=True) if d is not None]
        return next((argument.arg for argument, default in pairs if default is holder), None)
    return parent.arg if isinstance(parent, ast.keyword) else None


def _open_host_names(project: Project, devices: Devices) -> None:
    facts = project.facts
    in_place = {transfer.target_node for transfer in facts.transfers}
    in_place |= {call.argument_node(1, "map_location") for call, _ in facts.loads}
    for_models = {name for _, transfer in facts.module_transfers for name in _names(transfer.target)}
    with_models = programs_with(module.frame.file for module in facts.modules if module.frame and module.frame.live)
    with_models |= programs_with(call.frame.file for _, call in facts.backwards if call.frame.live)
    uncalled = {f.node for f in facts.functions if not any(frame.live for frame in f.frames.values())}
    for name in facts.device_names:
        file = name.frame.file
        if name.is_gpu or name.guard or not name.frame.live or file not in with_models:
            continue
        if file in devices.ported or file in devices.managed or file.pinned(name.node):
            continue
        if file.statement(name.node) in uncalled:
            continue  # library code, whose callers choose
        variable = _variable_of(name)
        if variable is None or re.search("cpu|host", variable, re.IGNORECASE):
            continue
        is_assigned = isinstance(file.statement(name.node), ast.Assign | ast.AnnAssign | ast.FunctionDef)
        is_keyword = any(isinstance(outer, ast.keyword) for outer in file.local_ancestors(name.node))
        if name.node in in_place or file.parent(name.node) in in_place:
            continue
        if name in for_models or (is_assigned and not is_keyword and _NAMES_A_DEVICE.search(variable)):
            devices.opened[name.node] = name


def _find_hard_coded(project: Project, transfers: list[Transfer], devices: Devices) -> None:
    starts = [frame for frame in project.facts.frames if frame.live and not frame.callers]
    calls: dict[Frame, list[Frame]] = {}
    for frame in project.facts.frames:
        for call in frame.callers:
            if call.guard is None:
                calls.setdefault(call.frame, []).append(frame)
    unguarded = closure(starts, lambda frame: calls.get(frame, ()))

    def is_bare(frame: Frame, guard: Guard | None) -> bool:
        in_move = frame.function is not None and frame.function.name in ("cuda", "to")
        return guard is None and frame in unguarded and frame.file not in devices.managed and not in_move

    for transfer in transfers:
        call, names = transfer.call, _names(transfer.target)
        for guard in (call.guard, *(name.guard for name in names)):
            if guard is not None:
                _find_flag(guard, devices)
        if not (call.written and is_bare(call.frame, call.guard)):
            continue
        if transfer.form == "cuda":
            if transfer.target is None or call.literal(0, "device") == 0:
                devices.hard_coded.append(transfer)
        elif transfer.form == "cuda type":
            if "cuda." in (dotted(getattr(call.node, "func", None)) or ""):
                devices.hard_coded.append(transfer)
        elif names and all(name.is_gpu for name in names):
            for name in names:
                if name.node is transfer.target_node and name.node.value in ("cuda", "cuda:0"):
                    devices.hard_coded.append(transfer)
                elif is_bare(name.frame, name.guard):
                    devices.opened[name.node] = name
    devices.cuda_types = [(node, frame) for node, frame, guard in project.facts.cuda_types if is_bare(frame, guard)]


def _flag(guard: Guard) -> tuple[ast.Constant, File] | None:
    """The literal of `use_cuda = False`, here or in an imported file, where that is all that the guard tests."""
    node, frame = guard.node, guard.frame
    *package, name = (dotted(node.operand if isinstance(node, ast.UnaryOp) else node) or "").split(".")
    if re.match("no|disable", name, re.IGNORECASE) or not guard.cell.holds_only(NUMBER):
        return None
    if frame.function is not None and (package or [name])[0] in frame.bindings:
        return None
    found = [
        (statement.value, file)
        for file in (frame.file, *frame.file.imports)
        if len(file.frame.bindings.get(name, ())) == 1 and name not in file.reassigned
        if not package or module_path(file.name).rpartition("/")[2] == package[-1]
        for statement in file.tree.body
        if isinstance(statement, ast.Assign) and dotted(statement.targets[0]) == name
    ]
    if len(found) != 1 or (not package and len(frame.file.frame.bindings.get(name, ())) > 1):
        return None
    value, file = found[0]
    return (value, file) if isinstance(value, ast.Constant) and isinstance(value.value, bool) else None


def _find_flag(guard: Guard, devices: Devices) -> None:
    if (flag := _flag(guard)) and not flag[1].pinned(flag[0]):
        devices.flags[flag[0]] = flag[1]


def _is_switched(transfer: Transfer, devices: Devices) -> bool:
    names = _names(transfer.target)
    guards = [guard for guard in (transfer.call.guard, *(name.guard for name in names)) if guard is not None]
    if any(guard.is_switch and _flag(guard) is None for guard in guards):
        return True
    if transfer.target is None or transfer.form == "type" or _leads(transfer, devices) is Leads.FOLLOWS:
        return False
    if transfer.form == "cuda":
        return transfer.call.literal(0, "device") != 0
    unusual = any(name.node.value not in ("cpu", "cuda", "cuda:0") for name in names)
    chosen = any(not name.is_gpu and name.node not in devices.opened and name.guard is None for name in names)
    return unusual or chosen or len(names) != len(transfer.target.values)
