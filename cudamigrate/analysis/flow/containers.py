"""Lists, tuples and dicts: their methods, iteration, and the functions of Python that rearrange them."""

from __future__ import annotations

import ast
from collections.abc import Callable

from cudamigrate.analysis.api import libraries
from cudamigrate.analysis.flow import operators
from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.facts import Bond
from cudamigrate.analysis.flow.frames import Call
from cudamigrate.analysis.flow.graph import NUMBER, TENSOR, TEXT, UNKNOWN, Cell, Mark, Value
from cudamigrate.analysis.flow.values import Box, Partial, Record


def _key(call: Call) -> int | str | None:
    node = call.argument_node(0)
    return None if node is None else operators.constant_key(node)


def method(engine: Engine, box: Box, name: str, call: Call) -> None:
    result, args = call.result, call.args
    if name in ("append", "appendleft", "add", "insert", "put") and args:
        engine.copy(args[-1], box.extra)
    elif name == "update" and box.keys is not None:
        _fill_dict(engine, box, call)
    elif name in ("extend", "extendleft", "update") and args:
        engine.copy(items(engine, call, args[0]), box.extra)
    elif name in ("get", "pop", "popleft", "setdefault", "__next__", "next"):
        key = _key(call) if box.keys is not None else None
        box.read(key, result)
        if len(args) == 2:
            engine.copy(args[1], result)
            if name == "setdefault":
                engine.copy(args[1], box.extra if key is None else box.slot(key))
    elif name == "values":
        engine.box("iterator", result, extra=box.items)
    elif name in ("keys", "items") and box.keys is not None:
        engine.box("iterator", result, extra=box.keys if name == "keys" else engine.boxed("tuple", box.keys, box.items))
    elif name in ("copy", "_replace"):
        engine.add(result, box)
    elif name == "sort" and "key" in call.keywords:
        engine.call(call.keywords["key"], call.inner([box.items], engine.cell()))
    elif name in ("sort", "reverse"):
        engine.copy(box.items, box.extra)
    else:
        engine.add(result, NUMBER if name in ("index", "count") else UNKNOWN)


def items(engine: Engine, call: Call, iterable: Cell) -> Cell:
    return engine.iterate(iterable, call.node, call.frame)


def _fill_dict(engine: Engine, box: Box, call: Call) -> None:
    assert box.keys is not None
    for source in (*call.args, *call.double_stars):
        operators.merge_into(engine, source, box)
    for name, value in call.keywords.items():
        engine.copy(value, box.slot(name))
        engine.add(box.keys, TEXT)


def mapping(engine: Engine, call: Call, name: str) -> None:
    box = engine.box("dict", call.result)
    if name.endswith("defaultdict") and call.args:
        engine.call(call.args[0], call.inner([], box.extra))
    else:
        _fill_dict(engine, box, call)


def collect(engine: Engine, call: Call, name: str) -> None:
    kind = libraries.COLLECTS[name]
    box = engine.box(kind, call.result)
    if not call.args:
        return
    source = call.args[0]
    if kind == "dataset":
        engine.read_item(source, None, box.extra, call.node, call.frame)
        return
    if "key" in call.keywords:
        engine.call(call.keywords["key"], call.inner([box.items], engine.cell()))

    def arrives(value: Value) -> None:
        if (
            name in ("builtins.list", "builtins.tuple")
            and isinstance(value, Box)
            and value.kind in ("tuple", "columns")
        ):
            engine.copy(value.extra, box.extra)
            for position in range(value.size or 8):
                engine.copy(value.slot(position), box.slot(position))
        elif call.first_time(Box):
            engine.copy(items(engine, call, source), box.extra)

    engine.watch(source, arrives)


