"""NumPy and the other libraries that take only host tensors."""

from __future__ import annotations

from cudamigrate.analysis.api import libraries
from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.frames import Call
from cudamigrate.analysis.flow.graph import ARRAY, FOREIGN, NUMBER, TENSOR, Mark, Value
from cudamigrate.analysis.flow.values import Function, Partial


def _borders(engine: Engine, call: Call, name: str, library: str) -> None:
    if name not in libraries.TAKES_TEXT and call.first_time(FOREIGN):
        for argument in (*call.args, *call.stars, *call.keywords.values()):
            engine.border(argument, call.frame, library)
            engine.watch(argument, lambda value: _call_back(engine, value, call, library))
    if out := call.keywords.get("out"):
        out.marks |= 0 if out.marks & Mark.CONSTANT else Mark.MUTATED


def _call_back(engine: Engine, value: Value, call: Call, library: str) -> None:
    """A solver or an animation calls the function that it is given with arrays and numbers, and reads the result."""
    if isinstance(value, Function | Partial) and call.first_time(value):
        inner = call.inner([], engine.cell(None, call.frame))
        given = call.keywords.get("args") or call.keywords.get("fargs")
        own = engine.boxed("list", extra=engine.constant(FOREIGN))
        inner.stars = [own, given] if given else [own]
        engine.invoke(value, inner)
        engine.border(inner.result, call.frame, library)


def function(engine: Engine, call: Call, dotted_name: str) -> None:
    root, name = dotted_name.partition(".")[0], dotted_name.rpartition(".")[2]
    result = call.result
    _borders(engine, call, name, libraries.HOST_ONLY[root])

    def same_as(value: Value) -> None:
        engine.add(result, value if value in (ARRAY, NUMBER, TENSOR) else FOREIGN)
        result.marks |= Mark.PINNED if value is TENSOR else 0

    if name == "train_test_split":
        _split(engine, call)
    elif root not in ("numpy", "pylab"):
        engine.add(result, FOREIGN)
    elif name == "meshgrid":
        engine.box("list", result, extra=engine.constant(ARRAY))
    elif name in libraries.NUMPY_UFUNCS and call.args:
        engine.watch(call.args[0], same_as)
    else:
        along_axis = "axis" in call.keywords or (name in libraries.ARRAY_REDUCTIONS and len(call.args) > 1)
        is_array = name in libraries.NUMPY_ARRAYS or along_axis or _draws_array(call, name)
        engine.add(result, ARRAY if is_array else FOREIGN)


def _split(engine: Engine, call: Call) -> None:
    """scikit-learn splits tensors into host tensors."""
    box = engine.box("list", call.result)
    box.size = 2 * len(call.args)
    for position, argument in enumerate(call.args):
        part = engine.cell(None, call.frame)
        part.marks |= Mark.BORN
        engine.watch(argument, lambda v, part=part: engine.add(part, v if v in (TENSOR, ARRAY) else FOREIGN))  # type: ignore[misc]
        engine.copy(part, box.slot(2 * position))
        engine.copy(part, box.slot(2 * position + 1))


def _draws_array(call: Call, name: str) -> bool:
    before_size = libraries.NUMPY_RANDOM.get(name)
    return before_size is not None and (len(call.args) > before_size or "size" in call.keywords)


def method(engine: Engine, call: Call, receiver: Value, name: str) -> None:
    _borders(engine, call, name, "NumPy" if receiver is ARRAY else "a library that runs on the host")
    keeps_rank = name in libraries.ARRAY_METHODS or (
        name in libraries.ARRAY_REDUCTIONS and (call.args or call.keywords)
    )
    is_array = _draws_array(call, name) or name in libraries.GIVE_ARRAYS or (receiver is ARRAY and keeps_rank)
    engine.add(call.result, ARRAY if is_array else NUMBER if name == "item" else FOREIGN)
    if name in ("fill", "sort") and call.receiver is not None and not call.receiver.marks & Mark.CONSTANT:
        call.receiver.marks |= Mark.MUTATED
