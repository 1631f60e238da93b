"""Calls of PyTorch's tensor functions and methods."""

from __future__ import annotations

import ast

from cudamigrate.analysis.libraries.torch import layers, operations
from cudamigrate.analysis.python.model import INPUT, NONE, NUMBER, TEXT, UNKNOWN, Call, Cell, Stage
from cudamigrate.analysis.python.values import Box
from cudamigrate.analysis.syntax import dotted, last_name
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Birth, Bond, HostOperation, Transfer
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import ARRAY, BATCH, DEVICE, FOREIGN, PACKED, PARAMETER, TENSOR, DeviceName

_UNSEEN = (UNKNOWN, FOREIGN)
"""What may be a tensor that other code made or kept."""


def _dtype_marks(call: Call, function: str) -> int:
    dtype = call.argument_node(-1, "dtype")
    if dtype is not None:
        return (
            Mark.INTEGER if (dotted(dtype) or "").rpartition(".")[2] in operations.INTEGER_DTYPES else Mark.OTHER_DTYPE
        )
    if function in operations.INTEGER_FACTORIES:
        return Mark.INTEGER
    if function in ("arange", "tensor") and call.written and call.args:
        assert isinstance(call.node, ast.Call)
        leaves = (node for argument in call.node.args for node in ast.walk(argument))
        if all(type(getattr(n, "value", 0)) is int and not isinstance(n, ast.Name | ast.Call) for n in leaves):
            return Mark.INTEGER
    return Mark.OTHER_DTYPE


def born(engine: Engine, call: Call, function: str, *, takes_device: bool, random: bool = False) -> None:
    result = call.result
    result.add(TENSOR)
    result.marks |= _dtype_marks(call, function) | (Mark.RANDOM if random else 0)
    if "requires_grad" in call.keywords and call.literal(-1, "requires_grad") is not False:
        result.marks |= Mark.LEAF
    if call.stage is Stage.HOST:
        result.marks |= Mark.PINNED
    elif "device" in call.keywords:
        engine.moves.transfers.append(
            Transfer(call, "device=", call.keywords["device"], call.argument_node(-1, "device"))
        )
    elif call.double_stars:
        engine.when_settled(lambda: _born_with_options(engine, call))
    else:
        result.marks |= Mark.BORN
        if call.written:
            # What a variable or a dict holds may be one of several factories, or a function without a `device`.
            is_named = last_name(getattr(call.node, "func", None)) == function
            is_named |= call.callee is not None and call.callee.is_constant
            engine.tensors.births[result] = Birth(call, function, takes_device and is_named, random)


def _born_with_options(engine: Engine, call: Call) -> None:
    """`zeros(n, **options)` is made where the options say, if they always have a device."""
    options = [value for cell in call.double_stars for value in cell.values]
    devices = [box.slots["device"] for box in options if isinstance(box, Box) and "device" in box.slots]
    if not options or len(devices) < len(options):
        call.result.marks |= Mark.OPAQUE
    elif all(cell.holds_only(DEVICE) for cell in devices):
        call.result.marks |= Mark.DERIVED | Mark.DETACHED
        for cell in devices:
            cell.link_to(call.result)
    elif len(devices) == 1 and any(isinstance(value, DeviceName) for value in devices[0].values):
        engine.moves.transfers.append(Transfer(call, "device=", devices[0], None))
    else:
        call.result.marks |= Mark.OPAQUE


def factory(engine: Engine, call: Call, function: str) -> None:
    random = function in operations.RANDOM_FACTORIES
    first = call.argument_node(0, "data", "size")
    no_sizes = isinstance(first, ast.Tuple | ast.List) and not first.elts and function not in operations.CONVERTERS
    if no_sizes or function == "scalar_tensor":
        call.result.marks |= Mark.SCALAR
    if function in operations.CONVERTERS and call.args:
        engine.pending.conversions.append((call.args[0], call.result))
    takes_device = function not in operations.HOST_FACTORIES and "out" not in call.keywords
    born(engine, call, function, takes_device=takes_device and not call.stars[1:], random=random)


