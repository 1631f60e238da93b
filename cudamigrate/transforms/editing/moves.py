"""Write placement's moves and copies as code; several rules share this."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable

from cudamigrate.analysis.queries import (
    Box,
    Cargo,
    Cell,
    HostCopy,
    Move,
    Shape,
    View,
)
from cudamigrate.analysis.syntax import dotted, last_name, start_of
from cudamigrate.sources.source import Edit
from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.editing.editor import Uneditable
from cudamigrate.transforms.editing.structures import on_each_tensor, with_each_tensor
from cudamigrate.transforms.work import Draft, Work

LONGEST_LINE = 88
CONTIGUOUS_LAYER, HOST_LAYER = 1, 2


def write_moves(
    work: Work,
    moves: Iterable[Move],
    reason: Callable[[Move], str],
    arguments: Callable[[Work, Move], tuple[str, ...]] = lambda work, move: (),
) -> None:
    """`arguments` follow the device in a plain `.to()`."""
    by_statement: dict[tuple[ast.stmt, object], list[Move]] = {}
    for move in moves:
        node = move.cell.node
        assert node is not None
        if work.view.is_name(move.cell) and move.whole is None and not move.needs_a_test:
            by_statement.setdefault((move.file.statement(node), (move.device, arguments(work, move))), []).append(move)
            continue
        with work.change(move.file, node, reason(move)) as draft:
            if move.needs_a_test:
                _move_if_tensor(work.view, draft, move, node)
            elif move.fields:
                draft.edits += _after_binding(draft, move.file.statement(node), *_moved_record(draft, move))
            elif move.whole is move.cell and work.view.is_name(move.cell):
                code = _moved_mapping(work.view, draft, move)
                draft.edits += _after_binding(draft, move.file.statement(node), f"{move.file.code(node)} = {code}")
            elif move.whole is move.cell:
                draft.edits += on_each_tensor(work.view, draft, move.cell, f"to({draft.device(move.device)})")
            elif move.whole is not None:
                code = _spelled_out(work.view, move.file.code(node), move.whole, draft.device(move.device), draft)
                draft.edits += draft.editor.alter(node, shapes.replaced_by(code))
            else:
                _move_expression(work, draft, move, node, arguments(work, move))
    for (statement, _), group in by_statement.items():
        group.sort(key=lambda move: start_of(move.cell.node))
        with work.change(group[0].file, group[0].cell.node or statement, reason(group[0])) as draft:
            _move_names(draft, statement, group, arguments(work, group[0]))


def _move_expression(work: Work, draft: Draft, move: Move, node: ast.AST, arguments: tuple[str, ...]) -> None:
    editor, device, birth = draft.editor, draft.device(move.device), move.birth
    if move.after is not None:
        name = move.file.code(getattr(move.file.statement(node), "targets", [node])[0])
        draft.edits += editor.after(move.after, f"{name} = {name}.to({device})")
    elif birth and _is_blank(move):
        draft.edits += editor.alter(getattr(node, "func", node), shapes.replaced_by(f"{draft.torch}.empty"))
        draft.edits += editor.alter(node, shapes.with_argument(f"device={device}"))
    elif birth and birth.takes_device and (not birth.random or _draws_on_device(work, move)):
        draft.edits += editor.alter(node, shapes.with_argument(f"device={device}"))
    elif (
        birth and (wanted := birth.call.argument_node(-1, "requires_grad")) and work.view.asks_for_gradients(move.cell)
    ):
        flag = [] if isinstance(wanted, ast.Constant) else [move.file.code(wanted)]
        draft.edits += editor.alter(node, shapes.without_keyword("requires_grad"))
        draft.edits += editor.wrap(
            node, shapes.then(shapes.method("to", device), shapes.method("requires_grad_", *flag))
        )
    elif work.view.arrives_trainable(move.cell):
        steps = shapes.method("detach"), shapes.method("to", device), shapes.method("requires_grad_")
        draft.edits += editor.wrap(node, shapes.then(*steps))
    else:
        draft.edits += editor.wrap(move.outermost or node, shapes.method("to", device, *arguments))


def _move_if_tensor(view: View, draft: Draft, move: Move, node: ast.AST) -> None:
    code, device = move.file.code(node), draft.device(move.device)
    test = f"{draft.torch}.is_tensor({code})"
    if view.is_name(move.cell):
        line = f"{code} = {code}.to({device}) if {test} else {code}"
        draft.edits += _after_binding(draft, move.file.statement(node), line)
    elif view.can_repeat(node):
        choice = shapes.provided(test, code, enclose=_needs_brackets(move.file.parent(node)))
        draft.edits += draft.editor.wrap(node, shapes.then(shapes.method("to", device), choice))
    else:
        raise Uneditable("it is not known to be a tensor")


def _needs_brackets(parent: ast.AST | None) -> bool:
    """Whether a conditional expression needs them inside this node."""
    return not isinstance(parent, ast.Call | ast.keyword | ast.Assign | ast.Tuple | ast.Return)


def _is_blank(move: Move) -> bool:
    """`Tensor(rows, columns)` holds nothing that is worth an upload."""
    node = move.cell.node
    if move.birth is None or move.birth.function != "Tensor" or not isinstance(node, ast.Call) or len(move.chain) > 1:
        return False
    return len(move.birth.call.args) == len(node.args) > 1 and not node.keywords and last_name(node.func) == "Tensor"


def _draws_on_device(work: Work, move: Move) -> bool:
    return (
        work.settings.random_draws == "device"
        and move.birth is not None
        and "generator" not in move.birth.call.keywords
    )


def _move_names(draft: Draft, statement: ast.stmt, group: list[Move], arguments: tuple[str, ...]) -> None:
    device = ", ".join([draft.device(group[0].device), *arguments])
    names = [f"{dotted(move.cell.node)}{'.data' if move.cargo is Cargo.LEAF else ''}" for move in group]
    names = list(dict.fromkeys(names))
    lines = [f"{', '.join(names)} = {', '.join(f'{name}.to({device})' for name in names)}"]
    if statement.col_offset + len(lines[0]) > LONGEST_LINE:
        lines = [f"{name} = {name}.to({device})" for name in names]
    if len(lines) > 3 and "t" not in re.findall(r"\w+", device):
        listed, indent = ", ".join(names), draft.editor.indent_unit
        each = f"t.to({device}) for t in ({listed})"
        lines = [f"{listed} = ({each})"]
        if statement.col_offset + len(lines[0]) > LONGEST_LINE and _takes_lines(draft, statement):
            lines = [f"{listed} = (", f"{indent}{each}", ")"]
    draft.edits += _after_binding(draft, statement, *lines)


def _takes_lines(draft: Draft, statement: ast.stmt) -> bool:
    """Whether new code after it gets lines of its own, rather than following a semicolon."""
    return draft.editor.stands_alone(statement.body[0] if isinstance(statement, ast.For) else statement)


def _after_binding(draft: Draft, statement: ast.stmt, *lines: str) -> list[Edit]:
    editor = draft.editor
    return editor.at_top_of(statement, *lines) if isinstance(statement, ast.For) else editor.after(statement, *lines)


def _moved_record(draft: Draft, move: Move) -> list[str]:
    name, device = dotted(move.cell.node) or "", draft.device(move.device)
    start = f"{name} = {draft.needing(draft.preamble.standard('dataclasses', 'replace'))}("
    arguments = [name, *(f"{field}={name}.{field}.to({device})" for field in move.fields)]
    line, statement = f"{start}{', '.join(arguments)})", move.file.statement(draft.node)
    if statement.col_offset + len(line) <= LONGEST_LINE or not _takes_lines(draft, statement):
        return [line]
    return [start, *(f"{draft.editor.indent_unit}{each}," for each in arguments), ")"]


def _any_mapping(draft: Draft, code: str, device: str) -> str:
    return f"{{k: v.to({device}) if {draft.torch}.is_tensor(v) else v for k, v in {code}.items()}}"


def _moved_mapping(view: View, draft: Draft, move: Move) -> str:
    assert move.cell.node is not None
    device = draft.device(move.device)
    if any(isinstance(value, Box) for value in move.cell.values):
        return with_each_tensor(view, draft, move.cell, f"to({device})")
    return _any_mapping(draft, move.file.code(move.cell.node), device)


def _spelled_out(view: View, code: str, cell: Cell, device: str, draft: Draft, *, is_inner: bool = False) -> str:
    """An expression like `code` with every tensor in it moved. The outermost container is only unpacked."""
    box = next((value for value in cell.values if isinstance(value, Box)), None)
    if box is None and view.is_passed_as_keywords(cell):
        return _any_mapping(draft, code, device)
    if box is None or not view.holds_tensors(cell):
        return f"{code}.to({device})" if view.may_be_tensor(cell) else code
    stays_a_tuple = box.kind == "tuple" and is_inner
    if all(view.is_like_a_tensor(value) for value in box.held()):
        if box.kind == "dict":
            return f"{{k: v.to({device}) for k, v in {code}.items()}}"
        each = f"t.to({device}) for t in {code}"
        return f"tuple({each})" if stays_a_tuple else f"[{each}]"
    keys = {
        key: draft.editor.quoted(key) if isinstance(key, str) else str(key)
        for key, slot in box.slots.items()
        if slot.values
    }
    moved = {
        shown: _spelled_out(view, f"{code}[{shown}]", box.slots[key], device, draft, is_inner=True)
        for key, shown in keys.items()
    }
    if box.kind == "dict":
        return "{" + ", ".join(f"{key}: {value}" for key, value in moved.items()) + "}"
    items = ", ".join(moved[key] for key in sorted(moved, key=int))
    return f"({items}{',' * (len(moved) == 1)})" if stays_a_tuple else f"[{items}]"


def write_host_copy(work: Work, copy: HostCopy, reason: str) -> None:
    node, writer = copy.node, copy.border.in_place
    with work.change(copy.file, node, reason) as draft:
        editor, code = draft.editor, copy.file.code(node)
        if copy.shape is Shape.SEEN:
            draft.edits += on_each_tensor(work.view, draft, copy.border.operand, "cpu()", HOST_LAYER)
            return
        if copy.shape is Shape.TENSOR:
            transform = shapes.method("cpu")
        elif copy.shape is Shape.TENSORS:
            transform = shapes.each("t", "t.cpu()", as_tuple=copy.is_tuple)
        elif copy.shape is Shape.MAYBE_TENSORS:
            transform = shapes.each("t", f"t.cpu() if {draft.torch}.is_tensor(t) else t", as_tuple=copy.is_tuple)
        else:
            enclose = _needs_brackets(copy.file.parent(node))
            transform = shapes.then(
                shapes.method("cpu"), shapes.provided(f"{draft.torch}.is_tensor({code})", code, enclose=enclose)
            )
        draft.edits += editor.wrap(node, transform, HOST_LAYER)
        if writer is not None and writer.receiver is copy.border.operand and not isinstance(node, ast.Call):
            # The operation writes to its operand, so the host's result is copied back.
            draft.edits += editor.wrap(writer.node, shapes.passed_to(f"{code}.copy_"), -1)
