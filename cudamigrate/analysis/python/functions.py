"""Calls of the project's own functions."""

from __future__ import annotations

import ast
from dataclasses import replace

from cudamigrate.analysis.python.behaviour import Behaviour
from cudamigrate.analysis.python.containers import merge_into
from cudamigrate.analysis.python.interpreter import Interpreter
from cudamigrate.analysis.python.model import (
    INPUT,
    NUMBER,
    TEXT,
    UNKNOWN,
    Call,
    Cell,
    Frame,
    Function,
    Role,
    Stage,
    Store,
    Value,
)
from cudamigrate.analysis.python.statements import enter
from cudamigrate.analysis.python.values import Box, Partial
from cudamigrate.analysis.syntax import dotted, size_of

SMALL_FUNCTION = 11
"""Statements."""
MOST_CONTEXTS = 8
"""A small function is followed anew for each of its first callers, so that their arguments do not mix."""
MOST_PLAIN_CONTEXTS = 500
"""The same for helpers such as `default(a, b)`, which would otherwise give every caller what any caller passes."""
MOST_CALLERS = 12
"""A library function is not followed for further callers: all that they mix in it would come back to each of them."""
_PLAIN_TYPES = {"int": NUMBER, "float": NUMBER, "bool": NUMBER, "str": TEXT}


def _deserves_a_context(function: Function, caller: Call, live: bool) -> bool:
    if function.owner is not None:
        return False
    if function.outer.function is None and function.node in function.outer.file.plain_helpers:
        return caller.frame.depth < 4 and len(function.frames) < MOST_PLAIN_CONTEXTS
    has_room = live and caller.frame.depth < 2 and len(function.frames) < MOST_CONTEXTS
    return has_room and size_of(function.node) < SMALL_FUNCTION


def frame_for(py: Interpreter, function: Function, stage: Stage, live: bool, caller: Call | None = None) -> Frame:
    node, file = function.node, function.outer.file
    if file.pinned(node):
        stage = Stage.HOST
    own_context = caller is not None and _deserves_a_context(function, caller, live)
    key = (stage, live, (caller.node, id(caller.frame)) if caller and own_context else None)
    frame = function.frames.get(key)
    if frame is None:
        depth = caller.frame.depth + 1 if caller and own_context else 0
        frame = function.frames[key] = Frame(file, function, function.outer, stage, depth, live)
        arguments = node.args
        for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            frame.parameters[argument.arg] = py.cell(argument, frame, Role.PARAMETER)
        for rest, kind in ((arguments.vararg, "tuple"), (arguments.kwarg, "dict")):
            if rest is not None:
                frame.parameters[rest.arg] = py.cell(rest, frame)
                py.box(kind, frame.parameters[rest.arg])
        frame.bindings = {name: [cell] for name, cell in frame.parameters.items()}
        frame.returns = py.cell(None, frame)
        py.code.frames.append(frame)
        py.later(lambda: enter(py, frame))
    return frame


def _rest(frame: Frame, argument: ast.arg | None) -> Box | None:
    box = next(iter(frame.parameters[argument.arg].values)) if argument else None
    return box if isinstance(box, Box) else None


def call_function(py: Interpreter, function: Function, call: Call, bound: Partial | None = None) -> None:
    if not call.frame.live and py.passes_over(function):
        call_unknown(py, call)
        return
    stage = call.stage or call.frame.stage
    frame = frame_for(py, function, stage, call.frame.live, call)
    if not frame.live and len(frame.callers) >= MOST_CALLERS and frame not in call.targets:
        call_unknown(py, call)
        return
    py.domain.entered(frame, call)
    if frame not in call.targets:
        call.targets.append(frame)
        frame.callers.append(call)
        call.frame.callees[frame] = None
    arguments = function.node.args
    slots = {name: cell for name, cell in frame.parameters.items() if cell.role == Role.PARAMETER}
    order = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    rests = _rest(frame, arguments.vararg), _rest(frame, arguments.kwarg)
    for name in bind(py, call, bound, slots, order, *rests):
        if name in function.defaults:
            function.defaults[name].copy_to(slots[name])
    assert frame.returns is not None
    if "contextlib.contextmanager" in function.decorators:
        py.iterate(frame.returns, call.node, call.frame).copy_to(call.result)
    else:
        frame.returns.copy_to(call.result)