def cuda_constructor(engine: Engine, call: Call, type_name: str) -> None:
    call.result.add(TENSOR)
    engine.moves.transfers.append(Transfer(call, "cuda type", None, None))


def legacy_constructor(engine: Engine, call: Call, type_name: str) -> None:
    born(engine, call, type_name, takes_device=False)
    if len(call.args) == 1:
        if type_name == "Tensor":
            engine.pending.conversions.append((call.args[0], call.result))
        else:
            engine.tensors.legacy_wraps.append(call)


def _primary(engine: Engine, call: Call, operand: Cell) -> None:
    operand.watch(lambda v: engine.take_for_tensor(operand, v, call.result) if v in (*_UNSEEN, INPUT) else None)


def _joined(engine: Engine, call: Call, part: Cell) -> None:
    """What is joined into a tensor is made of tensors, whatever made them."""
    part.watch(lambda value: engine.take_for_tensor(part, value, call.result) if value in _UNSEEN else None)


def wrap(engine: Engine, call: Call, name: str) -> None:
    """`Variable(...)` and `nn.Parameter(...)`."""
    result, data, parameter = call.result, call.argument(0, "data"), name != "Variable"
    result.add(TENSOR)
    result.marks |= Mark.DERIVED | Mark.SAME_SHAPE | Mark.VIEW
    wants_gradient = call.literal(1, "requires_grad")
    if parameter:
        result.add(PARAMETER)
    if wants_gradient or (parameter and wants_gradient is None):
        result.marks |= Mark.LEAF
    if data is not None:
        data.link_to(result)
        _primary(engine, call, data)


def function(engine: Engine, call: Call, name: str) -> None:
    if name == "normal" and ("size" in call.keywords or len(call.args) > 2):
        born(engine, call, name, takes_device=True, random=True)
    else:
        compute(
            engine, call, name, [cell for cell in engine.arguments(call) if cell is not call.keywords.get("device")]
        )


def reshape(engine: Engine, call: Call, name: str) -> None:
    """The result lives with the first argument."""
    compute(engine, call, "reshape", call.args[:1] or engine.arguments(call)[:1])


def concatenate(engine: Engine, call: Call, name: str) -> None:
    compute(engine, call, "cat", call.args)


def compute(engine: Engine, call: Call, name: str, operands: list[Cell]) -> None:
    """A function or method that computes on tensors. `operands[0]` is the receiver of a method."""
    result = call.result
    in_place = name.endswith("_") and not name.endswith("__")
    base = name.removesuffix("_") if in_place else name
    operands = [operand for operand in operands if not operand.is_constant or UNKNOWN in operand.values]
    if base in operations.HOST_ARGUMENTS and call.receiver is None:
        position, keyword = operations.HOST_ARGUMENTS[base]
        if argument := call.argument(position, keyword):
            engine.border(argument, call.frame, f"`{name}`", cpu_only=True)
    if name in operations.NUMBER_RESULTS:
        result.add(NUMBER)
        if name in operations.COMPARES:
            engine.meet(call.node, call.frame, operands, Bond.ELEMENTWISE if name == "allclose" else Bond.STRICT, None)
        return
    if name in operations.NO_RESULT or name.startswith(operations.NOT_COMPUTING):
        result.add(UNKNOWN)
        return
    if not operands:
        if base in operations.DRAWS:
            born(engine, call, name, takes_device=True, random=True)
        else:
            result.add(UNKNOWN)
        return
    first, tensor = operands[0], _result_tensor(engine, call, base)
    tensor.add(TENSOR)
    if (lacking := _lacking_on_cuda(call, name)) or "generator" in call.keywords:
        engine.pending.host_operations.append(HostOperation(call, name, operands, tensor, lacking))
    _primary(engine, call, first)
    if base in operations.JOINS:
        first.watch(lambda value: _join_batch(engine, first, tensor) if value is BATCH else None)
        engine.each_part(first, lambda part: _joined(engine, call, part))
    if base in operations.PACKS:
        tensor.add(PACKED)
    tensor.marks |= Mark.DERIVED | _marks(call, base, in_place)
    if in_place or call.literal(-1, "inplace") is True:
        first.marks |= Mark.MUTATED if base != "requires_grad" else 0
    if name in operations.FILLS:
        engine.tensors.fills.append((first, call))
    elif base in operations.DRAWS:
        engine.tensors.draws.append((first, call))
    if base == "requires_grad" and call.literal(0, "requires_grad") is not False:
        for cell in (result, *(source for source in first.sources if not first.marks & Mark.DERIVED)):
            cell.marks |= Mark.LEAF
    if "device" in call.keywords:
        engine.moves.transfers.append(
            Transfer(call, "device=", call.keywords["device"], call.argument_node(-1, "device"))
        )
    elif base in operations.FIRST_ONLY or (len(operands) == 1 and call.receiver is not None):
        first.link_to(tensor)
        if base == "copy" and len(operands) > 1:
            engine.tensors.written.append((operands[1], first))
    else:
        bond = Bond.ELEMENTWISE if base in operations.ELEMENTWISE else Bond.STRICT
        meeting = engine.meet(call.node, call.frame, operands, bond, tensor)
        meeting.in_place, meeting.product = in_place, base in operations.PRODUCTS
        if base.endswith(("_loss", "entropy", "entropy_with_logits")):
            engine.pending.tensor_inputs.extend(call.args[:2])
        elif base in operations.JOINS or base in operations.TENSORS_ONLY:
            engine.when_settled(lambda: _take_partners_for_tensors(engine, call, operands, base in operations.JOINS))
        if in_place:
            engine.tensors.written.extend([(operand, first) for operand in operands[1:]])


