"""Turn a placement into decisions that a rule can write down: each move with its place and its device."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import TypeVar

from cudamigrate.analysis.flow.result import Flow
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.placement.arrays import find_array_moves, find_possible_arrays
from cudamigrate.analysis.placement.borders import find_host_copies
from cudamigrate.analysis.placement.constants import constant_buffers, find_constants
from cudamigrate.analysis.placement.decisions import (
    ArrayMove,
    Cargo,
    Decisions,
    Device,
    Doubt,
    HostCopy,
    ModelMove,
    Move,
    Redraw,
    Undecided,
)
from cudamigrate.analysis.placement.left_behind import models_left_behind
from cudamigrate.analysis.placement.merging import merge_fields
from cudamigrate.analysis.placement.models import Models
from cudamigrate.analysis.placement.naming import Namer
from cudamigrate.analysis.placement.pieces import filling_loop
from cudamigrate.analysis.placement.place import Placement
from cudamigrate.analysis.placement.porting import Porting
from cudamigrate.analysis.placement.records import merge_records
from cudamigrate.analysis.placement.redraws import find_departures, find_redraws
from cudamigrate.analysis.placement.sites import Sites
from cudamigrate.analysis.placement.solver import Demand
from cudamigrate.analysis.python.model import Cell, Role
from cudamigrate.analysis.python.reach import calling
from cudamigrate.analysis.python.values import parts
from cudamigrate.analysis.syntax import line_of, words_in
from cudamigrate.analysis.tensors.events import Birth
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import aliased_from, sources
from cudamigrate.analysis.tensors.values import is_tensor

T = TypeVar("T")
_NAME_THE_DEVICE = "pass the program's device to this code, and move it there"


def decide(flow: Flow, models: Models, porting: Porting, placement: Placement) -> Decisions:
    found = [
        *placement.undecided,
        *models.doubts,
        *models_left_behind(flow, models, porting),
        *_model_moves(models, placement.namer),
        *_redraws(flow, models, placement.namer),
        *_tensor_moves(flow, placement),
        *find_array_moves(flow, placement),
        *find_possible_arrays(flow, placement),
        *find_host_copies(flow, placement, porting),
    ]

    def all_of(sort: type[T]) -> list[T]:
        return [each for each in found if isinstance(each, sort)]

    device = placement.sides.device
    before_move = {node for move in all_of(Move) for node in move.chain}
    casts = [(call, name) for call, name in flow.devices.legacy_casts if call.result in device]
    # In library code, `torch.Tensor` is whatever type its caller has made the default, which may be a GPU's.
    casts = [(call, name) for call, name in casts if call.frame.live or name != "Tensor"]
    constants = find_constants(flow, placement, all_of(Move))
    registered = {each.move: each for each in constant_buffers(flow, placement, constants)}
    moves = merge_fields([move for move in all_of(Move) if move not in registered], placement.namer)
    return Decisions(
        moves=merge_records(moves, placement.namer),
        host_copies=all_of(HostCopy),
        model_moves=all_of(ModelMove),
        redraws=all_of(Redraw),
        array_moves=all_of(ArrayMove),
        buffers=placement.buffers,
        constant_buffers=list(registered.values()),
        constants=[cell for move, cell in constants.items() if move not in registered],
        legacy_casts=[(call, name) for call, name in casts if call.node not in before_move],
        legacy_wraps=[call for call in flow.tensors.legacy_wraps if is_tensor(call.args[0]) and call.args[0] in device],
        undecided=all_of(Undecided),
    )


def _model_moves(models: Models, namer: Namer) -> Iterator[ModelMove | Undecided]:
    for root in models.roots:
        device = namer.name(root.node if root.after is None else root.after, root.frame)
        if device is not None:
            yield ModelMove(root.frame.file, root.module, root.node, device, root.after, root.is_sure)
        elif root.module.copy_of is None:
            reason = "this module stays on the host, and the device that the program chooses cannot be named here"
            yield Undecided(Doubt.MODEL, root.frame.file, root.node, reason, _NAME_THE_DEVICE)


def _redraws(flow: Flow, models: Models, namer: Namer) -> Iterator[Redraw | Undecided]:
    for call, model in find_redraws(flow, models):
        device = namer.name(call.node, call.frame)
        if device is not None and model not in (device.code or ""):
            yield Redraw(call, model, device)
    for call, name in find_departures(flow, models):
        device, file = namer.name(call.node, call.frame), call.frame.file
        is_simple = isinstance(file.statement(call.node), ast.Expr | ast.Assign)
        if device and name and is_simple and name not in (device.code or ""):
            yield Redraw(call, name, device, leaves_by_itself=True)
        else:
            reason = "this leaves the model's weights on the host, and the model may be used again"
            yield Undecided(Doubt.MODEL, file, call.node, reason, "move the model back to the device afterwards")


def _tensor_moves(flow: Flow, placement: Placement) -> Iterator[Move | Undecided]:
    splats = flow.code.splats
    placed_by_loading = {call.result for call, _ in flow.modules.loads if call.argument(1, "map_location") is None}
    indexed = {meeting.node for meeting in placement.sides.active}
    unpacked = {part for cell in placement.moves if cell in splats for part in parts(splats[cell])}
    for cell, demand in placement.moves.items():
        assert cell.frame is not None and cell.node is not None
        if unpacked and cell not in splats and _comes_unpacked(cell, unpacked, splats.keys() & placement.moves.keys()):
            continue
        if device := _device_for(cell, demand, placement):
            if device.code == f"{_subject(cell)}.device":
                continue  # It would go where it is.
            birth = flow.tensors.births.get(cell)
            chain = _chain(cell, birth, placement.sites, indexed)
            cargo, whole = _cargo(flow, cell), splats.get(cell)
            loop = _filling_loop(flow, cell, device, placement) if birth and cargo is Cargo.TENSOR else None
            move = Move(cell.frame.file, cell, device, cargo, birth, chain, whole, demand.partner, loop)
            is_unproven = any(twin.marks & Mark.UNPROVEN for twin in placement.sites.twins(cell))
            if not is_unproven or whole is not None:
                yield move
            elif cell not in placed_by_loading:
                yield replace(move, needs_a_test=True)
        elif not demand.follows:
            reason = "this tensor stays on the host, and the device that it needs cannot be named here"
            yield Undecided(Doubt.TENSOR, cell.frame.file, cell.node, reason, _NAME_THE_DEVICE)
    for cell in (*flow.advice.stray_structures, *placement.structures):
        if cell.frame and cell.node and (device := placement.namer.name(cell.node, cell.frame)):
            yield Move(cell.frame.file, cell, device, Cargo.TENSOR, whole=cell)


def _filling_loop(flow: Flow, cell: Cell, device: Device, placement: Placement) -> ast.For | None:
    """Only if it is one in every context, and binds no name by which the device is known."""
    loops = {filling_loop(flow, twin, placement.sides.device) for twin in placement.sites.twins(cell)}
    loop = loops.pop() if len(loops) == 1 else None
    if loop is None or cell.frame is None or device.code is None:
        return loop
    used = set(words_in(ast.parse(device.code)))
    bound = (each for name in used for each in cell.frame.bindings.get(name, ()))
    return None if any(line_of(cell.node) <= line_of(each.node) <= (loop.end_lineno or 0) for each in bound) else loop


def _subject(cell: Cell) -> str | None:
    """`a` for `a.unsqueeze(3)[0]`."""
    while isinstance(cell.node, ast.Call | ast.Subscript) and not cell.marks & (Mark.BORN | Mark.PINNED):
        if not cell.marks & Mark.DERIVED or len(sources(cell)) != 1:
            return None
        (cell,) = sources(cell)
    return cell.node.id if isinstance(cell.node, ast.Name) and cell.role == Role.EXPRESSION else None


def _device_for(cell: Cell, demand: Demand, placement: Placement) -> Device | None:
    assert cell.frame is not None and cell.node is not None
    if any(twin in placement.kept for twin in placement.sites.twins(cell) if twin.frame is not cell.frame):
        return placement.namer.beside(cell.node, cell.frame, demand.partner)
    return placement.namer.name(cell.node, cell.frame, partner=demand.partner, follow=demand.follows)


def _chain(cell: Cell, birth: Birth | None, sites: Sites, meetings: Container[ast.AST]) -> tuple[ast.AST, ...]:
    nodes = [link.node for link in sites.chain(cell) if link.node is not None]
    if birth and birth.takes_device and not birth.random:
        return tuple(nodes[:1])
    return tuple(nodes[: next((i for i, node in enumerate(nodes) if i and node in meetings), None)])


def _comes_unpacked(cell: Cell, unpacked: set[Cell], moved_splats: set[Cell]) -> bool:
    """Whether all the cell's tensors are inside a `*` or `**` argument that is moved as a whole."""
    if cell.frame is None or cell.frame.function is None:
        return False
    callers = calling([cell.frame])
    inside = any(splat.frame in callers and splat.frame is not cell.frame for splat in moved_splats)
    upstream = closure([cell], lambda c: [] if c in unpacked else sources(c))
    return inside and all(c in unpacked or sources(c) for c in upstream)


def _cargo(flow: Flow, cell: Cell) -> Cargo:
    if cell in flow.advice.leaves:
        return Cargo.LEAF
    aliases = aliased_from(cell)
    is_made_here = cell in flow.tensors.births or cell.role == Role.REFILLED
    if is_made_here and any(alias.marks & Mark.LEAF for alias in aliases):
        return Cargo.LEAF
    return Cargo.BATCH if any(alias.marks & Mark.LOADED for alias in aliases) else Cargo.TENSOR
