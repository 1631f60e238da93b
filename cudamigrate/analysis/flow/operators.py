"""Arithmetic, indexing and unpacking."""

from __future__ import annotations

import ast
from collections.abc import Container

from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.facts import Bond, Mixture
from cudamigrate.analysis.flow.frames import Call, Frame
from cudamigrate.analysis.flow.graph import (
    ARRAY,
    BATCH,
    FOREIGN,
    INPUT,
    NONE,
    NUMBER,
    TENSOR,
    TEXT,
    UNKNOWN,
    Cell,
    Kind,
    Mark,
    Value,
)
from cudamigrate.analysis.flow.values import Box, Instance, Key

_PLAIN: dict[Value, int] = {NUMBER: 0, ARRAY: 1, FOREIGN: 2, INPUT: 3, UNKNOWN: 4, TEXT: 5}
"""Of two operands that are no tensors, the result is like the one that ranks higher."""
_SPECIAL_METHODS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.MatMult: "matmul",
    ast.Pow: "pow",
}
_KEEPS_INTEGERS = (ast.Add, ast.Sub, ast.Mult, ast.Pow, ast.Mod, ast.FloorDiv, ast.MatMult, ast.USub)


def constant_key(node: ast.expr) -> Key | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | str):
        return node.value
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
        return -node.operand.value if isinstance(node.operand.value, int) else None
    return None


def binary(engine: Engine, operator: ast.AST, left: Cell, right: Cell, result: Cell, frame: Frame) -> None:
    node = result.node
    assert node is not None
    joined: list[Box] = []

    def arrives(value: Value, side: Cell, other: Cell) -> None:
        if value is TENSOR or value is BATCH:
            if not result.marks & Mark.DERIVED:
                _tensor_arithmetic(engine, node, operator, left, right, result, frame)
            engine.add(result, TENSOR)
            if ARRAY in other.values:
                engine.facts.mixtures.append(Mixture(side, other, frame))
        elif value in _PLAIN:
            if value is ARRAY and other.may_be_tensor:
                engine.facts.mixtures.append(Mixture(other, side, frame))
            if value is not NUMBER and value is not TEXT and other.values.keys().isdisjoint(_PLAIN):
                engine.later(lambda: None if other.may_be_tensor else engine.add(result, value))
            for partner in [partner for partner in other.values if partner in _PLAIN]:
                engine.add(result, value if _PLAIN[value] > _PLAIN[partner] else partner)
        elif type(value) is Box and isinstance(operator, ast.Add | ast.Mult) and ARRAY not in other.values:
            if isinstance(node, ast.AugAssign) and side is left and value.kind == "list":
                engine.copy(engine.iterate(right, node, frame), value.extra)
                engine.add(result, value)
            elif not isinstance(node, ast.AugAssign) or value.kind != "list":
                if not joined:
                    joined.append(engine.box(value.kind, result))
                engine.copy(value.items, joined[0].extra)
        elif isinstance(value, Instance):
            if isinstance(node, ast.AugAssign) and side is left and value.members is not None:
                engine.invoke_method(value, "extend", Call(node, frame, result, [right]))
            elif not _overloaded(engine, value, operator, side is right, Call(node, frame, result, [other])):
                engine.add(result, UNKNOWN)

    engine.watch(left, lambda value: arrives(value, left, right))
    if not right.marks & Mark.CONSTANT:
        engine.watch(right, lambda value: arrives(value, right, left))


def _overloaded(engine: Engine, instance: Instance, operator: ast.AST, reflected: bool, call: Call) -> bool:
    """Run the class's own method for an operator. False if it has none."""
    word = _SPECIAL_METHODS.get(type(operator))
    if instance.cls is None or word is None:
        return False
    name = f"__{'r' * reflected}{word}__"
    if instance.cls.find(name):
        engine.invoke_method(instance, name, call)
    return bool(instance.cls.find(name) or instance.cls.find(f"__{word}__"))


