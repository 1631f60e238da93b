"""The functions that reach attributes and modules by name."""

from __future__ import annotations

import ast
import re

from cudamigrate.analysis.python.classes import any_field, read_member
from cudamigrate.analysis.python.model import UNKNOWN, Call, Class, External, Function, Instance, Value
from cudamigrate.analysis.python.values import Package
from cudamigrate.analysis.syntax import dotted
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.library import Functions, Library


def _namespace_values(engine: Engine, call: Call, package: Package | None) -> None:
    """A name chosen at run time may be any class of that namespace, or any function of another file's."""
    wanted = (Class,) if package is None else (Class, Function)
    found = engine.cell()
    engine.imports.all_members(package or call.frame.file, found)
    found.watch(lambda value: call.result.add(value) if isinstance(value, wanted) else None)


def _getattr(engine: Engine, call: Call, function: str) -> None:
    if len(call.args) < 2:
        return
    owner, name = call.args[0], call.literal(1)
    for default in call.args[2:]:
        default.copy_to(call.result)
    if _is_this_module(owner.node):
        _namespace_values(engine, call, None)
    elif isinstance(name, str):
        _note_name(engine, call)
        engine.read_attribute(owner, name, call.result, call.frame)
    else:
        owner.watch(lambda value: _any_attribute(engine, call, value))


def _is_this_module(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Subscript) and (dotted(node.value), dotted(node.slice)) == ("sys.modules", "__name__")


def _any_attribute(engine: Engine, call: Call, owner: Value) -> None:
    if isinstance(owner, Package):
        _namespace_values(engine, call, owner)
    elif isinstance(owner, External):
        call.result.add(engine.member_of(owner, "?"))
    elif isinstance(owner, Instance) and owner.cls is not None:
        any_field(engine, owner.cls).copy_to(call.result)
        start = _leading_text(call.argument_node(1))
        for name in dict.fromkeys(name for cls in owner.cls.lineage()[0] for name in cls.members) if start else ():
            if name.startswith(start):
                read_member(engine, owner.cls, owner, name, call.result, call.frame)
    else:
        call.result.add(UNKNOWN)


def _note_name(engine: Engine, call: Call) -> None:
    name, node = call.literal(1), call.argument_node(1)
    if isinstance(name, str) and node is not None:
        engine.domain.attribute(node, name, call.args[0], call.frame)


def _setattr(engine: Engine, call: Call, function: str) -> None:
    if len(call.args) == 3:
        name = call.literal(1)
        _note_name(engine, call)
        engine.write_attribute(
            call.args[0], name if isinstance(name, str) else "*", call.args[2], call.node, call.frame
        )


def _vars(engine: Engine, call: Call, name: str) -> None:
    if call.args:
        engine.read_attribute(call.args[0], "__dict__", call.result, call.frame)


def _type(engine: Engine, call: Call, name: str) -> None:
    def arrives(value: Value) -> None:
        call.result.add(value.cls if isinstance(value, Instance) and value.cls else UNKNOWN)

    (call.args[0] if len(call.args) == 1 else engine.unknown).watch(arrives)


def _import_module(engine: Engine, call: Call, name: str) -> None:
    node = call.argument_node(0, "name")
    start = _leading_text(node)
    if start[:1].isidentifier() and (start.endswith(".") or isinstance(node, ast.Constant)):
        engine.imports.by_name(call.frame.file, start, call.result)
    else:
        call.result.add(UNKNOWN)


def _leading_text(node: ast.expr | None) -> str:
    """`models.` for `"models." + name`, and for the same with an f-string, `%` or `format`."""
    if isinstance(node, ast.Constant):
        return re.split(r"[^\w.]", str(node.value))[0]
    if isinstance(node, ast.JoinedStr) and node.values:
        return _leading_text(node.values[0])
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return _leading_text(node.func.value)
    return _leading_text(node.left) if isinstance(node, ast.BinOp) else ""


def _evaluate(engine: Engine, call: Call, name: str) -> None:
    _namespace_values(engine, call, None)


def _globals(engine: Engine, call: Call, name: str) -> None:
    _namespace_values(engine, call.inner([], engine.box("dict", call.result).extra), None)


LIBRARY = Library(
    functions=[
        Functions("builtins", "getattr", _getattr),
        Functions("builtins", "setattr", _setattr),
        Functions("builtins", "vars", _vars),
        Functions("builtins", "type", _type),
        Functions("builtins", "eval", _evaluate),
        Functions("builtins", "globals", _globals),
        Functions("importlib", "import_module", _import_module),
    ]
)
