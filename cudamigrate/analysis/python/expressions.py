"""Give every expression a cell."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from cudamigrate.analysis.python.behaviour import Arithmetic, Item
from cudamigrate.analysis.python.containers import merge_into
from cudamigrate.analysis.python.model import (
    NONE,
    NUMBER,
    TEXT,
    Call,
    Cell,
    Class,
    External,
    Function,
    FunctionNode,
    Instance,
    Role,
)
from cudamigrate.analysis.python.narrowing import narrowed
from cudamigrate.analysis.python.scope import Scope
from cudamigrate.analysis.python.values import Box, Super, constant_key
from cudamigrate.analysis.syntax import dotted, last_name


class Expressions(Scope):
    owner: Class | None = None
    """The class whose body is being followed."""

    def value(self, node: ast.expr) -> Cell:
        cell = _HANDLERS.get(type(node), Expressions._other)(self, node)
        refine = self.py.refine
        return cell if refine is None else refine(node, self.frame, cell)

    def assign(self, target: ast.expr, value: Cell) -> None:
        raise NotImplementedError

    def new(self, node: ast.AST) -> Cell:
        return self.py.cell(node, self.frame, Role.EXPRESSION)

    def _other(self, node: ast.expr) -> Cell:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.value(child)
        return self.py.unknown

    def _constant(self, node: ast.Constant) -> Cell:
        if isinstance(node.value, str):
            return self.py.constant(self.py.domain.text(node, self.frame, self.guard))
        return self.py.constant(NONE if node.value is None else NUMBER)

    def _text(self, node: ast.JoinedStr) -> Cell:
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                self.value(part.value)
        return self.py.constant(TEXT)

    def _name(self, node: ast.Name) -> Cell:
        bound = self.lookup(node.id)
        if bound.is_constant:
            return bound
        cell = self.new(node)
        bound.copy_to(cell)
        return cell

    def owner_of(self, node: ast.Attribute) -> Cell:
        base = node.value
        if type(base) is ast.Name and base.id == "self" and "self" in self.names:
            return self.names["self"]
        return self.value(base)

    def _external_member(self, owner: Cell, name: str) -> Cell | None:
        if owner.is_constant:
            (value,) = owner.values
            if type(value) is External:
                return self.py.constant(self.py.member_of(value, name))
        return None

    def _attribute(self, node: ast.Attribute) -> Cell:
        owner = self.owner_of(node)
        if member := self._external_member(owner, node.attr):
            self.py.domain.outside_attribute(node, self.frame, self.guard)
            return member
        self.py.domain.attribute(node, node.attr, owner, self.frame)
        cell = self.new(node)
        self.py.read_attribute(owner, node.attr, cell, self.frame)
        return cell

    def indices(self, node: ast.expr) -> list[Cell]:
        """The indices of a subscript that are no constants."""
        if isinstance(node, ast.Tuple):
            return [cell for element in node.elts for cell in self.indices(element)]
        cell = self.value(node)
        return [] if cell.is_constant else [cell]

    def _subscript(self, node: ast.Subscript) -> Cell:
        py, owner, cell = self.py, self.value(node.value), self.new(node)
        item = Item(owner, constant_key(node.slice), cell, node, self.frame, self.indices(node.slice))
        owner.watch(lambda value: py.behaviour(value).subscript(value, item))
        return cell

    def _binary(self, node: ast.BinOp) -> Cell:
        return self.operate(node, node.op, self.value(node.left), self.value(node.right))

    def operate(self, node: ast.AST, operator: ast.AST, left: Cell, right: Cell) -> Cell:
        if left.is_constant and (right.is_constant or TEXT in left.values):
            return left if NUMBER in left.values or TEXT in left.values else self.py.unknown
        cell = self.new(node) if isinstance(node, ast.expr) else self.py.cell(node, self.frame)
        cell.marks |= self.marks
        self.py.operate(Arithmetic(node, operator, left, right, cell, self.frame))
        return cell

    def _compare(self, node: ast.Compare) -> Cell:
        left, *others = (self.value(operand) for operand in (node.left, *node.comparators))
        if isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn) or NONE in others[0].values:
            return self.py.constant(NUMBER)
        return self.operate(node, node.ops[0], left, others[0])

    def _unary(self, node: ast.UnaryOp) -> Cell:
        operand = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            return self.py.domain.negated(operand) or self.py.constant(NUMBER)
        return self.operate(node, node.op, operand, self.py.constant(NUMBER))

    def _either(self, node: ast.BoolOp) -> Cell:
        cell, before = self.new(node), self.names
        self.names = dict(before)
        for operand in node.values:
            self.value(operand).copy_to(cell)
            self.assume(operand, isinstance(node.op, ast.And))
        self.names = {**self.names, **before}
        return cell

    def _conditional(self, node: ast.IfExp) -> Cell:
        guard, followed, decisive = self.py.domain.branch(node, self.value(node.test), self.frame)
        cell, names, outer = self.new(node), self.names, self.guard
        for outcome, branch in ((True, node.body), (False, node.orelse)):
            if outcome == followed or not decisive:
                self.names, self.guard = dict(names), guard or outer
                self.assume(node.test, outcome)
                self._as_tested(branch, node.test, outcome).copy_to(cell)
        self.names, self.guard = names, outer
        return cell

    def _as_tested(self, branch: ast.expr, test: ast.expr, outcome: bool) -> Cell:
        """In `f(a[k]) if has_type(a[k]) else a[k]`, the last lacks that type. Names are narrowed by `assume`."""
        cell = self.value(branch)
        if isinstance(test, ast.Call) and isinstance(branch, ast.Subscript | ast.Attribute) and len(test.args) == 1:
            tested = self.py.domain.type_tested_by(last_name(test.func))
            if tested and not cell.is_constant and ast.dump(test.args[0]) == ast.dump(branch):
                return narrowed(self.py, cell, tested, outcome, self.frame)
        return cell

    def _sequence(self, node: ast.Tuple | ast.List | ast.Set) -> Cell:
        py, cell = self.py, self.new(node)
        box = py.box(type(node).__name__.lower(), cell)
        in_order = not isinstance(node, ast.Set) and len(node.elts) <= 32
        for position, element in enumerate(node.elts):
            if isinstance(element, ast.Starred):
                in_order = False
                py.iterate(self.value(element.value), element, self.frame).copy_to(box.extra)
            else:
                self.value(element).copy_to(box.slot(position) if in_order else box.extra)
        box.size = len(node.elts) if in_order and node.elts else None
        return cell

    def _dict(self, node: ast.Dict) -> Cell:
        py, cell = self.py, self.new(node)
        box = py.box("dict", cell)
        assert box.keys is not None
        written = {constant_key(key) for key in node.keys if key is not None}
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                merge_into(py, self.value(value), box, written)
                continue
            self.value(key).copy_to(box.keys)
            constant = constant_key(key) if len(node.keys) <= 64 else None
            self.value(value).copy_to(box.extra if constant is None else box.slot(constant))
        return cell

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Cell:
        py, cell, names = self.py, self.new(node), self.names
        self.publish()
        self.names = dict(names)
        for clause in node.generators:
            self.assign(clause.target, py.iterate(self.value(clause.iter), clause.iter, self.frame))
            for condition in clause.ifs:
                self.value(condition)
                self.assume(condition, True)
        if isinstance(node, ast.DictComp):
            box = py.box("dict", cell, extra=self.value(node.value))
            assert box.keys is not None
            self.value(node.key).copy_to(box.keys)
        else:
            py.box("iterator" if isinstance(node, ast.GeneratorExp) else "list", cell, extra=self.value(node.elt))
        self.names = names
        return cell

    def _named(self, node: ast.NamedExpr) -> Cell:
        cell = self.value(node.value)
        self.bind(node.target.id, cell)
        return cell

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> Cell:
        py, returns = self.py, self.frame.returns
        if node.value is not None and returns is not None:
            item = self.value(node.value)
            if isinstance(node, ast.YieldFrom):
                item = py.iterate(item, node, self.frame)
            made = next((v for v in returns.values if isinstance(v, Box) and v.kind == "generator"), None)
            item.copy_to((made or py.box("generator", returns)).extra)
        return py.unknown

    def function(self, node: FunctionNode) -> Cell:
        arguments = node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        pairs = [
            *zip(positional[len(positional) - len(arguments.defaults) :], arguments.defaults, strict=True),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        defaults = {argument.arg: self.value(default) for argument, default in pairs if default is not None}
        decorators = tuple(self._decorator(item) for item in getattr(node, "decorator_list", ()))
        function = Function(
            node, self.frame, None if isinstance(node, ast.Lambda) else self.owner, decorators, defaults
        )
        self.py.code.functions.append(function)
        self.is_watched = True
        return self.py.constant(function)

    def _decorator(self, node: ast.expr) -> str:
        name = dotted(node.func if isinstance(node, ast.Call) else node) or "?"
        first, dot, rest = name.partition(".")
        cell = self.lookup(first)
        value = next(iter(cell.values)) if cell.is_constant else None
        return value.name.removeprefix("builtins.") + dot + rest if isinstance(value, External) else name

    def _super(self, node: ast.Call) -> Cell | None:
        function = self.frame.function
        if function is None or function.owner is None or not self.frame.parameters:
            return None
        cell, owner = self.new(node), function.owner
        next(iter(self.frame.parameters.values())).watch(
            lambda value: cell.add(Super(value, owner)) if isinstance(value, Instance) else None
        )
        return cell

    def _written_call(self, node: ast.Call) -> Call:
        call = Call(node, self.frame, self.new(node), [], guard=self.guard, marks=self.marks, written=True)
        call.stage = self.stage
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                call.stars.append(self.value(argument.value))
            elif call.stars:
                call.stars.append(self.py.boxed("list", extra=self.value(argument)))
            else:
                call.args.append(self.value(argument))
        for keyword in node.keywords:
            if keyword.arg is None:
                call.double_stars.append(self.value(keyword.value))
            else:
                call.keywords[keyword.arg] = self.value(keyword.value)
        call.result.marks |= self.marks
        self.frame.calls.append(call)
        return call

    def _call(self, node: ast.Call) -> Cell:
        py, function = self.py, node.func
        receiver = callee = None
        if type(function) is ast.Attribute:
            receiver = self.owner_of(function)
            callee = self._external_member(receiver, function.attr)
        elif type(function) is ast.Name and function.id == "super":
            return self._super(node) or py.unknown
        else:
            callee = self.value(function)
        call = self._written_call(node)
        if callee is None:
            assert receiver is not None and isinstance(function, ast.Attribute)
            name, call.receiver = function.attr, receiver
            if name in py.defined_names:
                self.publish()
            receiver.watch(lambda value: py.behaviour(value).call_method(value, name, call))
            return call.result
        if callee.is_constant and type(outside := next(iter(callee.values))) is External:
            if answer := py.outside.answer_of(outside.name):
                return py.constant(answer)
        else:
            self.publish()
        call.callee = callee
        py.call(callee, call)
        return call.result


_HANDLERS: dict[type, Callable[[Expressions, Any], Cell]] = {
    ast.Constant: Expressions._constant,
    ast.JoinedStr: Expressions._text,
    ast.Name: Expressions._name,
    ast.Attribute: Expressions._attribute,
    ast.Subscript: Expressions._subscript,
    ast.BinOp: Expressions._binary,
    ast.Compare: Expressions._compare,
    ast.UnaryOp: Expressions._unary,
    ast.BoolOp: Expressions._either,
    ast.IfExp: Expressions._conditional,
    ast.Dict: Expressions._dict,
    ast.NamedExpr: Expressions._named,
    ast.Lambda: Expressions.function,
    ast.Call: Expressions._call,
    ast.Await: lambda expressions, node: expressions.value(node.value),
    **dict.fromkeys((ast.Tuple, ast.List, ast.Set), Expressions._sequence),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp), Expressions._comprehension),
    **dict.fromkeys((ast.Yield, ast.YieldFrom), Expressions._yield),
}
