"""Which cells can be edited. One piece of code has a cell for each context, and an edit must suit them all."""

from __future__ import annotations

import ast

from cudamigrate.analysis.flow.result import Flow
from cudamigrate.analysis.python.model import Cell, Frame, Role
from cudamigrate.analysis.python.reach import called_from, programs_with
from cudamigrate.analysis.python.values import Box, parts
from cudamigrate.analysis.syntax import COMPREHENSIONS, dotted
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import is_placed, sources
from cudamigrate.analysis.tensors.values import BATCH, BUNDLE, holds_only_tensors, is_tensor, takes_to

_ENDS_A_CHAIN = ("requires_grad_", "cpu", "numpy", "item", "to", "cuda", "type_as", "expand", "expand_as", "repeat")
MOST_CONTAINERS = 12


def on_meta(flow: Flow) -> dict[Frame, None]:
    """The frames that are called under the `meta` device."""
    entered = (frame for frame in flow.code.frames if any(call.marks & Mark.SHAPES_ONLY for call in frame.callers))
    return called_from(entered)


class Sites:
    def __init__(self, flow: Flow) -> None:
        self._splats, self._births = flow.code.splats, flow.tensors.births
        self.unmovable = flow.advice.unmovable
        self._on_meta = {frame.body for frame in on_meta(flow)}
        subclasses = (cls for cls in flow.code.classes if cls.inherits("torch.Tensor") and cls.find("to"))
        self._with_own_to = programs_with(cls.frame.file for cls in subclasses)
        """The programs with a kind of tensor whose `to` may raise. Only a new tensor is surely of another kind."""
        self._twins: dict[tuple[ast.AST, int], list[Cell]] = {}
        bodies: dict[ast.AST, int] = {}
        for frame in flow.code.frames:
            bodies[frame.body] = bodies.get(frame.body, 0) + 1
        shared = {frame for frame in flow.code.frames if bodies[frame.body] > 1}
        for cell in flow.cells:
            if cell.role and cell.node is not None and (cell.frame in shared or cell.role == Role.SPLAT):
                self._twins.setdefault((cell.node, cell.role), []).append(cell)

    def twins(self, cell: Cell) -> list[Cell]:
        """The cells of the same code, this one included."""
        return self._twins.get((cell.node, cell.role), [cell]) if cell.node is not None else [cell]

    def always_tensor(self, cell: Cell) -> bool:
        return all(is_tensor(twin) or not twin.values for twin in self.twins(cell))

    def always_takes_to(self, cell: Cell) -> bool:
        if cell.frame is not None and cell.frame.file in self._with_own_to and cell not in self._births:
            return False
        return all(takes_to(twin) or not twin.values for twin in self.twins(cell))

    def is_editable(self, cell: Cell) -> bool:
        """Whether it is an expression that is only read, so that a copy will do in its place."""
        is_read = cell.role == Role.EXPRESSION and not isinstance(getattr(cell.node, "ctx", None), ast.Store)
        return is_read and not cell.marks & Mark.MUTATED and not self.has_no_values(cell)

    def has_no_values(self, cell: Cell) -> bool:
        """Whether its code runs under the `meta` device, where a move would raise or make a real tensor."""
        is_inside = cell.frame is not None and cell.frame.body in self._on_meta
        return is_inside or bool(cell.marks & Mark.SHAPES_ONLY)

    def is_a_structure(self, cell: Cell) -> bool:
        """Whether it always gives plain lists, tuples and dicts, which can be built anew with their tensors moved."""
        twins = self.twins(cell)
        boxes = [value for part in parts(*twins) for value in part.values if isinstance(value, Box)]
        is_plain = all(box.kind in ("list", "tuple", "dict") and not box.fields for box in boxes)
        is_known = not any(BATCH in part.values and not is_tensor(part) for part in parts(*twins))
        is_whole = all(isinstance(value, Box) for twin in twins for value in twin.values)
        return self.is_editable(cell) and is_plain and is_known and is_whole and len(boxes) <= MOST_CONTAINERS

    def takes_a_move(self, cell: Cell) -> bool:
        node, frame = cell.node, cell.frame
        if node is None or frame is None or cell in self.unmovable or self.has_no_values(cell):
            return False
        if cell.marks & Mark.MUTATED and not self._is_fresh(cell):
            return False  # The write would go to a copy.
        if cell.role != Role.EXPRESSION and frame.file.pinned(node):
            return False
        if cell.role == Role.SPLAT:
            return dotted_or_indexed(node) and (is_spelled_out(self._splats[cell]) or self._is_a_mapping(cell))
        if cell.role == Role.EXPRESSION:
            return not isinstance(getattr(node, "ctx", None), ast.Store) and self.always_takes_to(cell)
        if cell.role not in (Role.TARGET, Role.REFILLED) or dotted(node) is None or not self.always_takes_to(cell):
            return False
        if any(isinstance(outer, (*COMPREHENSIONS, ast.withitem)) for outer in frame.file.local_ancestors(node)):
            return False
        return isinstance(frame.file.statement(node), ast.Assign | ast.AnnAssign | ast.For | ast.Expr)

    def _is_a_mapping(self, splat: Cell) -> bool:
        """What follows `**` is one, whatever is in it."""
        is_keywords = splat.frame and splat.node and isinstance(splat.frame.file.parent(splat.node), ast.keyword)
        return bool(is_keywords) and all(self._splats[twin].holds_only(BATCH) for twin in self.twins(splat))

    def _is_fresh(self, cell: Cell) -> bool:
        birth = self._births.get(cell)
        return birth is not None and birth.takes_device and birth.function not in ("as_tensor", "asarray")

    def chain(self, cell: Cell) -> list[Cell]:
        """The cell, then the methods and indexing applied to its tensor alone, as in `from_numpy(a).float()[0]`."""
        chain = [cell]
        while cell.frame is not None and cell.node is not None and not cell.marks & Mark.LEAF:
            follower = next((user for user in cell.users if _applies_to(user.node, cell.node)), None)
            if (
                follower is None
                or BUNDLE in cell.values
                or sources(follower) != [cell]
                or not self.takes_a_move(follower)
            ):
                break
            if follower.marks & Mark.LEAF or getattr(getattr(follower.node, "func", None), "attr", "") in _ENDS_A_CHAIN:
                break
            chain.append(cell := follower)
        return chain


def _applies_to(outer: ast.AST | None, inner: ast.AST) -> bool:
    if isinstance(outer, ast.Call):
        return isinstance(outer.func, ast.Attribute) and outer.func.value is inner
    return isinstance(outer, ast.Subscript | ast.Attribute) and outer.value is inner


def dotted_or_indexed(node: ast.AST) -> bool:
    """Whether an expression can be written twice without doing anything twice."""
    return not any(isinstance(inner, ast.Call | ast.NamedExpr | ast.Await | ast.Yield) for inner in ast.walk(node))


def is_spelled_out(cell: Cell, depth: int = 0) -> bool:
    """Whether its structure is known well enough to write an expression that moves every tensor in it."""
    boxes = [value for value in cell.values if isinstance(value, Box)]
    if not boxes:
        return is_tensor(cell) or not is_placed(cell)
    if len(cell.values) > 1 or depth > 2:
        return False
    box = boxes[0]
    if holds_only_tensors(box):
        return True
    inner = [slot for slot in box.slots.values() if slot.values]
    return not box.extra.values and all(is_spelled_out(slot, depth + 1) for slot in inner)
