"""Functions from outside the project that call one of the project's, with tensors."""

from __future__ import annotations

from collections.abc import Callable

from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.facts import Bond
from cudamigrate.analysis.flow.frames import Call
from cudamigrate.analysis.flow.graph import TENSOR, Cell, Mark, Value
from cudamigrate.analysis.flow.values import Box, Class


def _beside(engine: Engine, call: Call, *cells: Cell) -> Cell:
    """A new tensor that lives where those in these cells do."""
    tensor = engine.holding(TENSOR, frame=call.frame, marks=Mark.DERIVED)
    for cell in cells:
        engine.each_part(cell, lambda part: engine.link(part, tensor))
    return tensor


def apply_function(engine: Engine, cls: Class, call: Call) -> None:
    """A custom autograd function: `backward` gets a gradient like the result, and gives one like each input."""
    context = engine.constant(cls.self_value)
    forward, backward = cls.find("forward"), cls.find("backward")
    if forward is None or not call.first_time(cls):
        return
    engine.call(forward, call.inner(call.args if cls.find("setup_context") else [context, *call.args], call.result))
    if backward is not None:
        returned = engine.cell(None, call.frame)
        engine.call(backward, call.inner([context, _beside(engine, call, call.result)], returned))
        engine.meet(call.node, call.frame, [*call.args[:1], call.result, returned], Bond.STRICT, None)


def save_for_backward(engine: Engine, cls: Class, call: Call) -> None:
    saved = engine.boxed(
        "tuple", *call.args, extra=engine.iterate(call.stars[0], call.node, call.frame) if call.stars else None
    )
    engine.write_attribute(engine.constant(cls.self_value), "saved_tensors", saved, call.node, call.frame)


def gradient_hook(engine: Engine, call: Call, tensor: Cell) -> None:
    returned = engine.cell(None, call.frame)
    engine.call(call.args[0], call.inner([_beside(engine, call, tensor)], returned))
    engine.meet(call.node, call.frame, [tensor, returned], Bond.STRICT, None)


def _spread(engine: Engine, call: Call, function: Cell, inputs: Cell, result: Cell) -> None:
    """Call with one tensor, or with those of a tuple."""

    def arrives(value: Value) -> None:
        if call.first_time(type(value) is Box):
            inner = call.inner([] if type(value) is Box else [inputs], result)
            inner.stars = [inputs] if type(value) is Box else []
            engine.call(function, inner)

    engine.watch(inputs, arrives)


def _derivative(engine: Engine, call: Call) -> None:
    """`jacobian(f, x)` and `hessian(f, x)`."""
    function, inputs = call.argument(0, "func"), call.argument(1, "inputs")
    if function is not None and inputs is not None:
        _spread(engine, call, function, inputs, engine.cell(None, call.frame))
        engine.copy(_beside(engine, call, inputs), call.result)


def _transformed(engine: Engine, call: Call) -> None:
    """`vmap(f)` and `grad(f)` take what `f` takes, and give tensors where it does."""
    if call.args:
        engine.copy(call.args[0], call.result)


def _functional_call(engine: Engine, call: Call) -> None:
    if len(call.args) > 2:
        _spread(engine, call, call.args[0], call.args[2], call.result)
        engine.meet(call.node, call.frame, [call.args[1], call.result], Bond.STRICT, None)


def _passed_on(engine: Engine, call: Call) -> None:
    """`checkpoint(f, *args)`."""
    if call.args:
        inner = call.inner(call.args[1:], call.result)
        inner.stars = call.stars
        engine.call(call.args[0], inner)


def _integrate(engine: Engine, call: Call) -> None:
    """`odeint(f, start, times)`."""
    function, start, times = call.argument(0, "func"), call.argument(1, "y0"), call.argument(2, "t")
    if function is None or start is None or times is None:
        return
    slope, time = engine.cell(None, call.frame), _beside(engine, call, start)
    time.marks |= Mark.SCALAR
    engine.call(function, call.inner([time, start], slope))
    engine.meet(call.node, call.frame, [start, times, slope], Bond.STRICT, call.result)
    engine.watch(start, lambda value: engine.add(call.result, value))
    call.result.marks |= Mark.DERIVED


def _reduce(engine: Engine, call: Call) -> None:
    if len(call.args) > 1:
        item, total = engine.iterate(call.args[1], call.node, call.frame), engine.cell(None, call.frame)
        engine.copy(call.argument(2, "initial") or item, total)
        engine.call(call.args[0], call.inner([total, item], total))
        engine.copy(total, call.result)


FUNCTIONS: dict[str, Callable[[Engine, Call], None]] = {
    "functools.reduce": _reduce,
    "torch.func.functional_call": _functional_call,
    "torch.utils.checkpoint.checkpoint": _passed_on,
    "torchdiffeq.odeint": _integrate,
    "torchdiffeq.odeint_adjoint": _integrate,
    "torch.vmap": _transformed,
    **{f"torch.autograd.functional.{name}": _derivative for name in ("jacobian", "hessian")},
    **{f"torch.func.{name}": _transformed for name in ("vmap", "grad", "jacrev", "jacfwd", "hessian")},
}
