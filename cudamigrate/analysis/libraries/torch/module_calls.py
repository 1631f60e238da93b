"""Building PyTorch's layers, running them, and the methods that `nn.Module` gives every module."""

from __future__ import annotations

import ast

from cudamigrate.analysis.libraries.torch import layers
from cudamigrate.analysis.python.classes import any_field
from cudamigrate.analysis.python.functions import spread
from cudamigrate.analysis.python.model import (
    INPUT,
    NUMBER,
    TEXT,
    UNKNOWN,
    Call,
    Cell,
    Class,
    Frame,
    Function,
    Instance,
    Role,
    Stage,
    Value,
)
from cudamigrate.analysis.python.objects import objects_of
from cudamigrate.analysis.syntax import all_statements, last_name
from cudamigrate.analysis.tensors.engine import Engine, Handler
from cudamigrate.analysis.tensors.events import Bond, ModuleUse, Transfer
from cudamigrate.analysis.tensors.handlers import adopt, new_module
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import FOREIGN, PACKED, TENSOR, UNKNOWN_LAYER, Module

_GIVE_ONE_TENSOR = ("generate", "get_text_features", "get_image_features")
_SEVERAL_TENSORS = ("hidden_states", "attentions", "past_key_values", "cross_attentions")


def new_layer(engine: Engine, call: Call, kind: str) -> Module:
    layer = new_module(engine, call, kind)
    if kind in layers.CONTAINERS:
        layer.members, layer.weighted = engine.cell(None, call.frame), kind.startswith("Parameter")
        add_members(engine, layer, engine.arguments(call), call)
        adopt(engine, layer, layer.members, None, call.node, call.frame)
    elif "Loss" in kind:
        layer.weighted = bool(call.args) or any("weight" in keyword for keyword in call.keywords)
    else:
        layer.weighted = layers.has_weights(kind)
        if kind.startswith("Transformer"):
            for argument in engine.arguments(call):
                adopt(engine, layer, argument, None, call.node, call.frame)
    return layer


def pretrained_layer(kind: str) -> Handler:
    return lambda engine, call, name: new_layer(engine, call, kind)


def add_members(engine: Engine, container: Module, given: list[Cell], call: Call) -> None:
    members = container.members
    assert members is not None

    def take(part: Cell) -> None:
        part.watch(lambda v: members.add(v) if isinstance(v, Instance) or v is TENSOR else None)

    for cell in given:
        engine.each_part(cell, take)
    if container.kind.startswith("Parameter"):
        members.marks |= Mark.ON_DEVICE | Mark.WEIGHT


def _stage(module: Module, call: Call) -> Stage:
    return Stage.HOST if module.on_host else call.stage or call.frame.stage


def run_layer(engine: Engine, layer: Module, call: Call) -> None:
    """Run a module that is not the project's own."""
    if layer.members is not None:
        _run_in_turn(engine, layer, call)
        return
    if layer.is_pipeline:
        call.result.add(FOREIGN)
        return
    kind = layer.kind
    shape = kind if kind in layers.RECURRENT | layers.CELLS | {"MultiheadAttention", UNKNOWN_LAYER} else ""
    stage = _stage(layer, call)
    if not call.first_time((shape, layer.weighted, layer.is_guessed, layer.gives_fields, stage)):
        return
    inputs = [*engine.arguments(call), *(spread(engine, star, None, call) for star in call.double_stars)]
    has_fields = layer.gives_fields and last_name(getattr(call.node, "func", None)) not in _GIVE_ONE_TENSOR
    is_alone = shape in ("", "GRUCell", "RNNCell", UNKNOWN_LAYER) and not has_fields
    output = call.result if is_alone else engine.cell(None, call.frame)
    output.add(TENSOR)
    output.marks |= Mark.DERIVED | Mark.OTHER_DTYPE | (Mark.SCALAR if "Loss" in kind else 0)
    if has_fields:
        _give_fields(engine, call, output)
    elif output is not call.result:
        last = engine.holding(TENSOR, frame=call.frame)
        output.link_to(last)
        state = engine.boxed("tuple", last, last) if shape == "LSTM" else last
        engine.box("tuple", call.result, output, state)
    if shape in layers.RECURRENT and (state_in := call.argument(1, "hx")):
        engine.each_part(state_in, engine.modules.recurrent_states.append)
    if shape.startswith("LSTM") and (pair := call.argument(1, "hx")):
        engine.other_uses.append(pair)
    if shape in layers.RECURRENT:
        engine.modules.recurrent_runs.append(call)
        for sequence in inputs[:1]:
            sequence.watch(lambda value: output.add(value) if value is PACKED else None)
    if layer.is_guessed:
        engine.other_uses += [cell for cell in inputs if cell.role != Role.SPLAT]
    for cell in inputs[:1]:
        cell.watch(lambda v, cell=cell: engine.take_for_tensor(cell, v, output) if v is INPUT else None)  # type: ignore[misc]
    if kind != UNKNOWN_LAYER and stage is Stage.MAIN:
        engine.when_settled(lambda: _take_for_tensors(engine, call, 2 if "Loss" in kind else 1))
    if inputs and layer.node and any(keyword.arg == "inplace" for keyword in layer.node.keywords):
        engine.modules.overwritten.append(inputs[0])
    if not layer.weighted:
        engine.meet(call.node, call.frame, inputs, Bond.STRICT, output)
    elif stage is Stage.MAIN:
        weight = engine.weight(call.frame)
        weight.node = call.node
        engine.meet(call.node, call.frame, [weight, *inputs], Bond.LAYER, output)
        output.marks |= Mark.ON_DEVICE | Mark.WEIGHT
    else:
        output.marks |= Mark.PINNED
        for cell in inputs if layer.on_host and call.frame.stage is Stage.MAIN else ():
            engine.border(cell, call.frame, "a module on the host")
        if stage is Stage.BUILD and layer.frame is call.frame:
            engine.when_settled(lambda: _run_before_its_move(engine, layer, inputs, call.frame))


