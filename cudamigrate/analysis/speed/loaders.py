"""Loaders whose batches go to the device: where they are used, and whether their data set is a few tensors."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.python.model import TEXT, Call, Cell, Class, Frame, Function, Instance, Role, Stage, Value
from cudamigrate.analysis.python.values import parts
from cudamigrate.analysis.speed.images import SMALL_SETS, never_varies
from cudamigrate.analysis.speed.lookup import Lookup, goes_up
from cudamigrate.analysis.syntax import dotted, is_prose, last_name, start_of
from cudamigrate.analysis.tensors.events import Transfer
from cudamigrate.analysis.tensors.library import names
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import TENSOR, Dataset, Loader

_PLAIN_OPTIONS = names("dataset batch_size shuffle drop_last num_workers")
_PASS_BATCHES_ON = names("enumerate tqdm")
_LOADER_ATTRIBUTES = names("dataset batch_size sampler drop_last")
_OF_ONE_SIZE = names("MNIST FashionMNIST KMNIST EMNIST QMNIST USPS CIFAR10 CIFAR100 SVHN STL10 TensorDataset")


@dataclass(frozen=True)
class Feed:
    """A call of `DataLoader` with the default collation, on data of the host."""

    call: Call
    batches: frozenset[Cell]
    """The cells that hold a part of a batch as the loader gives it."""
    transfers: tuple[Transfer, ...]
    """The project's own moves of those."""
    is_sliceable: bool
    """Whether its data set never changes and fits in a few tensors, and every loop starts by moving the batch."""
    has_images: bool
    """Whether its data set is one of torchvision's, which gives its samples only one by one."""
    is_pinnable: bool
    """Whether its samples are known, have no text, which pinning would repack, and are not written to on the host."""
    has_one_shape: bool
    loaders: frozenset[Value]
    loops: Mapping[ast.For, frozenset[Value]] = field(hash=False)
    """Those over it, each with all that it may go through."""


