"""The functions that build, rearrange and sum up containers."""

from __future__ import annotations

import ast

from cudamigrate.analysis.libraries.numpy import shuffles
from cudamigrate.analysis.python.containers import items_of
from cudamigrate.analysis.python.model import NUMBER, UNKNOWN, Call, Cell, Value
from cudamigrate.analysis.python.values import Box, TupleType
from cudamigrate.analysis.tensors.engine import Engine, Handler
from cudamigrate.analysis.tensors.handlers import counts, gives, makes_mapping
from cudamigrate.analysis.tensors.library import Functions, Library
from cudamigrate.analysis.tensors.values import TENSOR


def collects(kind: str, *, keeps_positions: bool = False) -> Handler:
    """It gives a container of its first argument's items."""
    return lambda engine, call, name: _collect(engine, call, engine.box(kind, call.result), keeps_positions)


def _collect(engine: Engine, call: Call, box: Box, keeps_positions: bool) -> None:
    def arrives(value: Value) -> None:
        if keeps_positions and isinstance(value, Box) and value.kind in ("tuple", "columns"):
            value.extra.copy_to(box.extra)
            for position in range(value.size or 8):
                value.slot(position).copy_to(box.slot(position))
        elif call.first_time(Box):
            items_of(engine, call, call.args[0]).copy_to(box.extra)

    if call.args:
        if "key" in call.keywords:
            engine.call(call.keywords["key"], call.inner([box.items], engine.cell()))
        call.args[0].watch(arrives)


def _defaultdict(engine: Engine, call: Call, name: str) -> None:
    if call.args:
        engine.call(call.args[0], call.inner([], engine.box("dict", call.result).extra))
    else:
        makes_mapping(engine, call, name)


def _zip(engine: Engine, call: Call, name: str) -> None:
    if not call.stars:
        row = engine.boxed("tuple", *(items_of(engine, call, argument) for argument in call.args))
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
            items_of(engine, call, engine.holding(row) if row is not TENSOR else rows).copy_to(column(None))

    rows = items_of(engine, call, call.stars[0])
    rows.watch(arrives)


def _enumerate(engine: Engine, call: Call, name: str) -> None:
    if source := call.argument(0, "iterable"):
        pair = engine.boxed("tuple", engine.constant(NUMBER), items_of(engine, call, source))
        engine.box("iterator", call.result, extra=pair)


def _map(engine: Engine, call: Call, name: str) -> None:
    if len(call.args) > 1:
        mapped = engine.cell(None, call.frame)
        engine.call(call.args[0], call.inner([items_of(engine, call, source) for source in call.args[1:]], mapped))
        engine.box("iterator", call.result, extra=mapped)


def _filter(engine: Engine, call: Call, name: str) -> None:
    if len(call.args) == 2:
        item = items_of(engine, call, call.args[1])
        engine.call(call.args[0], call.inner([item], engine.cell()))
        engine.box("iterator", call.result, extra=item)


def _pick(engine: Engine, call: Call, name: str) -> None:
    if call.args:
        items_of(engine, call, call.args[0]).copy_to(call.result)


def _push(engine: Engine, call: Call, name: str) -> None:
    if len(call.args) == 2:
        call.args[0].watch(lambda heap: call.args[1].copy_to(heap.extra) if isinstance(heap, Box) else None)
        _pick(engine, call, name)


def _chain(engine: Engine, call: Call, name: str) -> None:
    box = engine.box("iterator", call.result)
    for source in engine.arguments(call):
        items_of(engine, call, source).copy_to(box.extra)


def _flatten(engine: Engine, call: Call, name: str) -> None:
    if call.args:
        engine.box("iterator", call.result, extra=items_of(engine, call, items_of(engine, call, call.args[0])))


def _namedtuple(engine: Engine, call: Call, name: str) -> None:
    node = call.argument_node(1, "field_names")
    try:
        given = ast.literal_eval(node) if node is not None else ()
    except (ValueError, TypeError):
        given = ()
    fields = given.replace(",", " ").split() if isinstance(given, str) else given
    known = isinstance(fields, list | tuple) and fields and all(isinstance(each, str) for each in fields)
    call.result.add(TupleType(tuple(fields)) if known else UNKNOWN)


def _reduce(engine: Engine, call: Call, name: str) -> None:
    if len(call.args) > 1:
        item, total = engine.iterate(call.args[1], call.node, call.frame), engine.cell(None, call.frame)
        (call.argument(2, "initial") or item).copy_to(total)
        engine.call(call.args[0], call.inner([total, item], total))
        total.copy_to(call.result)


def _combine(engine: Engine, call: Call, name: str) -> None:
    """`sum`, `min`, `max`, `abs`, `round` and `pow` work on whatever has the operators."""
    over_items = name == "sum" or (name in ("min", "max") and len(call.args) == 1)
    operands = [items_of(engine, call, call.args[0]), *call.args[1:]] if over_items and call.args else call.args
    clauses = getattr(call.argument_node(0), "generators", ())
    if name == "sum" and len(call.args) == 1 and any(clause.ifs for clause in clauses):
        call.result.add(NUMBER)  # The sum of nothing.
    for operand in operands:
        operand.watch(lambda value: engine.behaviour(value).combine(value, operands, call))


LIBRARY = Library(
    functions=[
        Functions("builtins", "list", collects("list", keeps_positions=True)),
        Functions("builtins", "tuple", collects("tuple", keeps_positions=True)),
        Functions("builtins", "set frozenset", collects("set")),
        Functions("builtins collections random", "sorted deque sample choices", collects("list")),
        Functions("builtins itertools", "reversed iter cycle islice", collects("iterator")),
        Functions("builtins itertools", "zip product zip_longest", _zip),
        Functions("builtins itertools", "range count", counts),
        Functions("builtins random heapq", "next choice heappop", _pick),
        Functions("heapq", "heappush heappushpop heapreplace", _push),
        Functions("builtins", "enumerate", _enumerate),
        Functions("builtins", "map", _map),
        Functions("builtins", "filter", _filter),
        Functions("builtins", "sum min max abs round pow", _combine),
        Functions("builtins collections types", "dict OrderedDict SimpleNamespace", makes_mapping),
        Functions("collections", "defaultdict", _defaultdict),
        Functions("collections", "namedtuple", _namedtuple),
        Functions("itertools", "chain", _chain),
        Functions("itertools.chain", "from_iterable", _flatten),
        Functions("functools", "reduce", _reduce),
        Functions("random", "shuffle", shuffles),
        Functions("random*", "*", gives(NUMBER)),
    ]
)