def _zip(engine: Engine, call: Call) -> None:
    if not call.stars:
        row = engine.boxed("tuple", *(items(engine, call, argument) for argument in call.args))
        engine.box("iterator", call.result, extra=row)
        return
    # zip(*rows) turns rows into columns, and each column keeps what its position held.
    table, columns = engine.box("columns", call.result), dict[int | None, Box]()

    def column(position: int | None) -> Cell:
        if position not in columns:
            columns[position] = engine.box("tuple", table.extra if position is None else table.slot(position))
        return columns[position].extra

    def arrives(row: Value) -> None:
        if isinstance(row, Box) and row.size is not None:
            for position in range(row.size):
                row.read(position, column(position))
        elif isinstance(row, Box) and row.kind == "tuple" and row.slots:
            for position in range(8):
                row.read(position, column(position))
        else:
            engine.copy(items(engine, call, engine.holding(row) if row is not TENSOR else rows), column(None))

    rows = items(engine, call, call.stars[0])
    engine.watch(rows, arrives)


def _enumerate(engine: Engine, call: Call) -> None:
    if source := call.argument(0, "iterable"):
        pair = engine.boxed("tuple", engine.constant(NUMBER), items(engine, call, source))
        engine.box("iterator", call.result, extra=pair)


def _map(engine: Engine, call: Call) -> None:
    if len(call.args) > 1:
        mapped = engine.cell(None, call.frame)
        engine.call(call.args[0], call.inner([items(engine, call, source) for source in call.args[1:]], mapped))
        engine.box("iterator", call.result, extra=mapped)


def _filter(engine: Engine, call: Call) -> None:
    if len(call.args) == 2:
        item = items(engine, call, call.args[1])
        engine.call(call.args[0], call.inner([item], engine.cell()))
        engine.box("iterator", call.result, extra=item)


def _pick(engine: Engine, call: Call) -> None:
    if call.args:
        engine.copy(items(engine, call, call.args[0]), call.result)


def _chain(engine: Engine, call: Call) -> None:
    box = engine.box("iterator", call.result)
    for source in engine.arguments(call):
        engine.copy(items(engine, call, source), box.extra)


def _flatten(engine: Engine, call: Call) -> None:
    if call.args:
        engine.box("iterator", call.result, extra=items(engine, call, items(engine, call, call.args[0])))


def _combine(engine: Engine, call: Call) -> None:
    """`sum`, `min`, `max`, `abs`, `round` and `pow` work on tensors as on numbers."""
    name = call.node.func.id if isinstance(call.node, ast.Call) and isinstance(call.node.func, ast.Name) else ""
    over_items = name == "sum" or (name in ("min", "max") and len(call.args) == 1)
    operands = [items(engine, call, call.args[0]), *call.args[1:]] if over_items and call.args else call.args

    def arrives(value: Value) -> None:
        engine.add(call.result, value)
        if value is TENSOR and call.first_time(TENSOR):
            call.result.marks |= Mark.DERIVED | Mark.SAME_SHAPE
            engine.meet(call.node, call.frame, operands, Bond.ELEMENTWISE, call.result)

    for operand in operands:
        engine.watch(operand, arrives)


def _partial(engine: Engine, call: Call) -> None:
    def arrives(target: Value) -> None:
        if call.first_time(target) and len(call.done) < 16:
            engine.add(call.result, Partial(target, tuple(call.args[1:]), call.keywords))

    if call.args:
        engine.watch(call.args[0], arrives)


def _namedtuple(engine: Engine, call: Call) -> None:
    node = call.argument_node(1, "field_names")
    try:
        given = ast.literal_eval(node) if node is not None else ()
    except (ValueError, TypeError):
        given = ()
    fields = given.replace(",", " ").split() if isinstance(given, str) else given
    known = isinstance(fields, list | tuple) and fields and all(isinstance(name, str) for name in fields)
    engine.add(call.result, Record(tuple(fields)) if known else UNKNOWN)


FUNCTIONS: dict[str, Callable[[Engine, Call], None]] = {
    "builtins.zip": _zip,
    "itertools.product": _zip,
    "itertools.zip_longest": _zip,
    "builtins.enumerate": _enumerate,
    "builtins.map": _map,
    "builtins.filter": _filter,
    "builtins.next": _pick,
    "random.choice": _pick,
    "itertools.chain": _chain,
    "itertools.chain.from_iterable": _flatten,
    "functools.partial": _partial,
    "collections.namedtuple": _namedtuple,
    **{f"builtins.{name}": _combine for name in ("sum", "min", "max", "abs", "round", "pow")},
}