def _run_before_its_move(engine: Engine, layer: Module, inputs: list[Cell], frame: Frame) -> None:
    """A layer that a constructor builds and runs is still on the host, unless the constructor has placed it."""
    is_moved = any(transfer.call.frame is frame for _, transfer in engine.modules.transfers)
    is_placed = layer.node is None or any(keyword.arg in ("device", None) for keyword in layer.node.keywords)
    for cell in () if is_moved or is_placed else inputs:
        engine.border(cell, frame, "a module on the host")


def _take_for_tensors(engine: Engine, call: Call, count: int) -> None:
    """A layer's inputs are tensors, unless the same call may also run something else."""
    if call.callee is None or all(isinstance(value, Module) for value in call.callee.values):
        engine.pending.tensor_inputs.extend(call.args[:count])


def _give_fields(engine: Engine, call: Call, tensor: Cell) -> None:
    fields = engine.box("dict", call.result, extra=tensor)
    assert fields.keys is not None
    fields.keys.add(TEXT)
    for name in _SEVERAL_TENSORS:
        engine.box("tuple", fields.slot(name), extra=tensor)


def _run_in_turn(engine: Engine, container: Module, call: Call) -> None:
    """Any member may get the input, or any member's output."""
    assert container.members is not None
    if not call.args or not call.first_time(container):
        return
    if call.between is None:
        call.between = call.inner([engine.cell(None, call.frame)], engine.cell(None, call.frame))
        call.between.between = call.between
        call.between.stage = _stage(container, call)
        given = call.args[0]
        if container.on_host and call.frame.stage is Stage.MAIN:
            engine.border(given, call.frame, "a module on the host")
            given = engine.holding(TENSOR, frame=call.frame, marks=Mark.PINNED)
            call.result.marks |= Mark.PINNED
        given.copy_to(call.between.args[0])
        call.between.result.copy_to(call.between.args[0])
        call.between.result.copy_to(call.result)
    engine.call(container.members, call.between)


def _twin(module: Module) -> Module:
    if module.on_host:
        return module
    if module.host_twin is None:
        module.host_twin = Module(module.cls, module.kind, None, module.frame, module.members, module, on_host=True)
        module.host_twin.weighted = module.weighted
    return module.host_twin


def _move(engine: Engine, module: Module, name: str, call: Call) -> None:
    position = 0 if "device" not in call.keywords else -1
    target = call.argument(position, "device", "dst_type")
    if name == "type" and isinstance(written := call.literal(0, "dst_type"), str):
        target = engine.constant(engine.outside.value_of(written))
    transfer = Transfer(call, name, target, call.argument_node(position, "device", "dst_type"))
    original = module.copy_of if module.copy_of and module.copy_of.host_twin is module else module
    engine.modules.transfers.append((original, transfer))
    to_host = name == "cpu" or call.literal(position, "device") == "cpu"
    built_here = call.receiver is not None and call.receiver.node is module.node
    call.result.add(_twin(module) if to_host and not built_here else original)


