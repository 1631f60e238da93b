"""Find where a model that has been moved already gets new weights, or goes back to the host."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from cudamigrate.analysis.flow.result import Flow
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.placement.models import Models, replaces_weights
from cudamigrate.analysis.placement.roots import Root, is_a_module
from cudamigrate.analysis.placement.sites import dotted_or_indexed
from cudamigrate.analysis.python.model import TEXT, Call, Cell, Stage
from cudamigrate.analysis.python.order import Moment, Order
from cudamigrate.analysis.python.reach import called_from, calling
from cudamigrate.analysis.python.values import parts
from cudamigrate.analysis.syntax import dotted, line_of
from cudamigrate.analysis.tensors.events import Bond, ModuleUse
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import aliased_from
from cudamigrate.analysis.tensors.values import HOST_GENERATOR, PARAMETER, Module, modules_in


def find_redraws(flow: Flow, models: Models) -> Iterator[tuple[Call, str]]:
    """The outermost statements, such as `model.apply(init)`, that draw weights and run nothing; and the model."""
    fills = [call for target, call in flow.tensors.fills if call.frame.live and _is_weight(target)]
    if not fills:
        return
    drawing = calling(call.frame for call in fills)
    running = calling(meeting.frame for meeting in flow.tensors.meetings if meeting.bond is Bond.LAYER)
    roots = {root.module: root for root in models.roots}
    found: list[tuple[Call, str]] = []
    for call in (call for frame in drawing if frame.stage is Stage.MAIN for call in frame.calls):
        draws = call in fills or any(target in drawing for target in call.targets)
        if not draws or any(target in running for target in call.targets):
            continue
        given = [cell for cell in (call.receiver, *call.args) if cell]
        holder = next(filter(_holds_modules, [*given, *(_owners(flow, given[:1]) if call in fills else ())]), None)
        name = call.frame.file.code(holder.node) if holder and holder.node and dotted_or_indexed(holder.node) else None
        if holder is None or name is None or not isinstance(call.frame.file.parent(call.node), ast.Expr):
            continue
        moves = [roots[value] for value in holder.values if isinstance(value, Module) and value in roots]
        if moves and not any(root.after and _precedes(call, root.after, root.frame is call.frame) for root in moves):
            found.append((call, name))
    inside = called_from(target for call, _ in found for target in call.targets)
    yield from ((call, name) for call, name in found if call.frame not in inside)


def _owners(flow: Flow, weights: list[Cell]) -> list[Cell]:
    """The cells of `model`, for `model.head.weight.data`."""
    starts = set()
    for node in (cell.node for cell in weights):
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        starts.add(node)
    return [cell for cell in flow.cells if cell.node in starts and cell.frame is weights[0].frame and cell.role]


def find_departures(flow: Flow, models: Models) -> Iterator[tuple[Call, str | None]]:
    """The calls after which a model that this migration moves is on the host again and may still run; and its name."""
    roots = {root.module: root for root in models.roots}
    for use in flow.modules.uses:
        call, root = use.call, roots.get(use.module) or roots.get(use.module.copy_of or use.module)
        if call.receiver is None or not call.frame.live or call.receiver.node is use.module.node:
            continue
        if root is None and not _is_given_host_weights(flow, use):
            continue
        is_chained = isinstance(call.frame.file.parent(call.node), ast.Attribute | ast.Call | ast.Dict)
        names_a_type = use.method == "type" and call.literal(0) is None and any(TEXT in a.values for a in call.args)
        if not (replaces_weights(use) or names_a_type or (use.method == "cpu" and is_chained)):
            continue
        if not (root and _is_set_up(call, root)) and _runs_again(flow, use):
            yield call, dotted(call.receiver.node) if _holds_modules(call.receiver) else None
    for handover in (each for each in flow.modules.handovers if each.gives_back and each.module in roots):
        given = handover.call.argument(0, "model")
        run = dict.fromkeys([handover.module, *(use.module for use in models.families.runs_of_parts(handover.module))])
        if any(_runs_again(flow, ModuleUse(module, "", handover.call)) for module in run):
            yield handover.call, dotted(given.node) if given and _holds_modules(given) else None


def _is_given_host_weights(flow: Flow, use: ModuleUse) -> bool:
    """Whether a model that the project has moved itself is assigned new tensors, and not moved again."""
    if use.module not in flow.devices.moved or not replaces_weights(use):
        return False
    moves = (transfer.call for module, transfer in flow.modules.transfers if module is use.module)
    order, loading = Order(), Moment(use.call.frame, use.call.node)
    if any(order.may_follow(loading, Moment(move.frame, move.node)) for move in moves):
        return False
    return any(cell.marks & Mark.BORN for part in parts(*use.call.args) for cell in aliased_from(part))


def _is_set_up(call: Call, root: Root) -> bool:
    """Whether it is made before the model's own move."""
    steps = (step for step in closure([call], lambda each: each.frame.callers) if step.frame is root.frame)
    return root.after is not None and any(line_of(step.node) <= (root.after.end_lineno or 0) for step in steps)


def _runs_again(flow: Flow, use: ModuleUse) -> bool:
    """Whether some use of the module can follow this one, here or in a caller."""
    later = [other.call for other in flow.modules.uses if other.module is use.module and other.call is not use.call]
    later = [call for call in later if call.written]
    running = calling(call.frame for call in later)
    for step in closure([use.call], lambda call: call.frame.callers):
        file, end = step.frame.file, step.frame.file.statement(step.node).end_lineno or 0
        loops = file.loops(step.node)
        start = min(map(line_of, loops), default=end + 1)
        following = (call for call in step.frame.calls if line_of(call.node) >= start and call is not step)
        if any(call in later or any(target in running for target in call.targets) for call in following):
            return True
    return False


def _is_weight(target: Cell) -> bool:
    """Buffers are left out: noise that is drawn into one on every step must not cost two moves of the model."""
    return any(
        PARAMETER in cell.values or (cell.marks & Mark.WEIGHT and not cell.sources) for cell in aliased_from(target)
    )


def _holds_modules(cell: Cell) -> bool:
    return bool(cell.values) and is_a_module(cell) and not any(module.on_host for module in modules_in(cell))


def _precedes(call: Call, move_after: ast.stmt, same_frame: bool) -> bool:
    """A move that waits for the set-up comes after all of it that other functions do."""
    return not same_frame or line_of(call.node) <= (move_after.end_lineno or 0)


def seeded_on_the_device(flow: Flow, models: Models, redraws: list[Call]) -> Iterator[Call]:
    """The calls of `nn.init` that give a generator of the host to a weight whose model has been moved by then."""
    on_host = called_from(target for call in redraws for target in call.targets)
    for target, call in flow.tensors.fills:
        generator, frame = call.keywords.get("generator"), call.frame
        if generator is None or HOST_GENERATOR not in generator.values or call.receiver is not None:
            continue
        waits = any(root.after and _precedes(call, root.after, root.frame is frame) for root in models.roots)
        if frame.live and frame.stage is Stage.MAIN and _is_weight(target) and not waits and frame not in on_host:
            yield call
