"""Building modules, running them, and the methods that `nn.Module` gives them."""

from __future__ import annotations

import ast

from cudamigrate.analysis.api import layers
from cudamigrate.analysis.flow import attributes
from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.facts import Bond, ModuleUse, Transfer
from cudamigrate.analysis.flow.frames import Call, Phase
from cudamigrate.analysis.flow.graph import INPUT, NUMBER, TENSOR, TEXT, UNKNOWN, Cell, Mark, Value
from cudamigrate.analysis.flow.values import Instance


def new_layer(engine: Engine, call: Call, kind: str) -> Instance:
    layer = Instance(None, kind, call.node if isinstance(call.node, ast.Call) else None, call.frame)
    layer.on_host = (call.phase or call.frame.phase) is Phase.HOST
    engine.facts.modules.append(layer)
    engine.add(call.result, layer)
    if kind in layers.CONTAINERS:
        layer.members, layer.weighted = engine.cell(None, call.frame), kind.startswith("Parameter")
        add_members(engine, layer, engine.arguments(call), call)
        attributes.adopt(engine, layer, layer.members, None, call.node, call.frame)
    elif "Loss" in kind:
        layer.weighted = bool(call.args) or any("weight" in keyword for keyword in call.keywords)
    else:
        layer.weighted = layers.has_weights(kind)
        if kind.startswith("Transformer"):
            for argument in engine.arguments(call):
                attributes.adopt(engine, layer, argument, None, call.node, call.frame)
    return layer


def add_members(engine: Engine, container: Instance, given: list[Cell], call: Call) -> None:
    members = container.members
    assert members is not None

    def take(part: Cell) -> None:
        engine.watch(part, lambda v: engine.add(members, v) if isinstance(v, Instance) or v is TENSOR else None)

    for cell in given:
        engine.each_part(cell, take)
    if container.kind.startswith("Parameter"):
        members.marks |= Mark.ON_DEVICE | Mark.WEIGHT


def _phase(module: Instance, call: Call) -> Phase:
    return Phase.HOST if module.on_host else call.phase or call.frame.phase


def run_layer(engine: Engine, layer: Instance, call: Call) -> None:
    """Run a module that is not the project's own."""
    if layer.members is not None:
        _run_in_turn(engine, layer, call)
        return
    kind = layer.kind
    shape = kind if kind in layers.RECURRENT | layers.CELLS | {"MultiheadAttention", layers.UNKNOWN_LAYER} else ""
    phase = _phase(layer, call)
    if not call.first_time((shape, layer.weighted, phase)):
        return
    inputs = engine.arguments(call)
    output = call.result if shape in ("", "GRUCell", "RNNCell", layers.UNKNOWN_LAYER) else engine.cell(None, call.frame)
    engine.add(output, TENSOR)
    output.marks |= Mark.DERIVED | Mark.OTHER_DTYPE | (Mark.SCALAR if "Loss" in kind else 0)
    if output is not call.result:
        state = engine.boxed("tuple", output, output) if shape == "LSTM" else output
        engine.box("tuple", call.result, output, state)
    if shape in layers.RECURRENT and (state_in := call.argument(1, "hx")):
        engine.each_part(state_in, engine.facts.recurrent_states.append)
    if shape in layers.RECURRENT:
        engine.facts.recurrent_runs.append(call)
    for cell in inputs[:1]:
        engine.watch(cell, lambda v, cell=cell: engine.take_for_tensor(cell, v, output) if v is INPUT else None)  # type: ignore[misc]
    if kind != layers.UNKNOWN_LAYER and phase is Phase.MAIN:
        engine.facts.tensor_inputs += call.args[: 2 if "Loss" in kind else 1]
    if inputs and layer.node and any(keyword.arg == "inplace" for keyword in layer.node.keywords):
        engine.facts.overwritten.append(inputs[0])
    if not layer.weighted:
        engine.meet(call.node, call.frame, inputs, Bond.STRICT, output)
    elif phase is Phase.MAIN:
        weight = engine.holding(TENSOR, frame=call.frame, marks=Mark.ON_DEVICE | Mark.WEIGHT)
        weight.node = call.node
        engine.meet(call.node, call.frame, [weight, *inputs], Bond.LAYER, output)
        output.marks |= Mark.ON_DEVICE | Mark.WEIGHT
    else:
        output.marks |= Mark.PINNED
        for cell in inputs if layer.on_host and call.frame.phase is Phase.MAIN else ():
            engine.border(cell, call.frame, "a module on the host")


def _run_in_turn(engine: Engine, container: Instance, call: Call) -> None:
    """Any member may get the input, or any member's output."""
    assert container.members is not None
    if not call.args or not call.first_time(container):
        return
    if call.between is None:
        call.between = call.inner([engine.cell(None, call.frame)], engine.cell(None, call.frame))
        call.between.between = call.between
        call.between.phase = _phase(container, call)
        engine.copy(call.args[0], call.between.args[0])
        engine.copy(call.between.result, call.between.args[0])
        engine.copy(call.between.result, call.result)
    engine.call(container.members, call.between)


def _twin(module: Instance) -> Instance:
    if module.on_host:
        return module
    if module.host_twin is None:
        module.host_twin = Instance(module.cls, module.kind, None, module.frame, module.members, module, on_host=True)
        module.host_twin.weighted = module.weighted
    return module.host_twin


def _move(engine: Engine, module: Instance, name: str, call: Call) -> None:
    position = 0 if "device" not in call.keywords else -1
    transfer = Transfer(call, name, call.argument(position, "device"), call.argument_node(position, "device"))
    original = module.copy_of if module.copy_of and module.copy_of.host_twin is module else module
    engine.facts.module_transfers.append((original, transfer))
    to_host = name == "cpu" or call.literal(position, "device") == "cpu"
    built_here = call.receiver is not None and call.receiver.node is module.node
    engine.add(call.result, _twin(module) if to_host and not built_here else original)


