"""Calls of PyTorch's tensor functions and methods."""

from __future__ import annotations

import ast

from cudamigrate.analysis.api import layers, tensors
from cudamigrate.analysis.flow import higher_order
from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.facts import Birth, Bond, HostOperation, Transfer
from cudamigrate.analysis.flow.frames import Call, Phase
from cudamigrate.analysis.flow.graph import (
    ARRAY,
    BATCH,
    INPUT,
    NUMBER,
    PARAMETER,
    TENSOR,
    TEXT,
    UNKNOWN,
    Cell,
    Mark,
)
from cudamigrate.analysis.syntax import dotted


def _dtype_marks(call: Call, function: str) -> int:
    dtype = call.argument_node(-1, "dtype")
    if dtype is not None:
        return Mark.INTEGER if (dotted(dtype) or "").rpartition(".")[2] in tensors.INTEGER_DTYPES else Mark.OTHER_DTYPE
    if function in tensors.INTEGER_FACTORIES:
        return Mark.INTEGER
    if function in ("arange", "tensor") and call.written and call.args:
        assert isinstance(call.node, ast.Call)
        leaves = (node for argument in call.node.args for node in ast.walk(argument))
        if all(type(getattr(n, "value", 0)) is int and not isinstance(n, ast.Name | ast.Call) for n in leaves):
            return Mark.INTEGER
    return Mark.OTHER_DTYPE


def born(engine: Engine, call: Call, function: str, *, takes_device: bool, random: bool = False) -> None:
    result = call.result
    engine.add(result, TENSOR)
    result.marks |= _dtype_marks(call, function) | (Mark.RANDOM if random else 0)
    if "requires_grad" in call.keywords and call.literal(-1, "requires_grad") is not False:
        result.marks |= Mark.LEAF
    if call.phase is Phase.HOST:
        result.marks |= Mark.PINNED
    elif "device" in call.keywords:
        engine.facts.transfers.append(
            Transfer(call, "device=", call.keywords["device"], call.argument_node(-1, "device"))
        )
    elif call.double_stars:
        result.marks |= Mark.OPAQUE
    else:
        result.marks |= Mark.BORN
        if call.written:
            engine.facts.births[result] = Birth(call, function, takes_device, random)


def factory(engine: Engine, call: Call, function: str) -> None:
    random = function in tensors.RANDOM_FACTORIES
    first = call.argument_node(0, "data", "size")
    no_sizes = isinstance(first, ast.Tuple | ast.List) and not first.elts and function not in tensors.CONVERTERS
    if no_sizes or function == "scalar_tensor":
        call.result.marks |= Mark.SCALAR
    if function in tensors.CONVERTERS and call.args:
        engine.facts.conversions.append((call.args[0], call.result))
    takes_device = function not in tensors.HOST_FACTORIES and "out" not in call.keywords
    born(engine, call, function, takes_device=takes_device and not call.stars[1:], random=random)
    if function in ("from_numpy", "as_tensor"):
        engine.facts.array_views.append(call)


def legacy_constructor(engine: Engine, call: Call, type_name: str, *, on_gpu: bool) -> None:
    if on_gpu:
        engine.add(call.result, TENSOR)
        engine.facts.transfers.append(Transfer(call, "cuda type", None, None))
        return
    born(engine, call, type_name, takes_device=False)
    if len(call.args) == 1:
        if type_name == "Tensor":
            engine.facts.conversions.append((call.args[0], call.result))
        else:
            engine.facts.legacy_wraps.append(call)


def _primary(engine: Engine, call: Call, operand: Cell) -> None:
    engine.watch(operand, lambda v: engine.take_for_tensor(operand, v, call.result) if v in (UNKNOWN, INPUT) else None)


def wrap(engine: Engine, call: Call, *, parameter: bool) -> None:
    """`Variable(...)` and `nn.Parameter(...)`."""
    result, data = call.result, call.argument(0, "data")
    engine.add(result, TENSOR)
    result.marks |= Mark.DERIVED | Mark.SAME_SHAPE | Mark.VIEW
    wants_gradient = call.literal(1, "requires_grad")
    if parameter:
        engine.add(result, PARAMETER)
    if wants_gradient or (parameter and wants_gradient is None):
        result.marks |= Mark.LEAF
    if data is not None:
        engine.link(data, result)
        _primary(engine, call, data)


