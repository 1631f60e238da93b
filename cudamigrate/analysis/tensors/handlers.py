"""Handlers that many libraries share, so that most of them are a table of names."""

from __future__ import annotations

import ast

from cudamigrate.analysis.python.containers import fill_dict
from cudamigrate.analysis.python.functions import call_unknown
from cudamigrate.analysis.python.model import NUMBER, Call, Cell, Frame, Function, Stage, Value
from cudamigrate.analysis.python.values import Partial
from cudamigrate.analysis.tensors.engine import Engine, Handler
from cudamigrate.analysis.tensors.events import Adoption
from cudamigrate.analysis.tensors.library import names
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import FOREIGN, UNKNOWN_LAYER, Module

TAKES_TEXT = names("""title set_title suptitle xlabel ylabel set_xlabel set_ylabel legend savefig figure format seed
    shape ndim size isscalar squeeze float64 fromiter shuffle""")
"""The functions and methods of host-only libraries that never read a tensor as an array."""


def unseen(engine: Engine, call: Call, name: str) -> None:
    call_unknown(engine, call)


def gives(value: Value) -> Handler:
    return lambda engine, call, name: call.result.add(value)


def passes_through(engine: Engine, call: Call, name: str) -> None:
    """It gives its first argument, or something that stands for it."""
    if call.args:
        call.args[0].copy_to(call.result)
    else:
        call_unknown(engine, call)


def counts(engine: Engine, call: Call, name: str) -> None:
    engine.box("iterator", call.result, extra=engine.constant(NUMBER))


def makes_mapping(engine: Engine, call: Call, name: str) -> None:
    """A dict, or an object whose attributes are its keys."""
    fill_dict(engine, engine.box("dict", call.result), call)


def makes_model(engine: Engine, call: Call, name: str) -> None:
    """A module of which only this is known: it has weights."""
    model = new_module(engine, call, UNKNOWN_LAYER)
    for argument in engine.arguments(call):
        adopt(engine, model, argument, None, call.node, call.frame)


def makes_model_with_fields(engine: Engine, call: Call, name: str) -> None:
    """The same, where its result has its tensors under names, as in `model(x).logits`."""
    makes_model(engine, call, name)
    engine.modules.built[-1].gives_fields = True


def adopt(engine: Engine, parent: Module, children: Cell, name: str | None, node: ast.AST, frame: Frame) -> None:
    def arrives(child: Value) -> None:
        if isinstance(child, Module):
            engine.modules.adoptions.append(Adoption(parent, child, name, node, frame))

    children.watch(arrives)


def new_module(engine: Engine, call: Call, kind: str) -> Module:
    module = Module(None, kind, call.node if isinstance(call.node, ast.Call) else None, call.frame)
    module.on_host = (call.stage or call.frame.stage) is Stage.HOST
    engine.modules.built.append(module)
    call.result.add(module)
    return module


def needs_host(library: str) -> Handler:
    """It turns its tensors into arrays, and gives something of its own. Messages call it `library`."""

    def handler(engine: Engine, call: Call, name: str) -> None:
        host_borders(engine, call, name, library)
        call.result.add(FOREIGN)

    return handler


def host_borders(engine: Engine, call: Call, name: str, library: str) -> None:
    if name not in TAKES_TEXT and call.first_time(FOREIGN):
        passed_on = call.keywords.get("args") or call.keywords.get("fargs")
        for argument in (*call.args, *call.stars, *call.keywords.values()):
            if argument is not passed_on:
                engine.border(argument, call.frame, library)
            argument.watch(lambda value: _call_back(engine, value, call, passed_on, library))
        if passed_on is not None:  # Unless a function of the project gets them, the library reads them itself.
            engine.when_settled(lambda: None if call.targets else engine.border(passed_on, call.frame, library))
    if out := call.keywords.get("out"):
        out.marks |= 0 if out.is_constant else Mark.MUTATED


def _call_back(engine: Engine, value: Value, call: Call, given: Cell | None, library: str) -> None:
    """A solver or an animation calls the function that it is given with arrays and numbers, and reads the result."""
    if isinstance(value, Function | Partial) and call.first_time(value):
        inner = call.inner([], engine.cell(None, call.frame))
        own = engine.boxed("list", extra=engine.constant(FOREIGN))
        inner.stars = [own, given] if given else [own]
        engine.invoke(value, inner)
        engine.border(inner.result, call.frame, library)