def _take_partners_for_tensors(engine: Engine, call: Call, operands: list[Cell], is_join: bool) -> None:
    """What is joined or multiplied with a tensor, by a function that takes nothing else, is one too."""
    partners = operands[:2]
    if is_join:
        is_written_out = isinstance(operands[0].node, ast.Tuple | ast.List)  # A named list can change.
        boxes = [value for value in operands[0].values if isinstance(value, Box) and is_written_out]
        partners = [item for box in boxes for item in box.slots.values()]
    runs = call.receiver or call.callee
    if runs is not None and len(runs.values) == 1 and any(part.holds_only(TENSOR) for part in partners):
        engine.pending.tensor_inputs.extend(partners)


def _join_batch(engine: Engine, batch: Cell, joined: Cell) -> None:
    """The batch is a list of tensors, which has no `to`; the one tensor that is made of them has."""
    engine.other_uses.append(batch)
    engine.data.batch_parts.setdefault(batch, []).append(joined)
    joined.marks |= Mark.BORN | Mark.LOADED


def _lacking_on_cuda(call: Call, name: str) -> str | None:
    if name in operations.CPU_ONLY_OPTIONS:
        position, keyword, is_lacking = operations.CPU_ONLY_OPTIONS[name]
        given = (box.slots.get(keyword) for cell in call.double_stars for box in cell.values if isinstance(box, Box))
        option = call.argument(position, keyword) or next((slot for slot in given if slot and slot.values), None)
        if option is not None and not option.holds_only(NONE) and is_lacking(call.literal(position, keyword)):
            return f"`{name}` with this `{keyword}`"
    return f"`{name}`" if name in operations.CPU_ONLY else None


def _marks(call: Call, base: str, in_place: bool) -> int:
    marks = Mark.VIEW if base in operations.VIEWS or in_place else 0
    if base in operations.SAME_SHAPE or base == "requires_grad":
        marks |= Mark.SAME_SHAPE
    if base in operations.REDUCTIONS and len(call.args) == (call.receiver is None) and not call.keywords:
        marks |= Mark.SCALAR
    if base in operations.FRESH:
        marks |= Mark.DETACHED
    if base in operations.STRIDED or (base in ("chunk", "split", "unbind") and len(call.args) + len(call.keywords) > 1):
        marks |= Mark.STRIDED
    if base in operations.INTEGER_RESULTS:
        return marks | Mark.INTEGER
    return marks if base in operations.KEEPS_DTYPE and "dtype" not in call.keywords else marks | Mark.OTHER_DTYPE