class Loaders:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup, self._flow = lookup, lookup.flow

    def _calls_to(self, *ends: str) -> list[Call]:
        calls = self._flow.code.calls.items()
        return [call for name, each in calls if name.startswith("torch") and last(name) in ends for call in each]

    @cached_property
    def all_calls(self) -> list[Call]:
        return [call for call in self._calls_to("DataLoader") if call.frame.live]

    def feeds(self) -> Iterator[Feed]:
        by_node: dict[ast.AST, list[Call]] = {}
        for call in self.all_calls:
            by_node.setdefault(call.node, []).append(call)
        for calls in by_node.values():
            call = calls[0]
            loaders = [value for each in calls for value in each.result.values if isinstance(value, Loader)]
            if not call.written or call.frame.body not in self._lookup.scopes or not _collates_by_default(call):
                continue
            given = [part for part in parts(*(loader.batch for loader in loaders)) if part.marks & Mark.LOADED]
            if any(part in self._lookup.sides.device for part in given):
                continue
            batches = frozenset(closure(given, self._same_batch))
            transfers = tuple(t for t in self._flow.moves.transfers if t.call.receiver in batches and goes_up(t))
            if transfers or any(move.cell in batches for move in self._lookup.analysis.decisions.moves):
                datasets = [value for loader in loaders for value in loader.dataset.values]
                is_sliceable = self._is_sliceable(calls, datasets)
                is_pinnable = self._is_pinnable(call, loaders, batches)
                has_one_shape = bool(datasets) and all(map(self._has_one_shape, datasets))
                loops = {loop: self._iterated(loop) for loop, _ in self._loops_over([c.result for c in calls]) or ()}
                traits = is_sliceable, any(map(self._are_steady_images, datasets)), is_pinnable, has_one_shape
                yield Feed(call, batches, transfers, *traits, frozenset(loaders), loops)

    def _iterated(self, loop: ast.For) -> frozenset[Value]:
        source = loop.iter
        while isinstance(source, ast.Call) and last_name(source.func) in _PASS_BATCHES_ON and source.args:
            source = source.args[0]
        return frozenset(value for cell in self._lookup.cells(source) for value in cell.values)

    def _is_pinnable(self, call: Call, loaders: list[Loader], batches: frozenset[Cell]) -> bool:
        is_known = all(isinstance(v, Dataset | Instance) for loader in loaders for v in loader.dataset.values)
        has_text = any(TEXT in part.values for part in parts(*(loader.batch for loader in loaders)))
        is_written = any(cell.marks & Mark.MUTATED for cell in batches)
        return is_known and not (has_text or is_written or self._lookup.may_be_too_large(call.frame.file))

    def _same_batch(self, cell: Cell) -> list[Cell]:
        if cell in self._lookup.sides.moved:
            return []
        return [*cell.copies, *self._flow.data.batch_parts.get(cell, ())]

    # The data set

    @cached_property
    def _makers(self) -> dict[Value, tuple[str, Call]]:
        calls = ((name, call) for name, each in self._flow.code.calls.items() if "data" in name for call in each)
        return {value: (last(name), call) for name, call in calls for value in call.result.values}

    def _has_one_shape(self, dataset: Value) -> bool:
        name, call = self._makers.get(dataset, ("", None))
        if call is not None and name in _OF_ONE_SIZE:
            return True
        return bool(self._columns(dataset))

    def _are_steady_images(self, dataset: Value) -> bool:
        name, call = self._makers.get(dataset, ("", None))
        return call is not None and name in SMALL_SETS and never_varies(self._lookup, call)

    def _columns(self, dataset: Value) -> list[Cell]:
        """The tensors whose rows are its samples, if that is all that it is."""
        name, call = self._makers.get(dataset, ("", None))
        if isinstance(dataset, Dataset) and call is not None and name == "TensorDataset":
            return [] if call.stars or call.keywords else call.args
        if not isinstance(dataset, Instance) or dataset.cls is None:
            return []
        columns = [dataset.cls.fields.get(name) for name in _attributes_indexed(dataset.cls)]
        stores = [store for column in columns if column for store in column.stores]
        is_set_once = all(store.frame.function and store.frame.function.name == "__init__" for store in stores)
        cells = [column.late for column in columns if column and column.late.holds_only(TENSOR)]
        return cells if is_set_once and len(cells) == len(columns) else []

    def _is_sliceable(self, calls: list[Call], datasets: list[Value]) -> bool:
        call, columns = calls[0], [self._columns(dataset) for dataset in datasets]
        widths = {2 if self._are_steady_images(dataset) else len(self._columns(dataset)) for dataset in datasets}
        if len(call.args) > 3 or not _PLAIN_OPTIONS.issuperset(call.keywords) or len(widths) != 1 or 0 in widths:
            return False
        cells = [cell for each in columns for cell in each]
        if self._lookup.is_trained(cells) or self._lookup.may_be_too_large(call.frame.file):
            return False
        writes = self._lookup.writes_to(cells)
        if self._lookup.is_kept_on_host(cells) or not all(_runs_earlier(write, call) for write in writes):
            return False
        loops = self._loops_over([each.result for each in calls])
        return bool(loops) and all(self._moves_all(loop, frame) for loop, frame in loops or ())

    # Its uses

    def _loops_over(self, results: list[Cell]) -> list[tuple[ast.For, Frame]] | None:
        """None if anything else takes batches from it, or might."""
        loops = []
        for cell in closure(results, lambda cell: cell.copies):
            if cell.role != Role.EXPRESSION or cell.node is None or cell.frame is None:
                continue
            file, node = cell.frame.file, cell.node
            parent = file.parent(node)
            while isinstance(parent, ast.Call) and last_name(parent.func) in _PASS_BATCHES_ON and node in parent.args:
                node, parent = parent, file.parent(parent)
            if isinstance(parent, ast.For) and parent.iter is node:
                loops.append((parent, cell.frame))
            elif node is not cell.node or not self._only_passes(node, parent, cell.frame):
                return None
        return loops

    def _only_passes(self, node: ast.AST, parent: ast.AST | None, frame: Frame) -> bool:
        if isinstance(parent, ast.keyword | ast.Tuple):
            parent = frame.file.parent(parent)
        if isinstance(parent, ast.Call):
            calls = self._lookup.calls(parent)
            return dotted(parent.func) == "len" or (bool(calls) and all(call.targets for call in calls))
        if isinstance(parent, ast.Attribute):
            return parent.attr in _LOADER_ATTRIBUTES and isinstance(parent.ctx, ast.Load)
        if isinstance(parent, ast.Assign):
            is_packed = parent.value is not node
            return all(isinstance(target, ast.Tuple) == is_packed for target in parent.targets)
        return isinstance(parent, ast.Return)

    def _moves_all(self, loop: ast.For, frame: Frame) -> bool:
        """Whether the loop does nothing with a batch on the host."""
        target, source = loop.target, loop.iter
        while isinstance(source, ast.Call) and last_name(source.func) in _PASS_BATCHES_ON and source.args:
            if last_name(source.func) == "enumerate":
                if not isinstance(target, ast.Tuple) or len(target.elts) != 2:
                    return False
                target = target.elts[1]
            source = source.args[0]
        bound = [node for node in ast.walk(target) if isinstance(node, ast.Name)]
        is_flat = all(isinstance(node, ast.Name | ast.Tuple | ast.List | ast.Store) for node in ast.walk(target))
        cells = [cell for node in bound for cell in self._lookup.cells(node)]
        return is_flat and frame.body in self._lookup.scopes and all(map(self._is_only_moved, cells))

    def _is_only_moved(self, start: Cell) -> bool:
        for cell in closure(parts(start) if TENSOR in start.values else [start], self._on_the_way):
            if cell.role != Role.EXPRESSION or cell.node is None or cell.frame is None or cell in self._lookup.moved:
                continue
            parent = cell.frame.file.parent(cell.node)
            takes_apart = isinstance(parent, ast.Subscript) and isinstance(parent.slice, ast.Constant)
            is_assigned = isinstance(parent, ast.Assign) and not any(
                isinstance(node, ast.Attribute | ast.Subscript | ast.Starred)
                for target in parent.targets
                for node in ast.walk(target)
            )
            if not (is_assigned or (takes_apart and TENSOR not in cell.values) or _is_measured(parent)):
                return False
        return True

    def _on_the_way(self, cell: Cell) -> list[Cell]:
        """Where a batch, or a part of it, goes before it is moved."""
        if cell in self._lookup.moved:
            return []
        inside = [part for part in parts(cell) if part is not cell]
        return [*cell.copies, *(copy for part in inside for copy in part.copies)]