def compute(engine: Engine, call: Call, name: str, operands: list[Cell]) -> None:
    """A function or method that computes on tensors. `operands[0]` is the receiver of a method."""
    result, facts = call.result, engine.facts
    in_place = name.endswith("_") and not name.endswith("__")
    base = name.removesuffix("_") if in_place else name
    operands = [operand for operand in operands if not operand.marks & Mark.CONSTANT or UNKNOWN in operand.values]
    if base in tensors.HOST_ARGUMENTS and call.receiver is None:
        position, keyword = tensors.HOST_ARGUMENTS[base]
        if argument := call.argument(position, keyword):
            engine.border(argument, call.frame, f"`{name}`", cpu_only=True)
    if name in tensors.NUMBER_RESULTS:
        engine.add(result, NUMBER)
        if name in tensors.COMPARES:
            engine.meet(call.node, call.frame, operands, Bond.STRICT, None)
        return
    if name in tensors.NO_RESULT or name.startswith(tensors.NOT_COMPUTING):
        engine.add(result, UNKNOWN)
        return
    if not operands:
        if base in tensors.DRAWS:
            born(engine, call, name, takes_device=True, random=True)
        else:
            engine.add(result, UNKNOWN)
        return
    first, tensor = operands[0], _result_tensor(engine, call, base)
    engine.add(tensor, TENSOR)
    if name in tensors.CPU_ONLY or "generator" in call.keywords:
        facts.host_operations.append(HostOperation(call, name, operands, tensor))
    _primary(engine, call, first)
    tensor.marks |= Mark.DERIVED | _marks(call, base, in_place)
    if in_place or call.literal(-1, "inplace") is True:
        first.marks |= Mark.MUTATED if base != "requires_grad" else 0
    if name in tensors.FILLS:
        facts.fills.append((first, call))
    elif base in tensors.DRAWS:
        facts.draws.append((first, call))
    if base == "requires_grad" and call.literal(0, "requires_grad") is not False:
        for cell in (result, *(source for source in first.sources if not first.marks & Mark.DERIVED)):
            cell.marks |= Mark.LEAF
    if "device" in call.keywords:
        facts.transfers.append(Transfer(call, "device=", call.keywords["device"], call.argument_node(-1, "device")))
    elif base in tensors.FIRST_ONLY or (len(operands) == 1 and call.receiver is not None):
        engine.link(first, tensor)
        if base == "copy" and len(operands) > 1:
            facts.written.append((operands[1], first))
    else:
        bond = Bond.ELEMENTWISE if base in tensors.ELEMENTWISE else Bond.STRICT
        meeting = engine.meet(call.node, call.frame, operands, bond, tensor)
        meeting.in_place, meeting.product = in_place, base in tensors.PRODUCTS
        if base.endswith(("_loss", "entropy", "entropy_with_logits")):
            facts.tensor_inputs += call.args[:2]
        if in_place:
            facts.written += [(operand, first) for operand in operands[1:]]


def _marks(call: Call, base: str, in_place: bool) -> int:
    marks = Mark.VIEW if base in tensors.VIEWS or in_place else 0
    if base in tensors.SAME_SHAPE or base == "requires_grad":
        marks |= Mark.SAME_SHAPE
    if base in tensors.REDUCTIONS and len(call.args) == (call.receiver is None) and not call.keywords:
        marks |= Mark.SCALAR
    if base in tensors.FRESH:
        marks |= Mark.DETACHED
    if base in tensors.STRIDED or (base in ("chunk", "split", "unbind") and len(call.args) + len(call.keywords) > 1):
        marks |= Mark.STRIDED
    if base in tensors.INTEGER_RESULTS:
        return marks | Mark.INTEGER
    return marks if base in tensors.KEEPS_DTYPE and "dtype" not in call.keywords else marks | Mark.OTHER_DTYPE


def _result_tensor(engine: Engine, call: Call, base: str) -> Cell:
    """The cell for the tensors that a call gives: its result, or the items of the tuple that is its result."""
    several = base in tensors.SEVERAL or any(flag in call.keywords for flag in tensors.SEVERAL_WITH_FLAG)
    several |= base == "where" and len(call.args) == 1 and call.receiver is None
    if base in tensors.SEVERAL_WITH_DIM:
        position = 1 if call.receiver is None else 0
        second, node = call.argument(position), call.argument_node(position)
        named_dim = (dotted(node) or "").rpartition(".")[2] in ("dim", "axis")
        several = "dim" in call.keywords or "axis" in call.keywords or named_dim
        several |= second is not None and bool(second.marks & Mark.CONSTANT) and NUMBER in second.values
    if base == "pad_packed_sequence":
        lengths = engine.holding(TENSOR, frame=call.frame, marks=Mark.BORN)
        tensor = engine.cell(None, call.frame)
        engine.box("tuple", call.result, tensor, lengths)
        return tensor
    if not several:
        return call.result
    tensor = engine.cell(None, call.frame)
    engine.box("tuple", call.result, extra=tensor)
    return tensor