def _tensor_arithmetic(
    engine: Engine, node: ast.AST, operator: ast.AST, left: Cell, right: Cell, result: Cell, frame: Frame
) -> None:
    product = isinstance(operator, ast.MatMult)
    result.marks |= Mark.DERIVED if product else Mark.DERIVED | Mark.SAME_SHAPE
    has_fraction = any(isinstance(getattr(part, "value", None), float) for part in ast.iter_child_nodes(node))
    if has_fraction or not isinstance(operator, _KEEPS_INTEGERS):
        result.marks |= Mark.OTHER_DTYPE
    if isinstance(operator, ast.cmpop):
        result.marks |= Mark.DETACHED
    if isinstance(node, ast.AugAssign):
        left.marks |= Mark.MUTATED
    if (left.marks | right.marks) & Mark.CONSTANT:
        engine.link(left, result)
        engine.link(right, result)
        return
    meeting = engine.meet(node, frame, [left, right], Bond.STRICT if product else Bond.ELEMENTWISE, result)
    meeting.product, meeting.in_place = product, isinstance(node, ast.AugAssign)


def _parts(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def subscript(engine: Engine, owner: Cell, indices: list[Cell], node: ast.Subscript, into: Cell, frame: Frame) -> None:
    parts, key = _parts(node), constant_key(node.slice)
    sliced = any(isinstance(part, ast.Slice) for part in parts)

    def arrives(value: Value) -> None:
        if value is TENSOR or (value is BATCH and len(parts) > 1):
            engine.add(into, TENSOR)
            engine.link(owner, into)
            into.marks |= Mark.DERIVED | Mark.VIEW
            if any(not (isinstance(part, ast.Slice) and part.lower is part.upper is None) for part in parts[1:]):
                into.marks |= Mark.STRIDED
            if indices:
                engine.meet(node, frame, [owner, *indices], Bond.INDEX, None)
        elif value is ARRAY or value is FOREIGN:
            engine.add(into, ARRAY if value is ARRAY and sliced else FOREIGN)
            for index in indices:
                engine.border(index, frame, "NumPy", takes_scalars=True)
        elif type(value) is Box and len(parts) > 1 and value.kind in ("list", "tuple"):
            pass  # That would raise, so the name holds something else by now.
        elif type(value) is Box and sliced:
            _slice(engine, value, node.slice, into)
        elif isinstance(value, Instance) and value.members is not None and sliced:
            engine.add(into, value)
        else:
            if value is BATCH:
                engine.facts.batch_parts.setdefault(owner, []).append(into)
            item_of(engine, value, key, into, node, frame, indices[0] if indices else None)

    engine.watch(owner, arrives)


def _slice(engine: Engine, box: Box, bounds: ast.expr, into: Cell) -> None:
    if box.kind == "tuple" and box.size is not None and isinstance(bounds, ast.Slice):
        given = [bounds.lower, bounds.upper, bounds.step]
        limits = [None if bound is None else constant_key(bound) for bound in given]
        if all(bound is None or isinstance(limit, int) for bound, limit in zip(given, limits, strict=True)):
            start, stop, step = (limit if isinstance(limit, int) else None for limit in limits)
            positions = range(box.size)[start:stop:step] if step != 0 else range(0)
            if len(positions) < box.size:
                engine.box("tuple", into, *(box.slot(position) for position in positions), extra=box.extra)
                return
    made = next((v for v in into.values if isinstance(v, Box) and v.size is None), None)
    engine.copy(box.items, (made or engine.box(box.kind, into)).extra)


def item_of(
    engine: Engine, value: Value, key: Key | None, into: Cell, node: ast.AST, frame: Frame, index: Cell | None = None
) -> None:
    """What indexing gives, for anything but a tensor."""
    if type(value) is Box:
        if value.kind == "dataset":
            engine.copy(value.extra, into)
        else:
            value.read(key, into)
    elif value is BATCH:
        # A part of a batch is moved on its own, since the whole may be a list or a dict.
        engine.add(into, BATCH)
        into.marks |= Mark.BORN | Mark.LOADED
    elif isinstance(value, Instance):
        if value.cls is not None and value.cls.find("__getitem__"):
            engine.invoke_method(value, "__getitem__", Call(node, frame, into, [index or engine.constant(NUMBER)]))
        elif value.is_module:
            engine.invoke_method(value, "__getitem__", Call(node, frame, into, []))
        else:
            engine.add(into, UNKNOWN)
    elif value is ARRAY:
        engine.add(into, FOREIGN)
    elif value in _PLAIN:
        engine.add(into, value)
    elif value is not NONE and not value.tensor_like:
        engine.add(into, UNKNOWN)


def store(engine: Engine, owner: Cell, indices: list[Cell], value: Cell, node: ast.Subscript, frame: Frame) -> None:
    key = constant_key(node.slice)
    owner.marks |= Mark.MUTATED

    def arrives(target: Value) -> None:
        if target is TENSOR:
            engine.facts.element_writes.append((owner, value, node))
            engine.facts.written.append((value, owner))
            # Assignment by slice is a copy from anywhere, but a buffer for device results belongs on the device.
            engine.meet(node, frame, [owner, value], Bond.INDEX, None).in_place = True
            for index in indices:
                engine.watch(index, advanced)
        elif target is ARRAY or target is FOREIGN:
            for operand in (value, *indices):
                whole_rows = operand is value and any(isinstance(part, ast.Slice) for part in _parts(node))
                engine.border(operand, frame, "NumPy", takes_scalars=not whole_rows)
        elif type(target) is Box:
            engine.copy(value, target.extra if key is None or str(key).startswith("-") else target.slot(key))
            if target.keys is not None:
                engine.copy(indices[0] if indices else engine.constant(TEXT), target.keys)
            if moves_itself(node, frame):
                for cell in (target.extra, *target.slots.values()) if key is None else (target.slot(key),):
                    cell.marks |= Mark.ON_DEVICE
        elif isinstance(target, Instance):
            arguments = [indices[0] if indices else engine.unknown, value]
            engine.invoke_method(target, "__setitem__", Call(node, frame, engine.cell(), arguments))

    def advanced(index: Value) -> None:
        if (index is TENSOR or index is ARRAY or isinstance(index, Box)) and not value.marks & Mark.CONSTANT:
            engine.meet(node, frame, [owner, value], Bond.ELEMENTWISE, None).in_place = True

    engine.watch(owner, arrives)


def moves_itself(target: ast.AST, frame: Frame) -> bool:
    """Whether this is the target of `a[k] = a[k].to(device)` or `self.a = self.a.cuda()`."""
    line = frame.file.lines[getattr(target, "lineno", 1) - 1]
    if ".to(" not in line and ".cuda(" not in line:
        return False
    code = frame.file.code(target)
    return f"{code}.cuda(" in line or (f"{code}.to(" in line and "dev" in line.lower())


def unpack(engine: Engine, value: Cell, target: ast.Tuple | ast.List, frame: Frame) -> list[Cell]:
    count = len(target.elts)
    parts = [engine.cell(None, frame) for _ in range(count)]
    star = next((i for i, element in enumerate(target.elts) if isinstance(element, ast.Starred)), None)
    results = [engine.boxed("list", extra=part) if i == star else part for i, part in enumerate(parts)]

    def arrives(held: Value) -> None:
        if type(held) is Box and held.kind not in ("dict", "dataset"):
            if star is None and held.kind == "tuple" and held.size not in (None, count):
                return
            for i, part in enumerate(parts):
                held.read(i if star is None or i < star else i - count if i > star else None, part)
        elif held is TENSOR:
            for part in parts:
                engine.add(part, TENSOR)
                engine.link(value, part)
                part.marks |= Mark.DERIVED
        elif type(held) is Kind:
            for part in parts:
                item_of(engine, held, None, part, target, frame)
        else:
            item = engine.iterate(engine.holding(held), target, frame)
            for part in parts:
                engine.copy(item, part)

    engine.watch(value, arrives)
    return results


def merge_into(engine: Engine, source: Cell, box: Box, replaced: Container[Key | None] = ()) -> None:
    """`{**source}`, `dict(source)` and `box.update(source)`."""

    def arrives(value: Value) -> None:
        if not isinstance(value, Box):
            engine.add(box.extra, value if value in (BATCH, INPUT) else UNKNOWN)
            box.extra.marks |= Mark.BORN | Mark.LOADED if value is BATCH else 0
        elif value.keys is None:
            engine.watch(value.items, lambda pair: pair.read(1, box.extra) if isinstance(pair, Box) else None)
        elif value is not box and box.keys is not None:
            engine.copy(value.keys, box.keys)
            engine.copy(value.extra, box.extra)
            for key, slot in list(value.slots.items()):
                if key not in replaced:
                    engine.copy(slot, box.slot(key))

    engine.watch(source, arrives)
