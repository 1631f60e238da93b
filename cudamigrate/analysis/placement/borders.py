"""Bring tensors back to the host wherever they reach code that takes no others."""

from __future__ import annotations

import ast
from dataclasses import replace

from cudamigrate.analysis.flow.result import Flow
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.placement.decisions import RUN_TO_DECIDE, Doubt, HostCopy, Shape, Undecided
from cudamigrate.analysis.placement.pieces import collected_pieces
from cudamigrate.analysis.placement.place import Placement
from cudamigrate.analysis.placement.porting import Porting
from cudamigrate.analysis.placement.sites import dotted_or_indexed
from cudamigrate.analysis.placement.unknowns import computed_unseen
from cudamigrate.analysis.python.model import UNKNOWN, Cell, File, Instance, Role
from cudamigrate.analysis.python.values import Box, parts
from cudamigrate.analysis.syntax import dotted, walk_code
from cudamigrate.analysis.tensors.events import Border
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import is_placed, sources, users
from cudamigrate.analysis.tensors.values import holds_only_tensors, may_be_tensor


def find_host_copies(flow: Flow, placement: Placement, porting: Porting) -> list[HostCopy | Undecided]:
    borders = [*flow.borders, *placement.borders]
    crossings = _Crossings(flow, placement, porting.files, borders)
    for border in borders:
        crossings.cross(border)
    return crossings.found


class _Crossings:
    def __init__(self, flow: Flow, placement: Placement, porting: frozenset[File], borders: list[Border]) -> None:
        self._placement, self._sites, self._device = placement, placement.sites, placement.sides.device
        self.found: list[HostCopy | Undecided] = []
        self._flow, self._porting = flow, porting
        runs = (use.call for use in flow.modules.uses if use.method == "__call__" and not use.module.on_host)
        self._model_inputs = {argument for call in runs if call.written for argument in call.args}
        self._computed_unseen = computed_unseen(flow, self._device)
        self._done: set[ast.AST] = set()
        needed = [
            operand for meeting in placement.sides.active if len(meeting.operands) > 1 for operand in meeting.operands
        ]
        self._losses = {cell for cell, _ in flow.training.backwards}
        self._needed = closure([*needed, *self._losses], sources)
        """The cells whose tensors go on to meet others on the device."""
        unknown = (border.operand for border in borders if _is_surely_tensor(border))
        upstream = closure(unknown, lambda cell: [] if cell.marks & (Mark.PINNED | Mark.BORN) else sources(cell))
        opaque = [cell for cell in upstream if cell.marks & Mark.OPAQUE and cell.frame and cell.frame.file in porting]
        self._opaque = closure(opaque, lambda cell: [user for user in users(cell) if user in upstream])

    def _is_on_device(self, cell: Cell, border: Border) -> bool:
        if border.takes_scalars and cell in self._placement.scalars:
            return False
        if cell.marks & Mark.PINNED:
            return False
        if cell in self._computed_unseen or (border.certain and UNKNOWN in cell.values and cell in self._device):
            return True
        return may_be_tensor(cell) and (cell in self._device or (_is_surely_tensor(border) and cell in self._opaque))

    def cross(self, border: Border) -> None:
        operand, file = border.operand, border.frame.file
        stray = [part for part in parts(operand) if self._is_on_device(part, border)]
        if not stray or operand.node in self._done:
            return
        if operand in self._model_inputs and border.what != "a module on the host":
            return  # What is called here is sometimes a model, and the host's other objects are not called.
        if not (border.frame.live or border.certain or file in self._porting or _comes_from_a_model(stray)):
            return
        if not border.frame.live and _asks_where_it_is(border):
            return
        if "tensorflow" in file.libraries and "torch" not in file.libraries:
            return  # Its tensors have a `numpy` too.
        if operand.marks & Mark.MUTATED and border.in_place is None:
            return  # A write to a copy would be lost.
        is_expression = operand.role == Role.EXPRESSION and isinstance(operand.node, ast.expr)
        is_expression &= not isinstance(getattr(operand.node, "ctx", None), ast.Store)
        if is_expression and self._is_tensor(operand, border):
            for cell in self._collected(operand, border) or [operand]:
                self._copy(cell, Shape.TENSOR, border)
        elif earlier := self._earlier_places(stray):
            for cell in earlier:
                self._copy(cell, Shape.TENSOR, border)
        elif not border.frame.live and not border.certain:
            return
        elif is_expression and (elements := _elements(operand)):
            for element in elements:
                self.cross(replace(border, operand=element))
        elif is_expression and (shape := self._shape(operand)):
            self._copy(operand, shape, border)
        elif is_expression and border.seen:
            self._copy(operand, Shape.SEEN, border)
        elif operand.node is not None:
            reason = f"a tensor on the device may reach {border.what} here, inside a value of unclear structure"
            remedy = f"call `.cpu()` on the tensors in it, or {RUN_TO_DECIDE}"
            self.found.append(Undecided(Doubt.HOST_COPY, file, operand.node, reason, remedy))

    def _collected(self, operand: Cell, border: Border) -> list[Cell]:
        """The results that an evaluation gathers only for the host, and that would pile up on the device."""
        is_plain = border.frame.live and border.in_place is None and len(self._sites.twins(operand)) == 1
        pieces = collected_pieces(self._flow, operand, self._placement.scalars) if is_plain else []
        if not pieces or any(len(self._sites.twins(piece)) > 1 for piece in pieces):
            return []
        later = closure(pieces, users)
        meetings = (
            meeting for meeting in self._placement.sides.active if not later.keys().isdisjoint(meeting.operands)
        )
        stays_apart = all(o in later or not is_placed(o) for meeting in meetings for o in meeting.operands)
        is_only_read = not any(cell.marks & Mark.MUTATED or cell in self._losses for cell in later)
        is_editable = all(self._sites.is_editable(p) and self._sites.always_tensor(p) for p in pieces)
        return pieces if is_editable and is_only_read and stays_apart else []

    def _is_tensor(self, operand: Cell, border: Border) -> bool:
        if border.certain:
            return not any(isinstance(value, Instance) for twin in self._sites.twins(operand) for value in twin.values)
        return self._sites.always_tensor(operand)

    def _copy(self, cell: Cell, shape: Shape, border: Border) -> None:
        assert cell.frame is not None and isinstance(cell.node, ast.expr)
        if cell.node not in self._done:
            self._done.add(cell.node)
            values = (value for twin in self._sites.twins(cell) for value in twin.values)
            is_tuple = any(isinstance(value, Box) and value.kind == "tuple" for value in values)
            is_tuple &= not isinstance(cell.frame.file.parent(cell.node), ast.Starred)
            self.found.append(HostCopy(cell.frame.file, cell.node, shape, border, is_tuple))

    def _earlier_places(self, stray: list[Cell]) -> list[Cell]:
        """Where the tensors were still known to be tensors, if nothing after that needs them on the device."""
        places, seen, pending = [], set(), list(stray)
        while pending:
            cell = pending.pop()
            if cell in seen:
                continue
            seen.add(cell)
            twins = self._sites.twins(cell)
            if any(twin in self._needed or twin.marks & Mark.MUTATED for twin in twins):
                return []
            if cell.role == Role.EXPRESSION and self._sites.takes_a_move(cell):
                places.append(cell)
                continue
            earlier = [source for source in sources(cell) if source in self._device]
            if not earlier or cell in self._placement.moves or cell.marks & Mark.ON_DEVICE:
                return []
            if cell.marks & Mark.DERIVED and not cell.marks & Mark.VIEW:
                return []
            pending += earlier
        return places

    def _shape(self, operand: Cell) -> Shape | None:
        assert operand.node is not None
        values = [value for twin in self._sites.twins(operand) for value in twin.values]
        boxes = [value for value in values if isinstance(value, Box)]
        inside = parts(*(cell for box in boxes for cell in box.contents()))
        if not any(may_be_tensor(part) or part in self._computed_unseen for part in inside):
            return Shape.MAYBE_TENSOR if dotted_or_indexed(operand.node) else None
        flat = all(box.kind in ("list", "tuple") and not any(isinstance(v, Box) for v in box.held()) for box in boxes)
        is_one_kind = len({box.kind for box in boxes}) == 1 and not any(box.fields for box in boxes)
        if len(boxes) != len(values) or not flat or not is_one_kind:
            return None
        return Shape.TENSORS if all(holds_only_tensors(box) or not box.held() for box in boxes) else Shape.MAYBE_TENSORS


