"""Datasets and loaders. Their code runs on the host; what they give is a batch that is still there."""

from __future__ import annotations

from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.frames import Call, Phase
from cudamigrate.analysis.flow.graph import BATCH, INPUT, NONE, NUMBER, TENSOR, TEXT, UNKNOWN, Cell, Mark, Value
from cudamigrate.analysis.flow.values import Box, Function, Instance, Loader, Partial

DEEPEST_BATCH = 3


def tensor_dataset(engine: Engine, call: Call) -> None:
    dataset = engine.box("dataset", call.result)
    dataset.slot("tensors")
    row = engine.box("tuple", dataset.extra)
    row.size = None if call.stars else len(call.args)
    given = [*call.args, *(engine.iterate(star, call.node, call.frame) for star in call.stars)]
    for position, argument in enumerate(given):
        column = row.slot(position) if position < len(call.args) else row.extra
        engine.add(column, TENSOR)
        engine.link(argument, column)
        engine.watch(argument, lambda v, column=column: _from_outside(column, v))  # type: ignore[misc]


def _from_outside(column: Cell, value: Value) -> None:
    if value is UNKNOWN or value is INPUT:
        column.marks |= Mark.BORN


def image_dataset(engine: Engine, call: Call) -> None:
    """One of torchvision's: its transforms run on the host, and give an image and a label."""
    image = engine.holding(BATCH, frame=call.frame, marks=Mark.BORN | Mark.LOADED)
    engine.box("dataset", call.result, extra=engine.boxed("tuple", image, engine.constant(NUMBER)))
    transform(engine, call)


def transform(engine: Engine, call: Call) -> None:
    def run(part: Cell) -> None:
        engine.watch(part, lambda value: _run_transform(engine, value, call))

    for argument in engine.arguments(call):
        if argument.marks & Mark.CONSTANT:
            run(argument)
        engine.each_part(argument, run)


def _run_transform(engine: Engine, value: Value, call: Call) -> None:
    if isinstance(value, Function | Partial | Instance) and call.first_time(value):
        engine.invoke(value, call.inner([engine.unknown], engine.cell(), Phase.HOST))


def split(engine: Engine, call: Call) -> None:
    if dataset := call.argument(0, "dataset"):
        engine.box("list", call.result, extra=dataset)


def concatenate(engine: Engine, call: Call) -> None:
    if datasets := call.argument(0, "datasets"):
        engine.copy(engine.iterate(datasets, call.node, call.frame), call.result)


def loader(engine: Engine, call: Call) -> None:
    dataset = call.argument(0, "dataset") or engine.unknown
    sample, batch = engine.cell(None, call.frame), engine.cell(None, call.frame)
    engine.add(call.result, Loader(dataset, batch))
    if any(name in call.keywords and call.literal(-1, name) != 0 for name in ("num_workers", "pin_memory")):
        engine.facts.for_workers.append(dataset)

    def arrives(value: Value) -> None:
        if isinstance(value, Instance) and value.cls is not None:
            name = "__getitem__" if value.cls.find("__getitem__") else "__iter__"
            given = sample if name == "__getitem__" else engine.cell()
            arguments = [engine.constant(NUMBER)] if given is sample else []
            engine.invoke_method(value, name, call.inner(arguments, given, Phase.HOST))
            if given is not sample:
                engine.copy(engine.iterate(given, call.node, call.frame), sample)
        elif isinstance(value, Box):
            engine.copy(value.extra if value.kind == "dataset" else value.items, sample)
        elif value is TENSOR:
            engine.add(sample, TENSOR)
            engine.link(dataset, sample)
        elif value is not NONE:
            engine.add(sample, UNKNOWN)

    engine.watch(dataset, arrives)
    engine.each_part(sample, engine.facts.dataset_feeds.append)
    collate = call.keywords.get("collate_fn")
    if collate is None or (collate.marks & Mark.CONSTANT and NONE in collate.values):
        _collate(engine, sample, batch, call, 0)
    else:
        collated = engine.cell(None, call.frame)
        engine.call(collate, call.inner([engine.boxed("list", extra=sample)], collated, Phase.HOST))
        engine.each_part(collated, engine.facts.dataset_feeds.append)
        engine.watch(collate, lambda value: _collate(engine, sample, batch, call, 0) if value is NONE else None)
        _pass_on(engine, collated, batch, call)


def _pass_on(engine: Engine, collated: Cell, batch: Cell, call: Call) -> None:
    """What a collate function returns is the batch; where that is unknown, it is a batch of unknown structure."""
    engine.link(collated, batch)
    batch.marks |= Mark.LOADED

    def arrives(value: Value) -> None:
        engine.add(batch, BATCH if value in (UNKNOWN, INPUT) else value)
        batch.marks |= Mark.BORN if value in (UNKNOWN, INPUT) else 0

    engine.watch(collated, arrives)
    engine.facts.dataset_feeds.append(batch)


def _collate(engine: Engine, sample: Cell, batch: Cell, call: Call, depth: int) -> None:
    """The default collation keeps a sample's structure, and stacks its numbers, arrays and tensors."""
    batch.marks |= Mark.LOADED | Mark.DERIVED
    engine.facts.dataset_feeds.append(batch)
    seen: set[Value] = set()

    def arrives(value: Value) -> None:
        if isinstance(value, Box) and depth < DEEPEST_BATCH and len(seen) < 8:
            seen.add(value)
            mirror = engine.box("dict" if value.kind == "dict" else "list", batch)
            mirror.size, mirror.fields = value.size, value.fields
            if mirror.keys is not None:
                engine.add(mirror.keys, TEXT)
            _collate(engine, value.extra, mirror.extra, call, depth + 1)
            engine.later(lambda: _collate_slots(engine, value, mirror, call, depth))
        elif value is TEXT:
            engine.box("tuple", batch, extra=engine.constant(TEXT))
        elif value is TENSOR:
            engine.add(batch, TENSOR)
            engine.link(sample, batch)
        elif value is not NONE:
            unsure = isinstance(value, Box | Instance) or value in (UNKNOWN, INPUT, BATCH)
            engine.add(batch, BATCH if unsure else TENSOR)
            batch.marks |= Mark.BORN

    engine.watch(sample, arrives)


def _collate_slots(engine: Engine, sample: Box, mirror: Box, call: Call, depth: int) -> None:
    for key, slot in list(sample.slots.items()):
        _collate(engine, slot, mirror.slot(key), call, depth + 1)
