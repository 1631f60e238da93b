"""Reading and writing attributes."""

from __future__ import annotations

import ast

from cudamigrate.analysis.api import layers, libraries, tensors
from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.facts import Adoption, Bond
from cudamigrate.analysis.flow.frames import Call, Frame, Phase
from cudamigrate.analysis.flow.graph import (
    ARRAY,
    BATCH,
    DEVICE,
    DISTRIBUTION,
    FOREIGN,
    HOST_DISTRIBUTION,
    INPUT,
    NONE,
    NUMBER,
    OPTIMIZER,
    OPTIONS,
    PARAMETER,
    TENSOR,
    TEXT,
    UNKNOWN,
    Cell,
    Mark,
    Value,
)
from cudamigrate.analysis.flow.operators import merge_into, moves_itself
from cudamigrate.analysis.flow.values import (
    Box,
    Class,
    DeviceName,
    External,
    Field,
    Function,
    Instance,
    Loader,
    Package,
    Partial,
    Store,
    Super,
)

_PROPERTIES = ("property", "functools.cached_property")
_DATASET_TENSORS = ("data", "targets", "train_data", "test_data", "train_labels", "test_labels")
_PLAIN_BASES = {"torch.nn.Module", "builtins.object", "abc.ABC"}
_WEIGHT_PREFIXES = ("weight", "bias", "running_", "in_proj_")


def field_of(engine: Engine, cls: Class, name: str) -> Field:
    field = cls.fields.get(name)
    if field is None:
        early = gate = late = engine.cell()
        if cls.is_module:
            gate, late = engine.cell(), engine.cell()
            engine.copy(early, gate)
            engine.copy(gate, late)
            engine.watch(early, lambda value: _register(gate) if value is PARAMETER else None)
        field = cls.fields[name] = Field(cls, name, early, gate, late)
        if cls.any_field is not None:
            engine.copy(late, cls.any_field)
    return field


def _register(gate: Cell) -> None:
    gate.marks |= Mark.ON_DEVICE | Mark.WEIGHT


def register(engine: Engine, cls: Class, name: str, value: Cell, frame: Frame) -> None:
    """`register_buffer` and `register_parameter`. Outside a constructor they may come after the module's move."""
    field = field_of(engine, cls, name)
    if frame.phase is Phase.MAIN and frame.live:
        engine.copy(value, field.late)
        return
    engine.copy(value, field.early)
    _register(field.gate)


def any_field(engine: Engine, cls: Class) -> Cell:
    if cls.any_field is None:
        cls.any_field = engine.cell()
        for field in cls.fields.values():
            engine.copy(field.late, cls.any_field)
    return cls.any_field


def own_weight(engine: Engine, module: Instance, frame: Frame, into: Cell) -> None:
    """`into` holds one of the module's weights."""
    moved = frame.phase is Phase.MAIN and not module.on_host
    marks = Mark.WEIGHT | (Mark.ON_DEVICE if moved else Mark.PINNED)
    engine.copy(engine.holding(TENSOR, frame=frame, marks=marks), into)