def _elements(operand: Cell) -> list[Cell]:
    """Those of a tuple or a list that is spelled out at the border."""
    written = operand.node.elts if isinstance(operand.node, ast.Tuple | ast.List) else []
    held = (cell for box in operand.values if isinstance(box, Box) for cell in box.contents())
    found = [source for cell in held for source in cell.sources if source.node in written]
    return [] if any(isinstance(each, ast.Starred) for each in written) else found


def _is_surely_tensor(border: Border) -> bool:
    """Then a copy is harmless, even if its tensor comes from code that cannot be seen."""
    method = getattr(getattr(border.operand.node, "func", None), "attr", None)
    return border.certain or (border.frame.live and method == "detach")


def _asks_where_it_is(border: Border) -> bool:
    """Library code that refuses a tensor on the device never gets to the border with one."""
    made_from = closure([border.operand], lambda cell: [s for s in cell.sources if s.frame is border.frame])
    names = {cell.node.id for cell in made_from if isinstance(cell.node, ast.Name)}
    asked = {f"{name}.{question}" for name in names for question in ("device.type", "is_cuda", "is_cpu")}
    refusals = (n for n in walk_code(border.frame.body) if isinstance(n, ast.If) and isinstance(n.body[-1], ast.Raise))
    return any(dotted(node) in asked for refusal in refusals for node in ast.walk(refusal.test))


def _comes_from_a_model(cells: list[Cell]) -> bool:
    """Library code may be given anything, but what it gets from a layer is a tensor on that layer's device."""
    frames = {cell.frame for cell in cells}
    return any(cell.marks & Mark.WEIGHT for cell in closure(cells, lambda c: sources(c) if c.frame in frames else ()))