def bind(
    py: Interpreter,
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
            argument.copy_to(slots[order[position]])
        elif more is not None:
            argument.copy_to(more.slot(position - len(order)))
    for name, argument in keywords.items():
        if name in slots:
            argument.copy_to(slots[name])
        elif more_keywords is not None and more_keywords.keys is not None:
            argument.copy_to(more_keywords.slot(name))
            more_keywords.keys.add(TEXT)
    missing = [name for name in slots if name not in keywords and name not in order[: len(args)]]
    for number, star in enumerate(call.stars):
        remaining = [name for name in order[len(args) :] if name in missing]
        for position, name in enumerate(remaining):
            spread(py, star, None if number else position, call).copy_to(slots[name])
        if more is not None:
            _forward_rest(py, star, more, len(remaining), len(args) <= len(order) and not number, call)
    for star in call.double_stars:
        for name in missing:
            spread(py, star, name, call).copy_to(slots[name])
        if more_keywords is not None:
            merge_into(py, star, more_keywords, slots)
    return missing


def _forward_rest(py: Interpreter, star: Cell, more: Box, taken: int, aligned: bool, call: Call) -> None:
    """`f(*args)` into `def f(*args)` keeps the first positions apart."""
    if not aligned:
        spread(py, star, None, call).copy_to(more.extra)
        return
    for position in range(8):
        spread(py, star, taken + position, call).copy_to(more.slot(position))


def spread(py: Interpreter, star: Cell, key: int | str | None, call: Call) -> Cell:
    """What `*star` or `**star` passes under a key, or under any."""
    part = py.cell(None, call.frame)
    py.read_item(star, key, part, call.node, call.frame)
    if star.role != Role.EXPRESSION:
        return part
    passed = py.cell(star.node, call.frame, Role.SPLAT)
    part.copy_to(passed)
    py.code.splats[passed] = star
    return passed


def call_from_outside(py: Interpreter, function: Function, receiver: Value | None, stage: Stage, live: bool) -> Frame:
    """Follow a function that nothing in the project calls."""
    frame = frame_for(py, function, stage, live)
    for position, (name, cell) in enumerate(frame.parameters.items()):
        if position == 0 and receiver is not None and cell.role == Role.PARAMETER:
            cell.add(receiver)
            continue
        if name in function.defaults:
            function.defaults[name].copy_to(cell)
        box = next((value for value in cell.values if isinstance(value, Box)), None)
        given = box.extra if box and cell.role != Role.PARAMETER else cell
        annotation = dotted(getattr(cell.node, "annotation", None)) or ""
        if annotation in _PLAIN_TYPES:
            given.add(_PLAIN_TYPES[annotation])
            continue
        given.add(UNKNOWN if live else INPUT)
        if not live:
            py.domain.from_outside(given, annotation)
    return frame


def call_unknown(py: Interpreter, call: Call) -> None:
    """A call of code that cannot be seen. It may do anything with its arguments."""
    if not call.first_time(UNKNOWN):
        return
    call.result.add(UNKNOWN if call.frame.live else INPUT)
    arguments = [*call.args, *call.keywords.values()]
    py.code.escapes.extend(arguments)
    py.code.unseen_calls.append(call)
    if call.frame.live:
        given = (*arguments, *call.stars, *call.double_stars)
        py.code.hidden_steps.extend((cell, call.result) for cell in given if not cell.is_constant)
    for argument in arguments:
        argument.watch(lambda value: py.behaviour(value).escape(value, call))


def _call_back(py: Interpreter, value: Value, call: Call) -> None:
    """Code that cannot be seen may call the functions that it is given."""
    if call.first_time(value):
        inner = call.inner([], py.cell())
        inner.stars = [call.keywords.get("args") or py.boxed("list", extra=py.unknown)]
        py.invoke(value, inner)


class FunctionBehaviour(Behaviour[Interpreter, Function]):
    def call(self, value: Function, call: Call) -> None:
        call_function(self.py, value, call)

    def read(self, value: Function, owner: Cell, name: str, into: Cell, frame: Frame) -> None:
        self.py.attached(value, name).copy_to(into)
        self.py.when_settled(lambda: None if into.values else into.add(UNKNOWN))

    def write(self, value: Function, owner: Cell, name: str, store: Store) -> None:
        store.value.copy_to(self.py.attached(value, name))

    def escape(self, value: Function, call: Call) -> None:
        _call_back(self.py, value, call)


class PartialBehaviour(Behaviour[Interpreter, Partial]):
    def call(self, value: Partial, call: Call) -> None:
        if isinstance(value.target, Function):
            if value.receiver is not None:
                self.py.behaviour(value.receiver).used(value.receiver, value.target.name, call)
            call_function(self.py, value.target, call, value)
        elif call.first_time(value) and len(call.args) < 16:
            args, keywords = [*value.args, *call.args], {**value.keywords, **call.keywords}
            self.py.invoke(value.target, replace(call, args=args, keywords=keywords, written=False, done=set()))

    def escape(self, value: Partial, call: Call) -> None:
        _call_back(self.py, value, call)
