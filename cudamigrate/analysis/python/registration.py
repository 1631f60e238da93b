"""The ways in which a definition hands its function or class to a registry of the project's."""

from __future__ import annotations

import ast

from cudamigrate.analysis.python.interpreter import Interpreter
from cudamigrate.analysis.python.model import Call, Cell, Class, Frame, Function, Value
from cudamigrate.analysis.python.values import Partial
from cudamigrate.analysis.syntax import dotted, inner_statements


def decorate(py: Interpreter, decorator: Cell, defined: Cell, node: ast.AST, frame: Frame) -> None:
    """Run a decorator that only takes note of what it gets. Any other is taken to give something that works alike."""

    def arrives(value: Value) -> None:
        function = value.target if isinstance(value, Partial) else value
        if isinstance(function, Function) and _gives_its_argument_back(function):
            py.invoke(value, Call(node, frame, py.cell(), [defined]))

    decorator.watch(arrives)


def _gives_its_argument_back(function: Function) -> bool:
    if isinstance(function.node, ast.Lambda):
        return False
    parameters = {each.arg for each in function.node.args.args}
    results = [each.value for each in inner_statements(function.node.body) if isinstance(each, ast.Return)]
    return bool(results) and all(dotted(result) in parameters for result in results)


def announce_subclass(py: Interpreter, cls: Class) -> None:
    """Call the `__init_subclass__` of its bases."""
    hook = cls.find("__init_subclass__", after=cls)
    if hook is not None:
        py.call(hook, Call(cls.node, cls.frame, py.cell(), [py.constant(cls)]))