def last(name: str) -> str:
    return name.rpartition(".")[2]


def _is_measured(parent: ast.AST | None) -> bool:
    if isinstance(parent, ast.Call):
        return dotted(parent.func) == "len"
    return isinstance(parent, ast.Attribute) and parent.attr in ("shape", "size")


def _collates_by_default(call: Call) -> bool:
    size = call.argument_node(1, "batch_size")
    is_unbatched = isinstance(size, ast.Constant) and size.value is None
    return not (call.stars or call.double_stars or len(call.args) > 6 or "collate_fn" in call.keywords or is_unbatched)


def _runs_earlier(write: Cell, call: Call) -> bool:
    """Whether a write is surely over before the loader is made."""
    frame, node = write.frame, write.node
    if frame is None or node is None:
        return False
    if frame is call.frame:
        shared = set(frame.file.loops(node)) & set(frame.file.loops(call.node))
        return start_of(node) < start_of(call.node) and not shared
    is_constructor = frame.function is not None and frame.function.name == "__init__"
    return is_constructor and frame.stage is not Stage.HOST


def _attributes_indexed(cls: Class) -> list[str]:
    """`x` and `y`, for a class whose `__getitem__` amounts to `return self.x[i], self.y[i]`."""
    member = cls.find("__getitem__")
    functions = [value.node for value in member.values if isinstance(value, Function)] if member else []
    is_plain = all(last(base) == "Dataset" for base in cls.lineage()[1]) and not cls.find("__getitems__")
    if len(functions) != 1 or not is_plain or not isinstance(method := functions[0], ast.FunctionDef):
        return []
    *steps, final = [statement for statement in method.body if not is_prose(statement)] or [ast.Pass()]
    if len(method.args.args) != 2 or not isinstance(final, ast.Return) or not isinstance(final.value, ast.Tuple):
        return []
    this, index = (argument.arg for argument in method.args.args)
    named = {}
    for step in steps:
        if not isinstance(step, ast.Assign) or len(step.targets) != 1 or not isinstance(step.targets[0], ast.Name):
            return []
        named[step.targets[0].id] = step.value
    rows = [named.get(item.id, item) if isinstance(item, ast.Name) else item for item in final.value.elts]
    found = [_attribute_indexed(row, this, index) for row in rows]
    is_whole = len(named) == len(steps) and all(value in rows for value in named.values()) and index not in named
    return [name for name in found if name] if is_whole and all(found) else []


def _attribute_indexed(node: ast.expr, this: str, index: str) -> str | None:
    match node:
        case ast.Subscript(ast.Attribute(ast.Name(owner), name), ast.Name(key)) if (owner, key) == (this, index):
            return name
    return None