def _result_tensor(engine: Engine, call: Call, base: str) -> Cell:
    """The cell for the tensors that a call gives: its result, or the items of the tuple that is its result."""
    several = base in operations.SEVERAL or any(flag in call.keywords for flag in operations.SEVERAL_WITH_FLAG)
    several |= base == "where" and len(call.args) == 1 and call.receiver is None
    if base in operations.SEVERAL_WITH_DIM:
        position = 1 if call.receiver is None else 0
        second, node = call.argument(position), call.argument_node(position)
        named_dim = (dotted(node) or "").rpartition(".")[2] in ("dim", "axis")
        several = "dim" in call.keywords or "axis" in call.keywords or named_dim
        several |= second is not None and bool(second.is_constant) and NUMBER in second.values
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
    call.result.add(TENSOR)
    target.link_to(call.result)
    call.result.marks |= Mark.DERIVED | Mark.VIEW
    target.marks |= Mark.MUTATED
    if name.removesuffix("_") in operations.INITIALISERS:
        engine.tensors.fills.append((target, call))


def method(engine: Engine, call: Call, name: str) -> None:
    receiver, result = call.receiver, call.result
    if receiver is None or not call.first_time(TENSOR):
        return
    if name in ("to", "cuda", "cpu", "type_as"):
        _move(engine, call, name, receiver)
    elif name == "type":
        _type(engine, call, receiver)
    elif name == "numpy":
        result.add(ARRAY)
        engine.tensors.exports.append(call)
        if "force" not in call.keywords:
            engine.border(receiver, call.frame, "NumPy", certain=True)
    elif name == "backward":
        engine.training.backwards.append((receiver, call))
        if gradient := call.argument(0, "gradient"):
            engine.meet(call.node, call.frame, [receiver, gradient], Bond.ELEMENTWISE, None)
    elif name in layers.ONLY_ON_MODULES:
        result.add(UNKNOWN)
    elif name == "register_hook" and call.args:
        _gradient_hook(engine, call, receiver)
    elif name == "size":
        result.add(NUMBER)
    elif name == "tolist":
        engine.box("list", result, extra=engine.constant(NUMBER))
    elif name == "tensor_split" and call.args:
        engine.border(call.args[0], call.frame, "`tensor_split`", cpu_only=True)
        compute(engine, call, name, [receiver])
    else:
        compute(engine, call, name, [receiver, *engine.arguments(call)])


def _move(engine: Engine, call: Call, name: str, receiver: Cell) -> None:
    call.result.add(TENSOR)
    call.result.marks |= Mark.SAME_SHAPE
    engine.tensors.carried[call.result] = receiver
    if name == "cpu":
        call.result.marks |= Mark.PINNED
    else:
        record_transfer(engine, call, name)


def record_transfer(engine: Engine, call: Call, name: str) -> Transfer:
    position = 0 if "device" not in call.keywords else -1
    transfer = Transfer(call, name, call.argument(position, "device"), call.argument_node(position, "device"))
    engine.moves.transfers.append(transfer)
    return transfer


def _type(engine: Engine, call: Call, receiver: Cell) -> None:
    target = call.argument(0, "dtype")
    if target is None:
        call.result.add(TEXT)
        return
    if isinstance(written := call.literal(0, "dtype"), str):
        target = engine.constant(engine.outside.value_of(written))
    call.result.add(TENSOR)
    call.result.marks |= Mark.SAME_SHAPE
    engine.tensors.carried[call.result] = receiver
    engine.moves.transfers.append(Transfer(call, "type", target, call.argument_node(0, "dtype")))


def _gradient_hook(engine: Engine, call: Call, tensor: Cell) -> None:
    returned = engine.cell(None, call.frame)
    engine.call(call.args[0], call.inner([engine.beside(call.frame, tensor)], returned))
    engine.meet(call.node, call.frame, [tensor, returned], Bond.STRICT, None)