def read(engine: Engine, value: Value, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
    if isinstance(value, Instance):
        if value.node is not None and value.is_module:
            engine.facts.module_reads.setdefault(value, []).append(into)
        read_instance(engine, value, name, into, frame)
    elif value is TENSOR or value is BATCH:
        _read_tensor(engine, value, owner, name, into)
    elif isinstance(value, Package):
        engine.member(value, name, into)
    elif isinstance(value, External):
        engine.add(into, engine.external_member(value, name))
    elif isinstance(value, Class):
        engine.later(lambda: _read_class(engine, value, name, into, frame))
    elif value is OPTIONS and name == "__dict__":
        engine.add(into, engine.options)
    elif value is OPTIONS:
        engine.options.read(name, into)
        engine.option_reads.append((name, into))
    elif value is OPTIMIZER and name == "param_groups":
        _parameter_groups(engine, into, frame)
    elif isinstance(value, Super) and value.instance.cls is not None:
        read_member(engine, value.instance.cls, value.instance, name, into, frame, value.after)
    elif isinstance(value, Box):
        _read_box(engine, value, name, into)
    elif isinstance(value, Loader) and name == "dataset":
        engine.copy(value.dataset, into)
    elif value is DISTRIBUTION or value is HOST_DISTRIBUTION:
        engine.add(into, value if name == "base_dist" else NUMBER if name.endswith("shape") else TENSOR)
        engine.link(owner, into)
    elif value is ARRAY or value is FOREIGN:
        plain = (
            NUMBER if name in ("shape", "size", "ndim") else ARRAY if name in libraries.ARRAY_ATTRIBUTES else FOREIGN
        )
        engine.add(into, value if name == "T" else plain)
    elif value is DEVICE or isinstance(value, DeviceName):
        engine.add(into, TEXT)
    elif value is INPUT:
        engine.add(into, NUMBER if name == "shape" else INPUT)
        if name == "device":
            engine.add(into, DEVICE)
            into.marks |= Mark.FROM_CALLER
    elif value is not NONE and not value.tensor_like:
        engine.add(into, NUMBER if name == "shape" else UNKNOWN)


def _read_class(engine: Engine, cls: Class, name: str, into: Cell, frame: Frame) -> None:
    if name == "apply" and cls.inherits("torch.autograd"):
        engine.add(into, Partial(cls, (), {}, cls))
    else:
        read_member(engine, cls, cls, name, into, frame)


def _parameter_groups(engine: Engine, into: Cell, frame: Frame) -> None:
    weight = engine.holding(TENSOR, frame=frame, marks=Mark.WEIGHT | Mark.ON_DEVICE)
    group = engine.cell()
    engine.box("list", engine.box("dict", group).slot("params"), extra=weight)
    engine.box("list", into, extra=group)


def own_dict(engine: Engine, cls: Class) -> Box:
    """The `__dict__` of a class's objects, for the attributes that are assigned through it."""
    if cls.own_dict is None:
        cls.own_dict = Box(engine, "dict")
    return cls.own_dict


def _read_box(engine: Engine, box: Box, name: str, into: Cell) -> None:
    if name in box.fields:
        box.read(box.fields.index(name), into)
    elif box.kind == "dataset" and name == "dataset":
        engine.add(into, box)
    elif box.kind == "dataset" and "tensors" in box.slots and name == "tensors":
        engine.copy(box.extra, into)
    elif box.kind == "dataset" and name in _DATASET_TENSORS:
        engine.add(into, BATCH)
        into.marks |= Mark.BORN | Mark.LOADED
    elif box.kind == "dict":
        box.read(name, into)
    elif box.kind == "tuple" and not box.fields:
        box.read(None, into)
    else:
        engine.add(into, UNKNOWN)


def _read_tensor(engine: Engine, value: Value, owner: Cell, name: str, into: Cell) -> None:
    if name in tensors.TENSOR_ATTRIBUTES:
        engine.add(into, TENSOR)
        engine.link(owner, into)
        into.marks |= Mark.DERIVED | Mark.SAME_SHAPE | (Mark.VIEW if name != "grad" else 0)
        into.marks |= Mark.DETACHED if name in ("data", "grad") else Mark.STRIDED
        if name == "grad":
            engine.facts.gradient_reads.append(owner)
    elif name == "device":
        engine.add(into, DEVICE)
        engine.link(owner, into)
        into.marks |= Mark.DETACHED
    elif name == "dtype":
        engine.add(into, engine.external("torch.dtype"))
    elif name == "shape" or name in tensors.NUMBER_ATTRIBUTES:
        engine.add(into, NUMBER)
    elif value is BATCH:
        engine.add(into, BATCH)
        into.marks |= Mark.BORN | Mark.LOADED
    else:
        engine.add(into, UNKNOWN)


def read_member(
    engine: Engine, cls: Class, receiver: Value, name: str, into: Cell, frame: Frame, after: Class | None = None
) -> bool:
    """What a class body defines: methods are bound, and properties run."""
    member = cls.find(name, after)
    if member is None:
        return False
    if not member.marks & Mark.CONSTANT or not isinstance(function := next(iter(member.values)), Function):
        engine.copy(member, into)
        return True
    this = cls if "classmethod" in function.decorators else cls.self_value
    if "staticmethod" in function.decorators or (this is not cls and receiver is cls):
        engine.add(into, function)
    elif any(decorator in _PROPERTIES for decorator in function.decorators):
        engine.invoke(function, Call(into.node or function.node, frame, into, [engine.constant(this)]))
    else:
        engine.add(into, Partial(function, (engine.constant(this),), {}, receiver))
    return True


def read_instance(engine: Engine, instance: Instance, name: str, into: Cell, frame: Frame) -> None:
    cls = instance.cls
    if cls is None or (name.startswith(_WEIGHT_PREFIXES) and _extends_layer(cls)):
        _read_layer(engine, instance, name, into, frame)
        return
    field = field_of(engine, cls, name)
    engine.copy(field.late if frame.phase is Phase.MAIN and not instance.on_host else field.early, into)
    if name == "__class__":
        engine.add(into, cls)
    elif name == "__dict__":
        engine.add(into, own_dict(engine, cls))
    elif name == "param_groups" and cls.inherits("torch.optim"):
        _parameter_groups(engine, into, frame)
    elif name == "state" and cls.inherits("torch.optim"):
        if not field.late.values:
            engine.box("dict", field.late, extra=engine.boxed("dict"))
    elif not read_member(engine, cls, instance, name, into, frame):
        engine.unassigned.append((instance, field, into))


def settle_unassigned(engine: Engine) -> None:
    """Give a value to the attributes that, now that the project has been followed, nothing assigns by name."""
    options, engine.option_reads = engine.option_reads, []
    declared = {
        str(call.literal(position, "dest")).strip("-").replace("-", "_")
        for call in (engine.facts.calls.get("add_argument", ()) if options else ())
        for position in range(-1, len(call.args))
    }
    for name, into in options:
        if name in declared or not engine.options.slot(name).values:
            engine.add(into, UNKNOWN)
    reads, engine.unassigned = engine.unassigned, []
    for instance, field, into in reads:
        if field.stores or field.early.sources or field.early.values:
            continue
        if field.name == "training":
            engine.add(into, NUMBER)
        elif field.name == "module" and instance.is_module:
            engine.add(into, instance)
        elif field.owner.own_dict is not None and field.name in field.owner.own_dict.slots:
            field.owner.own_dict.read(field.name, into)
        elif "*" in field.owner.fields:
            engine.copy(field.owner.fields["*"].late, into)
        elif not (_is_closed(field.owner) and _belongs_to_another(engine, field.name, into)):
            engine.add(into, UNKNOWN)


def _belongs_to_another(engine: Engine, name: str, read: Cell) -> bool:
    """Whether the name is a method of some other class, or the same read finds it in another object."""
    return name in engine.defined_names or any(source.values for source in read.sources)


def _is_closed(cls: Class) -> bool:
    """Whether all its attributes are in sight, so that reading another class's raises."""
    return set(cls.lineage()[1]) <= _PLAIN_BASES and not cls.node.decorator_list and cls.find("__getattr__") is None


def _extends_layer(cls: Class) -> bool:
    return any(layers.has_weights(name.rpartition(".")[2]) for name in cls.lineage()[1] if name.startswith("torch.nn."))


def _read_layer(engine: Engine, layer: Instance, name: str, into: Cell, frame: Frame) -> None:
    if name.startswith(_WEIGHT_PREFIXES):
        own_weight(engine, layer, frame, into)
    elif name in ("forward", "module"):
        engine.add(into, layer)
    elif name == "training" or name.endswith(("_features", "_size", "_channels", "_dim")) or name.startswith("num_"):
        engine.add(into, NUMBER)
    elif layer.members is not None:
        engine.copy(layer.members, into)
    else:
        engine.add(into, layer if layer.kind == layers.UNKNOWN_LAYER else UNKNOWN)


def adopt(engine: Engine, parent: Instance, children: Cell, name: str | None, node: ast.AST, frame: Frame) -> None:
    def arrives(child: Value) -> None:
        if isinstance(child, Instance) and child.is_module:
            engine.facts.adoptions.append(Adoption(parent, child, name, node, frame))

    engine.watch(children, arrives)


def write(engine: Engine, target: Value, owner: Cell, name: str, value: Cell, node: ast.AST, frame: Frame) -> None:
    if isinstance(target, Instance):
        if target.is_module:
            adopt(engine, target, value, name, node, frame)
        if target.cls is not None and name == "__dict__":
            merge_into(engine, value, own_dict(engine, target.cls))
        elif target.cls is not None:
            field = field_of(engine, target.cls, name)
            field.stores.append(Store(node, frame, value))
            engine.copy(value, field.late if frame.phase is Phase.MAIN else field.early)
            if isinstance(node, ast.Attribute) and moves_itself(node, frame):
                field.late.marks |= Mark.ON_DEVICE
        elif target.members is not None:
            engine.copy(value, target.members)
        elif name.startswith(_WEIGHT_PREFIXES) and frame.phase is Phase.MAIN:
            weight = engine.cell(None, frame)
            own_weight(engine, target, frame, weight)
            engine.meet(node, frame, [weight, value], Bond.STRICT, None)
    elif target is TENSOR:
        if name == "requires_grad":
            statement = frame.file.statement(node)
            if getattr(getattr(statement, "value", None), "value", None) is not False:
                for cell in owner.sources:
                    cell.marks |= Mark.LEAF
        elif name in ("data", "grad"):
            owner.marks |= Mark.MUTATED
            if not moves_itself(node, frame):
                engine.meet(node, frame, [owner, value], Bond.STRICT, None).in_place = True
            else:
                for cell in owner.sources:
                    cell.marks |= Mark.ON_DEVICE
    elif target is OPTIONS:
        engine.copy(value, engine.options.slot(name))
    elif isinstance(target, Box) and target.kind == "dict":
        engine.copy(value, target.slot(name))
    elif isinstance(target, Class) and (member := target.members.get(name)) and not member.marks & Mark.CONSTANT:
        engine.copy(value, member)
