"""Datasets and loaders. Their code runs on the host; what they give is a batch that is still there."""

from __future__ import annotations

from cudamigrate.analysis.python.behaviour import Behaviour, Item
from cudamigrate.analysis.python.containers import BoxBehaviour
from cudamigrate.analysis.python.model import (
    INPUT,
    NONE,
    NUMBER,
    TEXT,
    UNKNOWN,
    Call,
    Cell,
    Frame,
    Function,
    Instance,
    Stage,
    Value,
)
from cudamigrate.analysis.python.values import Box
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import BATCH, BUNDLE, TENSOR, Dataset, Loader

DEEPEST_BATCH = 3
_DATASET_TENSORS = ("data", "targets", "train_data", "test_data", "train_labels", "test_labels")


class DatasetBehaviour(BoxBehaviour):
    def read(self, value: Box, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        if name == "dataset":
            into.add(value)
        elif name == "tensors" and name in value.slots:
            value.extra.copy_to(into)
        elif name in _DATASET_TENSORS:
            into.add(BATCH)
            into.marks |= Mark.BORN | Mark.LOADED
        else:
            into.add(UNKNOWN)

    def item(self, value: Box, item: Item) -> None:
        value.extra.copy_to(item.cell)

    def subscript(self, value: Box, item: Item) -> None:
        """A slice of a `TensorDataset` or a `Subset` has the form of one sample."""
        if value.slots.keys() & {"tensors", "indices"}:
            self.item(value, item)
        else:
            super().subscript(value, item)

    def iterate(self, value: Box, item: Item) -> None:
        self.item(value, item)


class LoaderBehaviour(Behaviour[Engine, Loader]):
    def read(self, value: Loader, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        (value.dataset if name == "dataset" else self.py.unknown).copy_to(into)

    def iterate(self, value: Loader, item: Item) -> None:
        value.batch.copy_to(item.cell)


def new_dataset(engine: Engine, call: Call) -> Dataset:
    dataset = Dataset(engine.cells, "dataset")
    call.result.add(dataset)
    return dataset


def subset(engine: Engine, call: Call, name: str) -> None:
    dataset = new_dataset(engine, call)
    dataset.slot("indices")
    if call.args:
        engine.read_item(call.args[0], None, dataset.extra, call.node, call.frame)


def tensor_dataset(engine: Engine, call: Call, name: str) -> None:
    dataset = new_dataset(engine, call)
    dataset.slot("tensors")
    row = engine.box("tuple", dataset.extra)
    row.size = None if call.stars else len(call.args)
    given = [*call.args, *(engine.iterate(star, call.node, call.frame) for star in call.stars)]
    for position, argument in enumerate(given):
        column = row.slot(position) if position < len(call.args) else row.extra
        column.add(TENSOR)
        argument.link_to(column)
        argument.watch(lambda v, column=column: _from_outside(column, v))  # type: ignore[misc]


def stack_dataset(engine: Engine, call: Call, name: str) -> None:
    row = engine.box("dict" if call.keywords else "tuple", new_dataset(engine, call).extra)
    row.size = len(call.args) or None
    columns: list[tuple[int | str, Cell]] = [*enumerate(call.args), *call.keywords.items()]
    for key, column in columns:
        engine.read_item(column, None, row.slot(key), call.node, call.frame)


def _from_outside(column: Cell, value: Value) -> None:
    if value is UNKNOWN or value is INPUT:
        column.marks |= Mark.BORN


def split(engine: Engine, call: Call, name: str) -> None:
    if dataset := call.argument(0, "dataset"):
        engine.box("list", call.result, extra=dataset)


def concatenate(engine: Engine, call: Call, name: str) -> None:
    if datasets := call.argument(0, "datasets"):
        engine.iterate(datasets, call.node, call.frame).copy_to(call.result)


def loader(engine: Engine, call: Call, name: str) -> None:
    dataset = call.argument(0, "dataset") or engine.unknown
    sample, batch = engine.cell(None, call.frame), engine.cell(None, call.frame)
    call.result.add(Loader(dataset, batch))
    if any(key in call.keywords and call.literal(-1, key) != 0 for key in ("num_workers", "pin_memory")):
        engine.data.for_workers.append(dataset)

    def arrives(value: Value) -> None:
        if isinstance(value, Instance) and value.cls is not None:
            method = "__getitem__" if value.cls.find("__getitem__") else "__iter__"
            given = sample if method == "__getitem__" else engine.cell()
            arguments = [engine.constant(NUMBER)] if given is sample else []
            engine.invoke_method(value, method, call.inner(arguments, given, Stage.HOST))
            if given is not sample:
                engine.iterate(given, call.node, call.frame).copy_to(sample)
        elif isinstance(value, Box):
            (value.extra if isinstance(value, Dataset) else value.items).copy_to(sample)
        elif value is TENSOR:
            sample.add(TENSOR)
            dataset.link_to(sample)
        elif value is not NONE:
            sample.add(UNKNOWN)

    dataset.watch(arrives)
    engine.each_part(sample, engine.data.feeds.append)
    collate, size = call.keywords.get("collate_fn"), call.argument(1, "batch_size")
    if size is not None and size.is_constant and NONE in size.values:
        engine.data.raw.append(batch)
    if collate is None or (collate.is_constant and NONE in collate.values):
        _collate(engine, sample, batch, call, 0)
    else:
        collated = engine.cell(None, call.frame)
        engine.call(collate, call.inner([engine.boxed("list", extra=sample)], collated, Stage.HOST))
        engine.each_part(collated, engine.data.feeds.append)
        collate.watch(lambda value: _collate(engine, sample, batch, call, 0) if value is NONE else None)
        collate.watch(lambda value: engine.data.raw.append(batch) if isinstance(value, Function) else None)
        _pass_on(engine, collated, batch, call)


def collate(engine: Engine, call: Call, name: str) -> None:
    """The loader's own collation, called by the program."""
    if given := call.argument(0, "batch", "data"):
        sample = given if name == "default_convert" else engine.iterate(given, call.node, call.frame)
        batch = engine.cell(None, call.frame)
        _collate(engine, sample, batch, call, 0)
        batch.copy_to(call.result)


def _pass_on(engine: Engine, collated: Cell, batch: Cell, call: Call) -> None:
    """What a collate function returns is the batch; where that is unknown, it is a batch of unknown structure."""
    collated.link_to(batch)
    batch.marks |= Mark.LOADED

    def arrives(value: Value) -> None:
        batch.add(BATCH if value in (UNKNOWN, INPUT) else value)
        batch.marks |= Mark.BORN if value in (UNKNOWN, INPUT) else 0

    collated.watch(arrives)
    engine.data.feeds.append(batch)


def _collate(engine: Engine, sample: Cell, batch: Cell, call: Call, depth: int) -> None:
    """The default collation keeps a sample's structure, and stacks its numbers, arrays and tensors."""
    batch.marks |= Mark.LOADED | Mark.DERIVED
    engine.data.feeds.append(batch)
    seen: set[Value] = set()

    def arrives(value: Value) -> None:
        if isinstance(value, Box) and depth < DEEPEST_BATCH and len(seen) < 8:
            seen.add(value)
            mirror = engine.box("dict" if value.kind == "dict" else "list", batch)
            mirror.size, mirror.fields = value.size, value.fields
            if mirror.keys is not None:
                mirror.keys.add(TEXT)
            _collate(engine, value.extra, mirror.extra, call, depth + 1)
            engine.later(lambda: _collate_slots(engine, value, mirror, call, depth))
        elif value is TEXT:
            engine.box("tuple", batch, extra=engine.constant(TEXT))
        elif value is TENSOR or value is BUNDLE:
            batch.add(value)
            sample.link_to(batch)
        elif value is not NONE:
            unsure = isinstance(value, Box | Instance) or value in (UNKNOWN, INPUT, BATCH)
            batch.add(BATCH if unsure else TENSOR)
            batch.marks |= Mark.BORN

    sample.watch(arrives)


def _collate_slots(engine: Engine, sample: Box, mirror: Box, call: Call, depth: int) -> None:
    for key, slot in list(sample.slots.items()):
        _collate(engine, slot, mirror.slot(key), call, depth + 1)
