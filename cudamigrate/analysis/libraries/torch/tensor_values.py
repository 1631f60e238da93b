"""What the language's operations do to tensors, to batches, and to unknown values that are used as tensors."""

from __future__ import annotations

import ast
from collections.abc import Collection

from cudamigrate.analysis.libraries.torch import operations, tensor_calls
from cudamigrate.analysis.python.behaviour import Arithmetic, Behaviour, Inert, Item
from cudamigrate.analysis.python.model import INPUT, NUMBER, TEXT, UNKNOWN, Call, Cell, Frame, Kind, Store, Value
from cudamigrate.analysis.python.plain import UnknownBehaviour
from cudamigrate.analysis.python.values import Box
from cudamigrate.analysis.syntax import words_in
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Bond, Mixture
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import ARRAY, BATCH, DEVICE, TENSOR, Checkpoint

_TYPE_NAMES = ("Tensor", "Variable")
_ONLY_ON_CONTAINERS = ("items", "keys", "get", "pop", "append", "update")
_KEEPS_INTEGERS = (ast.Add, ast.Sub, ast.Mult, ast.Pow, ast.Mod, ast.FloorDiv, ast.MatMult, ast.USub)


class TensorBehaviour(Behaviour[Engine, Kind]):
    def call_method(self, value: Kind, name: str, call: Call) -> None:
        _note_method(self.py, name, call)
        tensor_calls.method(self.py, call, name)

    def read(self, value: Kind, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        if name in operations.TENSOR_ATTRIBUTES:
            into.add(TENSOR)
            owner.link_to(into)
            into.marks |= Mark.DERIVED | Mark.SAME_SHAPE | (Mark.VIEW if name != "grad" else 0)
            into.marks |= Mark.DETACHED if name in ("data", "grad") else Mark.STRIDED
            if name == "grad":
                self.py.training.gradient_reads.append(owner)
        elif name == "device":
            into.add(DEVICE)
            owner.link_to(into)
            into.marks |= Mark.DETACHED
        elif name == "dtype":
            into.add(self.py.outside.value_of("torch.dtype"))
        elif name == "shape" or name in operations.NUMBER_ATTRIBUTES:
            into.add(NUMBER)
        else:
            into.add(UNKNOWN)
            self.py.code.hidden_steps.append((owner, into))
            self.py.other_uses.append(owner)

    def write(self, value: Kind, owner: Cell, name: str, store: Store) -> None:
        if name == "requires_grad":
            statement = store.frame.file.statement(store.node)
            if getattr(getattr(statement, "value", None), "value", None) is not False:
                _mark_sources(owner, Mark.LEAF)
        elif name in ("data", "grad"):
            owner.marks |= Mark.MUTATED
            if moves_itself(store.node, store.frame):
                _mark_sources(owner, Mark.ON_DEVICE)
            else:
                self.py.meet(store.node, store.frame, [owner, store.value], Bond.STRICT, None).in_place = True

    def item(self, value: Kind, item: Item) -> None:
        _part_of(item, Mark.VIEW)

    def subscript(self, value: Kind, item: Item) -> None:
        _note_key(self.py, item)
        is_dense = all(isinstance(part, ast.Slice) and part.lower is part.upper is None for part in item.subscripts[1:])
        _part_of(item, Mark.VIEW if is_dense else Mark.VIEW | Mark.STRIDED)
        if item.indices:
            self.py.meet(item.node, item.frame, [item.owner, *item.indices], Bond.INDEX, None)

    def unpack(self, value: Kind, items: list[Item]) -> None:
        for item in items:
            _part_of(item, 0)

    def store(self, value: Kind, item: Item) -> None:
        engine, operands = self.py, [item.owner, item.cell]
        assert isinstance(item.node, ast.Subscript)
        engine.tensors.element_writes.append((item.owner, item.cell, item.node))
        engine.tensors.written.append((item.cell, item.owner))
        # Assignment by slice is a copy from anywhere, but a buffer for device results belongs on the device.
        engine.meet(item.node, item.frame, operands, Bond.INDEX, None).in_place = True

        def advanced(index: Value) -> None:
            if (index is TENSOR or index is ARRAY or isinstance(index, Box)) and not item.cell.is_constant:
                engine.meet(item.node, item.frame, operands, Bond.ELEMENTWISE, None).in_place = True

        for index in item.indices:
            index.watch(advanced)

    def operate(self, value: Kind, side: Cell, other: Cell, arithmetic: Arithmetic) -> None:
        if not arithmetic.result.marks & Mark.DERIVED:
            _compute(self.py, arithmetic)
        arithmetic.result.add(TENSOR)
        if ARRAY in other.values:
            self.py.tensors.mixtures.append(Mixture(side, other, arithmetic.frame))

    def combine(self, value: Kind, operands: list[Cell], call: Call) -> None:
        call.result.add(TENSOR)
        if call.first_time(TENSOR):
            call.result.marks |= Mark.DERIVED | Mark.SAME_SHAPE
            self.py.meet(call.node, call.frame, operands, Bond.ELEMENTWISE, call.result)

    def type_names(self, value: Kind) -> Collection[str]:
        return _TYPE_NAMES

    def may_have_type(self, value: Kind, names: set[str]) -> bool:
        return any(name.endswith(("Tensor", "Parameter")) for name in names)


def _note_method(engine: Engine, name: str, call: Call) -> None:
    """What a method says about a receiver of which little is known."""
    if call.receiver is not None and name in ("parameters", "named_parameters"):
        engine.used_as_modules.append((call.receiver, True))
    elif call.receiver is not None and name == "eval" and not (call.args or call.keywords):
        engine.used_as_modules.append((call.receiver, False))
    elif call.receiver is not None and name in _ONLY_ON_CONTAINERS:
        engine.other_uses.append(call.receiver)


def _note_key(engine: Engine, item: Item) -> None:
    if isinstance(item.key, str):
        engine.other_uses.append(item.owner)


def _mark_sources(cell: Cell, marks: int) -> None:
    for source in cell.sources:
        source.marks |= marks


def _part_of(item: Item, marks: int) -> None:
    item.cell.add(TENSOR)
    item.owner.link_to(item.cell)
    item.cell.marks |= Mark.DERIVED | marks


def _compute(engine: Engine, arithmetic: Arithmetic) -> None:
    node, operator, frame = arithmetic.node, arithmetic.operator, arithmetic.frame
    left, right, result = arithmetic.left, arithmetic.right, arithmetic.result
    product = isinstance(operator, ast.MatMult)
    result.marks |= Mark.DERIVED if product else Mark.DERIVED | Mark.SAME_SHAPE
    has_fraction = any(isinstance(getattr(part, "value", None), float) for part in ast.iter_child_nodes(node))
    if has_fraction or not isinstance(operator, _KEEPS_INTEGERS):
        result.marks |= Mark.OTHER_DTYPE
    if isinstance(operator, ast.cmpop):
        result.marks |= Mark.DETACHED
    if arithmetic.in_place:
        left.marks |= Mark.MUTATED
    if left.is_constant or right.is_constant:
        left.link_to(result)
        right.link_to(result)
        return
    meeting = engine.meet(node, frame, [left, right], Bond.STRICT if product else Bond.ELEMENTWISE, result)
    meeting.product, meeting.in_place = product, arithmetic.in_place


class ParameterBehaviour(Inert[Engine, Kind]):
    """The TENSOR that it accompanies does the work. That goes for a packed sequence too."""

    def type_names(self, value: Kind) -> Collection[str]:
        return _TYPE_NAMES

    def may_have_type(self, value: Kind, names: set[str]) -> bool:
        return any(name.endswith(("Tensor", "Parameter")) for name in names)


class BatchBehaviour(Behaviour[Engine, Kind]):
    """A batch may be a list or a dict as well as a tensor."""

    def __init__(self, py: Engine) -> None:
        super().__init__(py)
        self._tensor = TensorBehaviour(py)

    def _take(self, whole: Cell, part: Cell) -> None:
        """A part of a batch is moved on its own, unless the whole has been."""
        self.py.data.batch_parts.setdefault(whole, []).append(part)
        part.add(BATCH)
        part.marks |= Mark.BORN | Mark.LOADED

    def call_method(self, value: Kind, name: str, call: Call) -> None:
        engine = self.py
        _note_method(engine, name, call)
        if name not in ("items", "values", "get", "pop", "keys"):
            tensor_calls.method(engine, call, name)
        elif call.first_time(BATCH) and call.receiver is not None:
            part = engine.cell(None, call.frame)
            self._take(call.receiver, part)
            if name in ("get", "pop"):
                part.copy_to(call.result)
            else:
                item = {"items": engine.boxed("tuple", engine.constant(TEXT), part), "values": part}.get(name)
                engine.box("iterator", call.result, extra=item or engine.constant(TEXT))
                part.add(UNKNOWN)  # The values of a dict need not be alike, so one's use says nothing of another.

    def read(self, value: Kind, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        if name in operations.ATTRIBUTES:
            self._tensor.read(value, owner, name, into, frame)
            return
        self._take(owner, into)
        if not any(isinstance(other, Checkpoint) for other in owner.values):
            self.py.other_uses.append(owner)

    def item(self, value: Kind, item: Item) -> None:
        _note_key(self.py, item)
        if isinstance(item.node, ast.Call) and any(isinstance(each, ast.Starred) for each in item.node.args):
            self.py.other_uses.append(item.owner)
        self._take(item.owner, item.cell)

    def subscript(self, value: Kind, item: Item) -> None:
        if len(item.subscripts) > 1:
            self._tensor.subscript(value, item)
            return
        self.item(value, item)
        if item.indices:  # Only a tensor takes a tensor as its index.
            self.py.meet(item.node, item.frame, [item.owner, *item.indices], Bond.INDEX, None)

    def unpack(self, value: Kind, items: list[Item]) -> None:
        for item in items:
            self.py.other_uses.append(item.owner)
            self._take(item.owner, item.cell)

    def merge(self, value: Kind, into: Cell) -> None:
        into.add(BATCH)
        into.marks |= Mark.BORN | Mark.LOADED

    def operate(self, value: Kind, side: Cell, other: Cell, arithmetic: Arithmetic) -> None:
        self._tensor.operate(value, side, other, arithmetic)

    def combine(self, value: Kind, operands: list[Cell], call: Call) -> None:
        self._tensor.combine(value, operands, call)


class PossibleTensorBehaviour(UnknownBehaviour[Engine]):
    """A method that only tensors have makes an unknown receiver one."""

    def call_method(self, value: Kind, name: str, call: Call) -> None:
        receiver = call.receiver
        assert receiver is not None
        _note_method(self.py, name, call)
        exports = name == "numpy" and (value is INPUT or getattr(receiver.node, "attr", "") in ("data", "grad"))
        is_sign = (
            name in operations.ONLY_ON_TENSORS or name == "backward" or (value is INPUT and name in ("size", "to"))
        )
        if is_sign or exports:
            self.py.take_for_tensor(receiver, value, self.py.cell() if name == "cpu" else call.result)
            tensor_calls.method(self.py, call, name)
            if exports and not receiver.is_constant and value is UNKNOWN:
                receiver.marks |= Mark.OPAQUE
                receiver.add(TENSOR)
        elif name == "to":
            tensor_calls.method(self.py, call, name)
            call.result.marks |= Mark.OPAQUE
        elif name in ("numpy", "item", "tolist", "size"):
            tensor_calls.method(self.py, call, name)  # Whatever has these, they give no tensor.
        else:
            super().call_method(value, name, call)

    def item(self, value: Kind, item: Item) -> None:
        _note_key(self.py, item)
        super().item(value, item)

    def unpack(self, value: Kind, items: list[Item]) -> None:
        self.py.other_uses += [item.owner for item in items[:1]]
        super().unpack(value, items)

    def read(self, value: Kind, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        if name == "shape":
            into.add(NUMBER)
        else:
            super().read(value, owner, name, into, frame)
        if value is INPUT and name == "device":
            into.add(DEVICE)
            into.marks |= Mark.FROM_CALLER


def moves_itself(target: ast.AST, frame: Frame) -> bool:
    """Whether this is the target of `a[k] = a[k].to(device)` or `self.a = self.a.cuda()`."""
    value = frame.file.assigned_values.get(target)
    choices = [value.body, value.orelse] if isinstance(value, ast.IfExp) else [value]
    return any(is_move_of(choice, target) for choice in choices)


def is_move_of(node: ast.AST | None, target: ast.AST) -> bool:
    """Further methods may follow the move."""
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        method, receiver = node.func.attr, node.func.value
        moves = method == "cuda" or (method == "to" and any("dev" in word.lower() for word in words_in(node)))
        if moves and ast.unparse(receiver) == ast.unparse(target):
            return True
        node = receiver
    return False