def initialise(engine: Engine, call: Call, name: str) -> None:
    """A function of `nn.init`."""
    target = call.argument(0, "tensor")
    if target is None:
        return
    engine.add(call.result, TENSOR)
    engine.link(target, call.result)
    call.result.marks |= Mark.DERIVED | Mark.VIEW
    target.marks |= Mark.MUTATED
    if name.removesuffix("_") in tensors.INITIALISERS:
        engine.facts.fills.append((target, call))


def method(engine: Engine, call: Call, name: str) -> None:
    receiver, result, facts = call.receiver, call.result, engine.facts
    if receiver is None or not call.first_time(TENSOR):
        return
    if name in ("to", "cuda", "cpu", "type_as"):
        _move(engine, call, name, receiver)
    elif name == "type":
        _type(engine, call, receiver)
    elif name == "numpy":
        engine.add(result, ARRAY)
        facts.exports.append(call)
        if "force" not in call.keywords:
            engine.border(receiver, call.frame, "NumPy", certain=True)
    elif name == "backward":
        facts.backwards.append((receiver, call))
        if gradient := call.argument(0, "gradient"):
            engine.meet(call.node, call.frame, [receiver, gradient], Bond.ELEMENTWISE, None)
    elif name in layers.ONLY_ON_MODULES:
        engine.add(result, UNKNOWN)
    elif name == "register_hook" and call.args:
        higher_order.gradient_hook(engine, call, receiver)
    elif name == "size":
        engine.add(result, NUMBER)
    elif name == "tolist":
        engine.box("list", result, extra=engine.constant(NUMBER))
    elif name == "tensor_split" and call.args:
        engine.border(call.args[0], call.frame, "`tensor_split`", cpu_only=True)
        compute(engine, call, name, [receiver])
    else:
        compute(engine, call, name, [receiver, *engine.arguments(call)])


def _move(engine: Engine, call: Call, name: str, receiver: Cell) -> None:
    engine.add(call.result, TENSOR)
    call.result.marks |= Mark.SAME_SHAPE
    engine.facts.carried[call.result] = receiver
    if name == "cpu":
        call.result.marks |= Mark.PINNED
    else:
        record_transfer(engine, call, name)


def record_transfer(engine: Engine, call: Call, name: str) -> Transfer:
    position = 0 if "device" not in call.keywords else -1
    transfer = Transfer(call, name, call.argument(position, "device"), call.argument_node(position, "device"))
    engine.facts.transfers.append(transfer)
    return transfer


def _type(engine: Engine, call: Call, receiver: Cell) -> None:
    target = call.argument(0, "dtype")
    if target is None:
        engine.add(call.result, TEXT)
        return
    if isinstance(written := call.literal(0, "dtype"), str):
        target = engine.constant(engine.external(written))
    engine.add(call.result, TENSOR)
    call.result.marks |= Mark.SAME_SHAPE
    engine.facts.carried[call.result] = receiver
    engine.facts.transfers.append(Transfer(call, "type", target, call.argument_node(0, "dtype")))


def batch_method(engine: Engine, call: Call, name: str) -> None:
    """A batch may be a dict as well as a tensor."""
    if name not in ("items", "values", "get", "pop", "keys"):
        method(engine, call, name)
    elif call.first_time(BATCH):
        part = engine.holding(BATCH, frame=call.frame, marks=Mark.BORN | Mark.LOADED)
        if name in ("get", "pop"):
            engine.copy(part, call.result)
        else:
            item = {"items": engine.boxed("tuple", engine.constant(TEXT), part), "values": part}.get(name)
            engine.box("iterator", call.result, extra=item or engine.constant(TEXT))


def gradients(engine: Engine, call: Call) -> None:
    """`torch.autograd.grad`."""
    outputs, inputs = call.argument(0, "outputs"), call.argument(1, "inputs")
    tensor = engine.holding(TENSOR, frame=call.frame, marks=Mark.DERIVED)
    engine.box("tuple", call.result, extra=tensor)
    if outputs is None or inputs is None:
        return
    engine.each_part(outputs, lambda part: engine.facts.backwards.append((part, call)))
    engine.each_part(inputs, lambda part: engine.link(part, tensor))
    engine.each_part(inputs, engine.facts.gradient_reads.append)
    if seeds := call.argument(2, "grad_outputs"):
        engine.meet(call.node, call.frame, [outputs, seeds], Bond.ELEMENTWISE, None)
