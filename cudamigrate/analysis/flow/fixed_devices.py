"""Find where a project names one device although it should choose."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from cudamigrate.analysis.flow.conditions import gpu_sense
from cudamigrate.analysis.flow.transfers import Devices, device_names
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.python.model import NUMBER, Call, File, Frame, Guard
from cudamigrate.analysis.python.reach import calling, programs_with
from cudamigrate.analysis.python.values import Box
from cudamigrate.analysis.syntax import dotted, words_in
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Transfer
from cudamigrate.analysis.tensors.values import DeviceName
from cudamigrate.sources.layout import module_path

_NAMES_A_DEVICE = re.compile(r"dev(ice)?$", re.IGNORECASE)
_OTHER_BACKENDS = frozenset({"mps", "xpu"})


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


def open_host_names(engine: Engine, devices: Devices) -> None:
    in_place = {transfer.target_node for transfer in engine.moves.transfers}
    in_place |= {call.argument_node(1, "map_location") for call, _ in engine.modules.loads}
    for_models = {name for _, transfer in engine.modules.transfers for name in device_names(transfer.target)}
    with_models = programs_with(
        module.frame.file for module in engine.modules.built if module.frame and module.frame.live
    )
    with_models |= programs_with(call.frame.file for _, call in engine.training.backwards if call.frame.live)
    for_training = set(_given_to_training(engine))
    with_models |= programs_with(name.frame.file for name in for_training)
    uncalled = {f.node for f in engine.code.functions if not any(frame.live for frame in f.frames.values())}
    choosing = _naming_a_gpu(engine)
    for name in engine.moves.names:
        file = name.frame.file
        if name.is_gpu or name.guard or not name.frame.live or file not in with_models:
            continue
        # Settings that are read at run time may name any device, but what they leave out falls back on the field.
        is_fallen_back_on = name in for_models and file not in choosing and _is_a_field_default(name)
        if (file in devices.ported and not is_fallen_back_on) or file in devices.managed or file.pinned(name.node):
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
        if (
            name in for_models
            or name in for_training
            or (is_assigned and not is_keyword and _NAMES_A_DEVICE.search(variable))
        ):
            devices.opened[name.node] = name
    _keep_overridden_defaults(engine, devices)


def _is_a_default(name: DeviceName) -> bool:
    return isinstance(name.frame.file.parent(name.node), ast.arguments)


def _keep_overridden_defaults(engine: Engine, devices: Devices) -> None:
    """Where all callers pass on a dict with the device that has been opened, a parameter's own default is not used."""
    for function in engine.code.functions:
        calls = [call for frame in function.frames.values() if frame.live for call in frame.callers]
        for parameter, default in function.defaults.items() if calls else ():
            names = [name for name in device_names(default) if name.node in devices.opened]
            if names and all(_passes_by_name(call, parameter) for call in calls):
                del devices.opened[names[0].node]


def _passes_by_name(call: Call, parameter: str) -> bool:
    boxes = [value for cell in call.double_stars for value in cell.values if isinstance(value, Box)]
    return any(device_names(box.slots.get(parameter)) for box in boxes)


def _given_to_training(engine: Engine) -> Iterator[DeviceName]:
    """The names in calls such as `fit(device="cpu")`, whose function trains, and makes its tensors there."""
    trainings = (*engine.training.inference_steps, *(call for _, call in engine.training.backwards))
    training = calling(call.frame for call in trainings if call.frame.live)
    for call in (call for frame in training for call in frame.callers):
        given = device_names(call.keywords.get("device"))
        yield from (
            name for name in given if name in engine.moves.used and name.node is call.argument_node(-1, "device")
        )


def open_compared_names(engine: Engine, devices: Devices) -> None:
    """`if where == "gpu": model.cuda()` is no switch where the program only ever says `"cpu"`."""
    guards = (transfer.call.guard for _, transfer in engine.modules.transfers if transfer.call.frame.live)
    words: dict[ast.AST | None, str] = {}
    for guard in filter(None, guards):
        match guard.node:
            case ast.Compare(asked, [ast.Eq()], [ast.Constant("gpu" | "cuda" as word)]):
                words[asked] = str(word)
    for cell in (cell for cell in engine.cells.all if cell.node in words) if words else ():
        names = device_names(cell)
        if len(names) < len(cell.values) or any(name.is_gpu or name.guard for name in names):
            continue
        chosen = [name for name in names if not _is_a_default(name)]
        for name in chosen or names:
            if name.frame.file not in devices.managed and not name.frame.file.pinned(name.node):
                devices.opened[name.node] = name
                devices.gpu_words[name.node] = words[cell.node]


def _naming_a_gpu(engine: Engine) -> set[File]:
    return programs_with(name.frame.file for name in engine.moves.names if name.is_gpu)


def _is_a_field_default(name: DeviceName) -> bool:
    statement = name.frame.file.statement(name.node)
    return isinstance(statement, ast.AnnAssign) and isinstance(name.frame.file.parent(statement), ast.ClassDef)


def open_fallbacks(engine: Engine, devices: Devices) -> None:
    """`"mps" if ... else "cpu"` never chooses the GPU either."""
    choosing = _naming_a_gpu(engine)
    for _, transfer in engine.modules.transfers:
        for name in device_names(transfer.target):
            file = name.frame.file
            if name.frame.live and file not in choosing and file not in devices.managed and _is_a_fallback(name):
                devices.opened[name.node] = name


def _is_a_fallback(name: DeviceName) -> bool:
    """Whether it is what the code chooses when a test for another vendor's device fails."""
    file = name.frame.file
    statement = file.statement(name.node)
    block = file.block(statement)
    choices = [*file.local_ancestors(name.node)]
    choices += block[: block.index(statement)][-1:] if isinstance(statement, ast.Return) else []
    tests = [choice.test for choice in choices if isinstance(choice, ast.If | ast.IfExp)]
    asks = bool(tests) and not _OTHER_BACKENDS.isdisjoint(words_in(tests[0]))
    return asks and not file.pinned(name.node) and not any(map(gpu_sense, tests))


def find_hard_coded(engine: Engine, transfers: list[Transfer], devices: Devices) -> None:
    starts = [frame for frame in engine.code.frames if frame.live and not frame.callers]
    calls: dict[Frame, list[Frame]] = {}
    for frame in engine.code.frames:
        for call in frame.callers:
            if call.guard is None:
                calls.setdefault(call.frame, []).append(frame)
    unguarded = closure(starts, lambda frame: calls.get(frame, ()))

    def is_bare(frame: Frame, guard: Guard | None) -> bool:
        in_move = frame.function is not None and frame.function.name in ("cuda", "to")
        return guard is None and frame in unguarded and frame.file not in devices.managed and not in_move

    for transfer in transfers:
        call, names = transfer.call, device_names(transfer.target)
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
    devices.cuda_types = [(node, frame) for node, frame, guard in engine.moves.cuda_types if is_bare(frame, guard)]


def fixed_flag(guard: Guard) -> tuple[ast.Constant, File] | None:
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
    if (flag := fixed_flag(guard)) and not flag[1].pinned(flag[0]):
        devices.flags[flag[0]] = flag[1]
