"""Give every expression a cell."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import Any

from cudamigrate.analysis.api import layers, libraries
from cudamigrate.analysis.flow import operators
from cudamigrate.analysis.flow.conditions import gpu_sense
from cudamigrate.analysis.flow.facts import AttributeUse
from cudamigrate.analysis.flow.frames import Call, Guard
from cudamigrate.analysis.flow.graph import AVAILABLE, NONE, NUMBER, TEXT, Cell, Mark, Role
from cudamigrate.analysis.flow.scope import Scope
from cudamigrate.analysis.flow.values import Box, Class, DeviceName, External, Function, FunctionNode, Instance, Super
from cudamigrate.analysis.syntax import dotted

_DEVICE_NAME = re.compile(r"cpu|cuda(:\d+)?")
_WATCHED_ATTRIBUTES = layers.NEEDED_FOR_A_MOVE | {"training"}
_MOVES_SOMETHING = re.compile(r"cuda|device|\.to\(|\.cpu\(")


class Expressions(Scope):
    owner: Class | None = None
    """The class whose body is being followed."""

    def value(self, node: ast.expr) -> Cell:
        cell = _HANDLERS.get(type(node), Expressions._other)(self, node)
        observer = self.engine.observer
        return cell if observer is None else observer(node, self.frame, cell)

    def assign(self, target: ast.expr, value: Cell) -> None:
        raise NotImplementedError

    def new(self, node: ast.AST) -> Cell:
        return self.engine.cell(node, self.frame, Role.EXPRESSION)

    def _other(self, node: ast.expr) -> Cell:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.value(child)
        return self.engine.unknown

    def _constant(self, node: ast.Constant) -> Cell:
        if not isinstance(node.value, str):
            return self.engine.constant(NONE if node.value is None else NUMBER)
        if node.value[:1] == "c" and _DEVICE_NAME.fullmatch(node.value):
            name = DeviceName(node.value != "cpu", node, self.frame, self.guard)
            self.engine.facts.device_names.append(name)
            return self.engine.constant(name)
        return self.engine.constant(TEXT)

    def _text(self, node: ast.JoinedStr) -> Cell:
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                self.value(part.value)
        return self.engine.constant(TEXT)

    def _name(self, node: ast.Name) -> Cell:
        bound = self.lookup(node.id)
        if bound.marks & Mark.CONSTANT:
            return bound
        cell = self.new(node)
        self.engine.copy(bound, cell)
        return cell

    def owner_of(self, node: ast.Attribute) -> Cell:
        base = node.value
        if type(base) is ast.Name and base.id == "self" and "self" in self.names:
            return self.names["self"]
        return self.value(base)

    def _external_member(self, owner: Cell, name: str) -> Cell | None:
        if owner.marks & Mark.CONSTANT:
            (value,) = owner.values
            if type(value) is External:
                return self.engine.constant(self.engine.external_member(value, name))
        return None

    def _attribute(self, node: ast.Attribute) -> Cell:
        owner = self.owner_of(node)
        if member := self._external_member(owner, node.attr):
            if node.attr.endswith("Tensor") and (dotted(node.value) or "").endswith("cuda"):
                self.engine.facts.cuda_types.append((node, self.frame, self.guard))
            return member
        self.note_attribute(node, owner)
        cell = self.new(node)
        self.engine.read_attribute(owner, node.attr, cell, self.frame)
        return cell

    def note_attribute(self, node: ast.Attribute, owner: Cell) -> None:
        if node.attr in _WATCHED_ATTRIBUTES:
            self.engine.facts.attributes.append(AttributeUse(node, node.attr, owner, self.frame))

    def indices(self, node: ast.expr) -> list[Cell]:
        """The indices of a subscript that may be tensors."""
        if isinstance(node, ast.Tuple):
            return [cell for element in node.elts for cell in self.indices(element)]
        cell = self.value(node)
        return [] if cell.marks & Mark.CONSTANT else [cell]

    def _subscript(self, node: ast.Subscript) -> Cell:
        owner, cell = self.value(node.value), self.new(node)
        operators.subscript(self.engine, owner, self.indices(node.slice), node, cell, self.frame)
        return cell

    def _binary(self, node: ast.BinOp) -> Cell:
        return self.operate(node, node.op, self.value(node.left), self.value(node.right))

    def operate(self, node: ast.AST, operator: ast.AST, left: Cell, right: Cell) -> Cell:
        if left.marks & Mark.CONSTANT and (right.marks & Mark.CONSTANT or TEXT in left.values):
            return left if NUMBER in left.values or TEXT in left.values else self.engine.unknown
        cell = self.new(node) if isinstance(node, ast.expr) else self.engine.cell(node, self.frame)
        cell.marks |= Mark.DETACHED if self.no_grad else 0
        operators.binary(self.engine, operator, left, right, cell, self.frame)
        return cell

    def _compare(self, node: ast.Compare) -> Cell:
        left, *others = (self.value(operand) for operand in (node.left, *node.comparators))
        if isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn) or NONE in others[0].values:
            return self.engine.constant(NUMBER)
        return self.operate(node, node.ops[0], left, others[0])

    def _unary(self, node: ast.UnaryOp) -> Cell:
        operand = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            return operand if operand.holds_only(AVAILABLE) else self.engine.constant(NUMBER)
        return self.operate(node, node.op, operand, self.engine.constant(NUMBER))

    def _either(self, node: ast.BoolOp) -> Cell:
        cell, before = self.new(node), self.names
        self.names = dict(before)
        for operand in node.values:
            self.engine.copy(self.value(operand), cell)
            self.assume(operand, isinstance(node.op, ast.And))
        self.names = {**self.names, **before}
        return cell

    def gpu_branch(self, node: ast.If | ast.IfExp, test: Cell) -> tuple[Guard | None, bool, bool]:
        """For a test for a GPU: its guard, its outcome on a GPU, and whether the other branch can be passed over."""
        sense = gpu_sense(node.test)
        if not sense and test.holds_only(AVAILABLE):
            sense = -1 if isinstance(node.test, ast.UnaryOp) else 1
        if not sense:
            return None, True, False
        branch = node.body if sense > 0 else node.orelse
        parts = branch if isinstance(branch, list) else [branch]
        refuses = bool(parts) and isinstance(parts[-1], ast.Raise)
        moves = any(_MOVES_SOMETHING.search(self.frame.file.code(part)) for part in parts)
        return Guard(node.test, test, self.frame), sense > 0, moves and not refuses

    def _conditional(self, node: ast.IfExp) -> Cell:
        guard, on_gpu, decisive = self.gpu_branch(node, self.value(node.test))
        cell, names, outer = self.new(node), self.names, self.guard
        for outcome, branch in ((True, node.body), (False, node.orelse)):
            if outcome == on_gpu or not decisive:
                self.names, self.guard = dict(names), guard or outer
                self.assume(node.test, outcome)
                self.engine.copy(self.value(branch), cell)
        self.names, self.guard = names, outer
        return cell

    def _sequence(self, node: ast.Tuple | ast.List | ast.Set) -> Cell:
        engine, cell = self.engine, self.new(node)
        box = engine.box(type(node).__name__.lower(), cell)
        in_order = not isinstance(node, ast.Set) and len(node.elts) <= 32
        for position, element in enumerate(node.elts):
            if isinstance(element, ast.Starred):
                in_order = False
                engine.copy(engine.iterate(self.value(element.value), element, self.frame), box.extra)
            else:
                engine.copy(self.value(element), box.slot(position) if in_order else box.extra)
        box.size = len(node.elts) if in_order and node.elts else None
        return cell

    def _dict(self, node: ast.Dict) -> Cell:
        engine, cell = self.engine, self.new(node)
        box = engine.box("dict", cell)
        assert box.keys is not None
        written = {operators.constant_key(key) for key in node.keys if key is not None}
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                operators.merge_into(engine, self.value(value), box, written)
                continue
            engine.copy(self.value(key), box.keys)
            constant = operators.constant_key(key) if len(node.keys) <= 64 else None
            engine.copy(self.value(value), box.extra if constant is None else box.slot(constant))
        return cell

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Cell:
        engine, cell, names = self.engine, self.new(node), self.names
        self.publish()
        self.names = dict(names)
        for clause in node.generators:
            self.assign(clause.target, engine.iterate(self.value(clause.iter), clause.iter, self.frame))
            for condition in clause.ifs:
                self.value(condition)
                self.assume(condition, True)
        if isinstance(node, ast.DictComp):
            box = engine.box("dict", cell, extra=self.value(node.value))
            assert box.keys is not None
            engine.copy(self.value(node.key), box.keys)
        else:
            engine.box("iterator" if isinstance(node, ast.GeneratorExp) else "list", cell, extra=self.value(node.elt))
        self.names = names
        return cell

    def _named(self, node: ast.NamedExpr) -> Cell:
        cell = self.value(node.value)
        self.bind(node.target.id, cell)
        return cell

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> Cell:
        engine, returns = self.engine, self.frame.returns
        if node.value is not None and returns is not None:
            item = self.value(node.value)
            if isinstance(node, ast.YieldFrom):
                item = engine.iterate(item, node, self.frame)
            made = next((v for v in returns.values if isinstance(v, Box) and v.kind == "generator"), None)
            engine.copy(item, (made or engine.box("generator", returns)).extra)
        return engine.unknown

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
        function.scripted = any(name.startswith("torch.jit.script") for name in decorators)
        self.engine.facts.functions.append(function)
        self.is_watched = True
        return self.engine.constant(function)

    def _decorator(self, node: ast.expr) -> str:
        name = dotted(node.func if isinstance(node, ast.Call) else node) or "?"
        first, dot, rest = name.partition(".")
        cell = self.lookup(first)
        value = next(iter(cell.values)) if cell.marks & Mark.CONSTANT else None
        return value.name.removeprefix("builtins.") + dot + rest if isinstance(value, External) else name

    def _super(self, node: ast.Call) -> Cell | None:
        function = self.frame.function
        if function is None or function.owner is None or not self.frame.parameters:
            return None
        engine, cell, owner = self.engine, self.new(node), function.owner
        engine.watch(
            next(iter(self.frame.parameters.values())),
            lambda value: engine.add(cell, Super(value, owner)) if isinstance(value, Instance) else None,
        )
        return cell

    def _call(self, node: ast.Call) -> Cell:
        engine, function = self.engine, node.func
        receiver = callee = None
        if type(function) is ast.Attribute:
            receiver = self.owner_of(function)
            callee = self._external_member(receiver, function.attr)
        elif type(function) is ast.Name and function.id == "super":
            return self._super(node) or engine.unknown
        else:
            callee = self.value(function)
        call = Call(node, self.frame, self.new(node), [], guard=self.guard, no_grad=self.no_grad, written=True)
        call.phase = self.phase
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                call.stars.append(self.value(argument.value))
            elif call.stars:
                call.stars.append(engine.boxed("list", extra=self.value(argument)))
            else:
                call.args.append(self.value(argument))
        for keyword in node.keywords:
            if keyword.arg is None:
                call.double_stars.append(self.value(keyword.value))
            else:
                call.keywords[keyword.arg] = self.value(keyword.value)
        if self.no_grad:
            call.result.marks |= Mark.DETACHED
        self.frame.calls.append(call)
        if callee is None:
            assert receiver is not None and isinstance(function, ast.Attribute)
            name, call.receiver = function.attr, receiver
            if name in engine.defined_names:
                self.publish()
            engine.watch(receiver, lambda value: engine.invoke_method(value, name, call))
            return call.result
        if callee.marks & Mark.CONSTANT and type(outside := next(iter(callee.values))) is External:
            if outside.name in libraries.AVAILABILITY:
                return engine.constant(AVAILABLE)
        else:
            self.publish()
        engine.call(callee, call)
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
    **dict.fromkeys((ast.Tuple, ast.List, ast.Set), Expressions._sequence),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp), Expressions._comprehension),
    **dict.fromkeys((ast.Yield, ast.YieldFrom), Expressions._yield),
}
