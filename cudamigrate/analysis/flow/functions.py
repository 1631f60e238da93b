"""Calls of the project's own functions and classes."""

from __future__ import annotations

import ast

from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.frames import Call, Frame, Phase
from cudamigrate.analysis.flow.graph import BATCH, INPUT, NUMBER, TENSOR, TEXT, UNKNOWN, Cell, Mark, Role, Value
from cudamigrate.analysis.flow.operators import merge_into
from cudamigrate.analysis.flow.values import Box, Class, Function, Instance, Partial, Record
from cudamigrate.analysis.syntax import dotted

SMALL_FUNCTION = 14
MOST_CONTEXTS = 8
"""A small function is followed anew for each of its first callers, so that their arguments do not mix."""
MOST_CALLERS = 12
"""A library function is not followed for further callers: all that they mix in it would come back to each of them."""
_PLAIN_TYPES = {"int": NUMBER, "float": NUMBER, "bool": NUMBER, "str": TEXT}
_FIELD_MAKERS = ("attrib", "ib", "field")


def frame_for(engine: Engine, function: Function, phase: Phase, live: bool, caller: Call | None = None) -> Frame:
    node, file = function.node, function.outer.file
    if file.pinned(node):
        phase = Phase.HOST
    own_context = (
        caller is not None
        and live
        and function.owner is None
        and caller.frame.depth < 2
        and len(function.frames) < MOST_CONTEXTS
        and (node.end_lineno or 0) - node.lineno < SMALL_FUNCTION
    )
    key = (phase, live, (caller.node, id(caller.frame)) if caller and own_context else None)
    frame = function.frames.get(key)
    if frame is None:
        depth = caller.frame.depth + 1 if caller and own_context else 0
        frame = function.frames[key] = Frame(file, function, function.outer, phase, depth, live)
        arguments = node.args
        for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            frame.parameters[argument.arg] = engine.cell(argument, frame, Role.PARAMETER)
        for rest, kind in ((arguments.vararg, "tuple"), (arguments.kwarg, "dict")):
            if rest is not None:
                frame.parameters[rest.arg] = engine.cell(rest, frame)
                engine.box(kind, frame.parameters[rest.arg])
        frame.bindings = {name: [cell] for name, cell in frame.parameters.items()}
        frame.returns = engine.cell(None, frame)
        engine.facts.frames.append(frame)
        engine.later(lambda: engine.enter(frame))
    return frame


def _rest(frame: Frame, argument: ast.arg | None) -> Box | None:
    box = next(iter(frame.parameters[argument.arg].values)) if argument else None
    return box if isinstance(box, Box) else None


def call_function(engine: Engine, function: Function, call: Call, bound: Partial | None = None) -> None:
    if not call.frame.live and engine.passes_over(function):
        call_unknown(engine, call)
        return
    phase = call.phase or call.frame.phase
    frame = frame_for(engine, function, phase, call.frame.live, call)
    if not frame.live and len(frame.callers) >= MOST_CALLERS and frame not in call.targets:
        call_unknown(engine, call)
        return
    if frame.phase is Phase.HOST and call.frame.phase is not Phase.HOST and call.written:
        for argument in (*call.args, *call.keywords.values()):
            engine.border(argument, call.frame, "code that is pinned to the host")
        call.result.marks |= Mark.PINNED
    if frame not in call.targets:
        call.targets.append(frame)
        frame.callers.append(call)
        call.frame.callees[frame] = None
    arguments = function.node.args
    slots = {name: cell for name, cell in frame.parameters.items() if cell.role == Role.PARAMETER}
    order = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    rests = _rest(frame, arguments.vararg), _rest(frame, arguments.kwarg)
    for name in bind(engine, call, bound, slots, order, *rests):
        if name in function.defaults:
            engine.copy(function.defaults[name], slots[name])
    assert frame.returns is not None
    if "contextlib.contextmanager" in function.decorators:
        engine.copy(engine.iterate(frame.returns, call.node, call.frame), call.result)
    else:
        engine.copy(frame.returns, call.result)


def bind(
    engine: Engine,
    call: Call,
    bound: Partial | None,
    slots: dict[str, Cell],
    order: list[str],
    more: Box | None = None,
    more_keywords: Box | None = None,
) -> list[str]:
    """Copy the arguments into the slots, and return the names that the call may leave out."""
    args = [*bound.args, *call.args] if bound else call.args
    keywords = {**bound.keywords, **call.keywords} if bound else call.keywords
    for position, argument in enumerate(args):
        if position < len(order):
            engine.copy(argument, slots[order[position]])
        elif more is not None:
            engine.copy(argument, more.slot(position - len(order)))
    for name, argument in keywords.items():
        if name in slots:
            engine.copy(argument, slots[name])
        elif more_keywords is not None and more_keywords.keys is not None:
            engine.copy(argument, more_keywords.slot(name))
            engine.add(more_keywords.keys, TEXT)
    missing = [name for name in slots if name not in keywords and name not in order[: len(args)]]
    for number, star in enumerate(call.stars):
        remaining = [name for name in order[len(args) :] if name in missing]
        for position, name in enumerate(remaining):
            engine.copy(_spread(engine, star, None if number else position, call), slots[name])
        if more is not None:
            _forward_rest(engine, star, more, len(remaining), len(args) <= len(order) and not number, call)
    for star in call.double_stars:
        for name in missing:
            engine.copy(_spread(engine, star, name, call), slots[name])
        if more_keywords is not None:
            merge_into(engine, star, more_keywords, slots)
    return missing