def inherited(engine: Engine, module: Module, name: str, call: Call) -> bool:
    """A method that the module has from PyTorch. False if PyTorch gives it none of that name."""
    result, frame = call.result, call.frame
    if name in ("to", "cuda", "cpu", "type"):
        _move(engine, module, name, call)
    elif name in layers.RETURNS_SELF:
        result.add(module)
        if name == "apply" and call.args and any(map(_only_evaluates, call.args[0].values)):
            engine.modules.uses.append(ModuleUse(module, "eval", call))
        elif name == "apply" and call.args and call.first_time(name):
            child = engine.holding(Module(None, UNKNOWN_LAYER, None, frame))
            engine.call(call.args[0], call.inner([child], engine.cell(), Stage.BUILD))
    elif name in layers.WEIGHT_ITERATORS or name == "state_dict":
        if call.first_time(_stage(module, call)):
            weight = engine.cell(None, frame)
            own_weight(engine, module, frame, weight)
            item = engine.boxed("tuple", engine.constant(TEXT), weight) if name.startswith("named_") else weight
            box = engine.box("dict" if name == "state_dict" else "iterator", result, extra=item)
            if box.keys is not None:
                box.keys.add(TEXT)
    elif name in layers.CHILD_ITERATORS:
        children = engine.cell(None, frame)
        _children(engine, module, children, deep=name.endswith("modules"))
        item = engine.boxed("tuple", engine.constant(TEXT), children) if name.startswith("named_") else children
        engine.box("iterator", result, extra=item)
    elif name in ("register_buffer", "register_parameter"):
        value, key = call.argument(1, "tensor", "param"), call.literal(0, "name")
        if module.cls is not None and value is not None:
            register(engine, module.cls, key if isinstance(key, str) else "*", value, frame)
    elif name in ("add_module", "register_module") and module.cls is not None:
        key = call.literal(0, "name")
        if value := call.argument(1, "module"):
            engine.write_attribute(
                engine.constant(module), key if isinstance(key, str) else "*", value, call.node, frame
            )
    elif name in layers.HOOKS and call.args:
        if call.first_time(name):
            seen = engine.holding(TENSOR, frame=frame, marks=Mark.DERIVED | Mark.ON_DEVICE | Mark.WEIGHT)
            given = [engine.constant(module), engine.boxed("tuple", extra=seen)]
            given += [] if "pre" in name else [given[1] if "backward" in name else seen]
            engine.call(call.args[0], call.inner(given, engine.cell(), Stage.MAIN))
    elif name in layers.METHODS - layers.ADOPTS:
        result.add(NUMBER)
    else:
        return _container_method(engine, module, name, call)
    return True


def _only_evaluates(function: Value) -> bool:
    """Whether it is such as `lambda layer: layer.eval()`."""
    if not isinstance(function, Function) or not function.node.args.args:
        return False
    node, layer = function.node, function.node.args.args[0].arg
    body = [node.body] if isinstance(node, ast.Lambda) else all_statements(node)
    return [ast.unparse(each) for each in body] in ([f"{layer}.eval()"], [f"{layer}.train(False)"])


def members_of(engine: Engine, module: Module) -> Cell | None:
    """The layers of a container, or of a project's class that extends one."""
    if module.cls is not None and module.cls.inherits(
        "torch.nn.Sequential", "torch.nn.ModuleList", "torch.nn.ModuleDict"
    ):
        return any_field(engine, module.cls)
    return module.members


def _container_method(engine: Engine, module: Module, name: str, call: Call) -> bool:
    members = members_of(engine, module)
    if members is None:
        return False
    if name in layers.ADOPTS or name in ("__setitem__", "__init__"):
        added = Module(None, module.kind, None, call.frame, engine.cell(None, call.frame))
        assert added.members is not None
        add_members(engine, added, engine.arguments(call), call)
        if module.cls is not None:
            engine.write_attribute(engine.constant(module), "*", added.members, call.node, call.frame)
        else:
            added.members.copy_to(members)
            adopt(engine, module, added.members, None, call.node, call.frame)
    elif name == "__getitem__":
        members.copy_to(call.result)
    elif name in ("values", "items"):
        item = engine.boxed("tuple", engine.constant(TEXT), members) if name == "items" else members
        engine.box("iterator", call.result, extra=item)
    else:
        return False
    return True


def _children(engine: Engine, module: Module, into: Cell, *, deep: bool) -> None:
    seen: set[Value] = set()

    def visit(parent: Module) -> None:
        members = any_field(engine, parent.cls) if parent.cls else parent.members
        if members is not None:
            members.watch(found)
        elif parent.kind == UNKNOWN_LAYER:
            into.add(parent)

    def found(value: Value) -> None:
        if isinstance(value, Module) and value not in seen:
            seen.add(value)
            into.add(value)
            if deep:
                visit(value)

    visit(module)


def wrap(engine: Engine, call: Call, name: str) -> None:
    """`DataParallel` and its like: the wrapper runs the module that it is given."""
    inner = call.argument(0, "module")
    if inner is None:
        return
    inner.copy_to(call.result)
    engine.modules.wrapped.append(call)


def stand_in(engine: Engine, call: Call, name: str) -> None:
    """`torch.compile` and its like give something that stands for their module or function."""
    if not call.args:
        call.result.add(UNKNOWN)
        return
    call.args[0].copy_to(call.result)


def register(engine: Engine, cls: Class, name: str, value: Cell, frame: Frame) -> None:
    """`register_buffer` and `register_parameter`. Outside a constructor they may come after the module's move."""
    field = objects_of(engine, cls).field_of(cls, name)
    if frame.stage is Stage.MAIN and frame.live:
        value.copy_to(field.late)
        return
    value.copy_to(field.early)
    field.gate.marks |= Mark.ON_DEVICE | Mark.WEIGHT


def own_weight(engine: Engine, module: Module, frame: Frame, into: Cell) -> None:
    """`into` holds one of the module's weights."""
    moved = frame.stage is Stage.MAIN and not module.on_host
    engine.weight(frame, moved=moved).copy_to(into)
