"""Tensors on the device that a loop reads number by number, and so waits for once a number."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from cudamigrate.analysis.placement.bindings import is_bound, names_in
from cudamigrate.analysis.python.model import File, Frame
from cudamigrate.analysis.speed.lookup import Lookup, is_private, mentions_of, own_nodes
from cudamigrate.analysis.speed.stretches import stores_to
from cudamigrate.analysis.syntax import dotted

Loop = ast.For | ast.comprehension


@dataclass(frozen=True)
class ElementReads:
    file: File
    whole: ast.expr
    """What the loop goes through, the first of `indexed`, or a storage that is turned into a list."""
    statement: ast.stmt
    """The loop, or the statement that has the comprehension."""
    indexed: tuple[ast.Name, ...] = ()
    """If the loop reads `name[i].item()`, each such name."""


def find_element_reads(lookup: Lookup) -> Iterator[ElementReads]:
    for body, frame in lookup.scopes.items():
        loops = (node for node in own_nodes(body) if isinstance(node, Loop)) if lookup.is_ported(frame) else ()
        for loop in loops:
            statement = frame.file.statement(loop.target)
            pairs = _pairs(loop.target, loop.iter)
            found = [(whole, ()) for part, whole in pairs if _is_only_read(part, loop, frame)]
            for whole, names in (*found, *((each[0], each) for each in _indexed(lookup, loop, frame))):
                if _can_copy(lookup, whole, statement, frame):
                    yield ElementReads(frame.file, whole, statement, names)
        if lookup.is_ported(frame):
            yield from _listed_storages(lookup, frame)


def _listed_storages(lookup: Lookup, frame: Frame) -> Iterator[ElementReads]:
    """Unlike a tensor's `tolist`, a storage's is a loop over its numbers."""
    for node in own_nodes(frame.body):
        match node:
            case ast.Attribute(ast.Call(ast.Attribute(tensor, "storage"), [], []) as storage, "tolist"):
                is_placed = any(cell in lookup.sides.device for cell in lookup.cells(tensor))
                if is_placed and not frame.file.pinned(node):
                    yield ElementReads(frame.file, storage, frame.file.statement(node))


def _pairs(target: ast.expr, source: ast.expr) -> Iterator[tuple[ast.Name, ast.expr]]:
    """Each variable of a loop, with what it goes through."""
    function, parts = dotted(getattr(source, "func", None)), getattr(target, "elts", [])
    if isinstance(target, ast.Name):
        yield target, source
    elif isinstance(source, ast.Call) and function == "enumerate" and len(parts) == 2 and source.args:
        yield from _pairs(parts[1], source.args[0])
    elif isinstance(source, ast.Call) and function == "zip" and len(parts) == len(source.args):
        for part, whole in zip(parts, source.args, strict=True):
            yield from _pairs(part, whole)


def _becomes_a_number(node: ast.AST, file: File) -> bool:
    parent = file.parent(node)
    if isinstance(parent, ast.Call):
        return dotted(parent.func) in ("int", "float", "bool")
    return isinstance(parent, ast.Attribute) and parent.attr in ("item", "tolist")


def _is_only_read(variable: ast.Name, loop: Loop, frame: Frame) -> bool:
    file, name = frame.file, variable.id
    scope = frame.body if isinstance(loop, ast.For) else file.statement(variable)
    reads = [each for each in mentions_of(name, scope) if isinstance(each.ctx, ast.Load)]
    if not reads or not all(_becomes_a_number(each, file) for each in reads):
        return False
    return not isinstance(loop, ast.For) or is_private(name, frame)


def _indexed(lookup: Lookup, loop: Loop, frame: Frame) -> Iterator[tuple[ast.Name, ...]]:
    """For each variable that stays the same, the places where every pass reads a number from it by the counter."""
    file, statement, found = frame.file, frame.file.statement(loop.target), dict[str, list[ast.Name]]()
    if isinstance(loop, ast.For):
        code: list[ast.AST] = [each for each in loop.body if isinstance(each, ast.Assign | ast.AugAssign | ast.Expr)]
    else:
        owner = file.parent(loop)
        is_plain = isinstance(owner, ast.ListComp) and owner.generators == [loop] and not loop.ifs
        code = [owner.elt] if isinstance(owner, ast.ListComp) and is_plain and not hasattr(statement, "body") else []
    for node in (node for each in code for node in (each, *own_nodes(each))):
        if not (isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and _becomes_a_number(node, file)):
            continue
        indices = getattr(node.slice, "elts", [node.slice])
        is_counted = not names_in(loop.target).isdisjoint(names_in(node.slice))
        if is_counted and all(lookup.is_number(index, frame) for index in indices):
            found.setdefault(node.value.id, []).append(node.value)
    for name, places in found.items():
        is_steady = not stores_to(name, [statement]) and name not in file.reassigned
        if is_steady and is_bound(name, statement, frame) and is_bound(name, places[0], frame):
            yield tuple(places)


def _can_copy(lookup: Lookup, whole: ast.expr, loop: ast.stmt, frame: Frame) -> bool:
    """A copy would miss what the loop writes to the tensor."""
    if not lookup.is_on_device(whole) or whole in lookup.copied or frame.file.pinned(whole):
        return False
    cells = lookup.cells(whole)
    if any(cell in lookup.moved for cell in cells):
        return False
    code, training = lookup.code_run_by([loop]), lookup.flow.training
    trains = any(call.node in code for call in (*training.steps, *(call for _, call in training.backwards)))
    return not trains and not any(write.node in code for write in lookup.writes_to(cells))