def inherited(engine: Engine, module: Instance, name: str, call: Call) -> bool:
    """A method that the module has from PyTorch. False if PyTorch gives it none of that name."""
    result, frame = call.result, call.frame
    if name in ("to", "cuda", "cpu", "type"):
        _move(engine, module, name, call)
    elif name in layers.RETURNS_SELF:
        engine.add(result, module)
        if name == "apply" and call.args and call.first_time(name):
            child = engine.holding(Instance(None, layers.UNKNOWN_LAYER, None, frame))
            engine.call(call.args[0], call.inner([child], engine.cell(), Phase.BUILD))
    elif name in layers.WEIGHT_ITERATORS or name == "state_dict":
        if call.first_time(_phase(module, call)):
            weight = engine.cell(None, frame)
            attributes.own_weight(engine, module, frame, weight)
            item = engine.boxed("tuple", engine.constant(TEXT), weight) if name.startswith("named_") else weight
            box = engine.box("dict" if name == "state_dict" else "iterator", result, extra=item)
            if box.keys is not None:
                engine.add(box.keys, TEXT)
    elif name in layers.CHILD_ITERATORS:
        children = engine.cell(None, frame)
        _children(engine, module, children, deep=name.endswith("modules"))
        item = engine.boxed("tuple", engine.constant(TEXT), children) if name.startswith("named_") else children
        engine.box("iterator", result, extra=item)
    elif name in ("register_buffer", "register_parameter"):
        value, key = call.argument(1, "tensor", "param"), call.literal(0, "name")
        if module.cls is not None and value is not None:
            attributes.register(engine, module.cls, key if isinstance(key, str) else "*", value, frame)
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
            engine.call(call.args[0], call.inner(given, engine.cell(), Phase.MAIN))
    elif name in layers.METHODS - layers.ADOPTS:
        engine.add(result, NUMBER)
    else:
        return _container_method(engine, module, name, call)
    return True


def members_of(engine: Engine, module: Instance) -> Cell | None:
    """The layers of a container, or of a project's class that extends one."""
    if module.cls is not None and module.cls.inherits(
        "torch.nn.Sequential", "torch.nn.ModuleList", "torch.nn.ModuleDict"
    ):
        return attributes.any_field(engine, module.cls)
    return module.members


def _container_method(engine: Engine, module: Instance, name: str, call: Call) -> bool:
    members = members_of(engine, module)
    if members is None:
        return False
    if name in layers.ADOPTS or name in ("__setitem__", "__init__"):
        added = Instance(None, module.kind, None, call.frame, engine.cell(None, call.frame))
        assert added.members is not None
        add_members(engine, added, engine.arguments(call), call)
        if module.cls is not None:
            engine.write_attribute(engine.constant(module), "*", added.members, call.node, call.frame)
        else:
            engine.copy(added.members, members)
            attributes.adopt(engine, module, added.members, None, call.node, call.frame)
    elif name == "__getitem__":
        engine.copy(members, call.result)
    elif name in ("values", "items"):
        item = engine.boxed("tuple", engine.constant(TEXT), members) if name == "items" else members
        engine.box("iterator", call.result, extra=item)
    else:
        return False
    return True


def _children(engine: Engine, module: Instance, into: Cell, *, deep: bool) -> None:
    seen: set[Value] = set()

    def visit(parent: Instance) -> None:
        members = attributes.any_field(engine, parent.cls) if parent.cls else parent.members
        if members is not None:
            engine.watch(members, found)
        elif parent.kind == layers.UNKNOWN_LAYER:
            engine.add(into, parent)

    def found(value: Value) -> None:
        if isinstance(value, Instance) and value.is_module and value not in seen:
            seen.add(value)
            engine.add(into, value)
            if deep:
                visit(value)

    visit(module)


def run_inherited(engine: Engine, module: Instance, call: Call) -> None:
    """`forward` of a project's class that takes it from one of PyTorch's layers."""
    assert module.cls is not None
    kinds = [name.rpartition(".")[2] for name in module.cls.lineage()[1] if name.startswith(layers.MODULE_BASES)]
    kind = next((kind for kind in kinds if kind != "Module"), None)
    if kind is None:
        engine.add(call.result, UNKNOWN)
        return
    if module.cls.base_layer is None:
        module.cls.base_layer = Instance(None, kind, None, None, members_of(engine, module))
        module.cls.base_layer.weighted = layers.has_weights(kind)
    run_layer(engine, module.cls.base_layer, call)


def note_use(engine: Engine, module: Instance, name: str, call: Call) -> None:
    engine.facts.module_uses.append(ModuleUse(module, name, call))


def wrap(engine: Engine, call: Call) -> None:
    """`DataParallel` and its like: the wrapper runs the module that it is given."""
    inner = call.argument(0, "module")
    if inner is None:
        return
    engine.copy(inner, call.result)
    engine.facts.calls.setdefault("parallel", []).append(call)


def deep_copy(engine: Engine, call: Call) -> None:
    def arrives(value: Value) -> None:
        if isinstance(value, Instance) and value.is_module:
            if call.first_time(value.family):
                node = call.node if isinstance(call.node, ast.Call) else None
                copy = Instance(value.cls, value.kind, node, call.frame, value.members, value, value.on_host)
                copy.weighted = value.weighted
                engine.facts.modules.append(copy)
                engine.add(call.result, copy)
        else:
            engine.add(call.result, value)

    if call.args:
        engine.link(call.args[0], call.result)
        engine.watch(call.args[0], arrives)