def _forward_rest(engine: Engine, star: Cell, more: Box, taken: int, aligned: bool, call: Call) -> None:
    """`f(*args)` into `def f(*args)` keeps the first positions apart."""
    if not aligned:
        engine.copy(_spread(engine, star, None, call), more.extra)
        return
    for position in range(8):
        engine.copy(_spread(engine, star, taken + position, call), more.slot(position))


def _spread(engine: Engine, star: Cell, key: int | str | None, call: Call) -> Cell:
    part = engine.cell(None, call.frame)
    engine.read_item(star, key, part, call.node, call.frame)
    if star.role != Role.EXPRESSION:
        return part
    passed = engine.cell(star.node, call.frame, Role.SPLAT)
    engine.copy(part, passed)
    engine.facts.splats[passed] = star
    return passed


def call_from_outside(engine: Engine, function: Function, receiver: Value | None, phase: Phase, live: bool) -> Frame:
    """Follow a function that nothing in the project calls."""
    frame = frame_for(engine, function, phase, live)
    for position, (name, cell) in enumerate(frame.parameters.items()):
        if position == 0 and receiver is not None and cell.role == Role.PARAMETER:
            engine.add(cell, receiver)
            continue
        if name in function.defaults:
            engine.copy(function.defaults[name], cell)
        box = next((value for value in cell.values if isinstance(value, Box)), None)
        given = box.extra if box and cell.role != Role.PARAMETER else cell
        annotation = dotted(getattr(cell.node, "annotation", None)) or ""
        if annotation in _PLAIN_TYPES:
            engine.add(given, _PLAIN_TYPES[annotation])
            continue
        engine.add(given, UNKNOWN if live else INPUT)
        if not live:
            given.marks |= Mark.FROM_CALLER
            if annotation.endswith("Tensor"):
                engine.add(given, TENSOR)
    return frame


def call_record(engine: Engine, record: Record, call: Call) -> None:
    box = engine.box("tuple", call.result)
    box.size, box.fields = len(record.fields), record.fields
    bind(engine, call, None, {name: box.slot(i) for i, name in enumerate(record.fields)}, list(record.fields))


def declared_fields(cls: Class) -> dict[str, ast.expr | None]:
    """The fields of a dataclass, a `NamedTuple` or an attrs class, with what is assigned to each."""
    fields: dict[str, ast.expr | None] = {}
    for statement in (s for base in reversed(cls.lineage()[0]) for s in base.node.body):
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            fields[statement.target.id] = statement.value
        elif isinstance(statement, ast.Assign) and is_field_maker(statement.value):
            fields.update({target.id: statement.value for target in statement.targets if isinstance(target, ast.Name)})
    return fields


def is_field_maker(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Call) and (dotted(node.func) or "").rpartition(".")[2] in _FIELD_MAKERS


def construct(engine: Engine, cls: Class, call: Call) -> None:
    if cls.inherits("typing.NamedTuple"):
        call_record(engine, Record(tuple(declared_fields(cls))), call)
        return
    instance = Instance(cls, "", call.node if isinstance(call.node, ast.Call) else None, call.frame)
    instance.on_host = (call.phase or call.frame.phase) is Phase.HOST
    engine.add(call.result, instance)
    building = Call(call.node, call.frame, engine.cell(), call.args, call.keywords, call.stars, call.double_stars)
    building.targets, building.guard, building.phase = call.targets, call.guard, call.phase
    if cls.is_module:
        engine.facts.modules.append(instance)
        building.phase = Phase.HOST if instance.on_host else Phase.BUILD
    if cls.find("__init__") or cls.is_module:
        engine.invoke_method(instance, "__init__", building)
    else:
        _fill_fields(engine, instance, cls, building)


def _fill_fields(engine: Engine, instance: Instance, cls: Class, call: Call) -> None:
    owner = engine.constant(instance)
    slots = {name: engine.cell(None, call.frame) for name in declared_fields(cls)}
    bind(engine, call, None, slots, list(slots))
    for base in cls.lineage()[0]:
        for name, member in base.members.items():
            for value in member.values:
                for decorator in value.decorators if isinstance(value, Function) else ():
                    field, _, role = decorator.partition(".")
                    if role == "default" and field in slots:
                        engine.invoke_method(instance, name, call.inner([], slots[field]))
    for name, slot in slots.items():
        engine.write_attribute(owner, name, slot, call.node, call.frame)
    for hook in ("__post_init__", "__attrs_post_init__"):
        if cls.find(hook):
            engine.invoke_method(instance, hook, call.inner([], engine.cell()))


def call_unknown(engine: Engine, call: Call) -> None:
    """Code that cannot be seen may call the functions that it is given, and may run a module on the tensors."""
    if not call.first_time(UNKNOWN):
        return
    engine.add(call.result, UNKNOWN if call.frame.live else INPUT)
    arguments = [cell for cell in (*call.args, *call.keywords.values())]
    engine.facts.escapes += arguments

    def given(value: Value) -> None:
        if isinstance(value, Function | Partial) and call.first_time(value):
            inner = call.inner([], engine.cell())
            inner.stars = [call.keywords.get("args") or engine.boxed("list", extra=engine.unknown)]
            engine.invoke(value, inner)
        elif isinstance(value, Instance) and value.is_module and call.first_time(BATCH):
            engine.facts.handed_over.append((value, call))

    for argument in arguments:
        engine.watch(argument, given)
