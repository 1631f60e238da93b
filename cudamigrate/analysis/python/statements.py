"""Follow the statements of one frame."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from cudamigrate.analysis.python.behaviour import Item
from cudamigrate.analysis.python.expressions import Expressions
from cudamigrate.analysis.python.interpreter import Interpreter
from cudamigrate.analysis.python.model import (
    NONE,
    Call,
    Cell,
    Class,
    External,
    Frame,
    Instance,
    Role,
    Stage,
    Value,
)
from cudamigrate.analysis.python.registration import announce_subclass, decorate
from cudamigrate.analysis.python.scope import Names
from cudamigrate.analysis.python.values import Box, Package, constant_key, setter_of
from cudamigrate.analysis.syntax import dotted, inner_statements


def enter(py: Interpreter, frame: Frame) -> None:
    try:
        Statements(py, frame).follow()
    except RecursionError:
        py.code.too_deep.append(frame.file)


def _target_names(target: ast.expr) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Tuple | ast.List):
        for element in target.elts:
            yield from _target_names(element)
    elif isinstance(target, ast.Starred):
        yield from _target_names(target.value)


def _assigned(body: list[ast.stmt]) -> Iterator[str]:
    for statement in inner_statements(body):
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                yield from _target_names(target)
        elif isinstance(statement, ast.AugAssign | ast.AnnAssign | ast.For):
            yield from _target_names(statement.target)


def _is_generator(returns: Cell) -> bool:
    return any(isinstance(value, Box) and value.kind == "generator" for value in returns.values)


class Statements(Expressions):
    def __init__(self, py: Interpreter, frame: Frame) -> None:
        super().__init__(py, frame)
        self._exits: list[list[Names]] = []
        self._has_pins = frame.file.has_directives

    def follow(self) -> None:
        node, returns = self.frame.body, self.frame.returns
        if isinstance(node, ast.Lambda):
            assert returns is not None
            self.value(node.body).copy_to(returns)
        else:
            assert isinstance(node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef)
            if self.block(node.body) and returns is not None and not _is_generator(returns):
                returns.add(NONE)
        self.publish()

    def block(self, body: list[ast.stmt]) -> bool:
        """Whether control can reach the end of it."""
        for statement in body:
            handler = _HANDLERS.get(type(statement))
            if self._has_pins:
                self.stage = Stage.HOST if self.frame.file.pinned(statement) else None
            if handler is not None and handler(self, statement) is False:
                return False
        return True

    def assign(self, target: ast.expr, value: Cell) -> None:
        py = self.py
        if isinstance(target, ast.Name):
            self.bind(target.id, value, target)
        elif isinstance(target, ast.Attribute):
            owner = self.owner_of(target)
            py.domain.attribute(target, target.attr, owner, self.frame)
            stored = py.cell(target, self.frame, Role.TARGET)
            value.copy_to(stored)
            py.write_attribute(owner, target.attr, stored, target, self.frame)
        elif isinstance(target, ast.Subscript):
            owner = self.value(target.value)
            item = Item(owner, constant_key(target.slice), value, target, self.frame, self.indices(target.slice))
            owner.marks |= py.domain.written
            owner.watch(lambda held: py.behaviour(held).store(held, item))
        elif isinstance(target, ast.Tuple | ast.List):
            for element, part in zip(target.elts, self._unpack(value, target), strict=True):
                self.assign(element.value if isinstance(element, ast.Starred) else element, part)

    def _unpack(self, value: Cell, target: ast.Tuple | ast.List) -> list[Cell]:
        py, count = self.py, len(target.elts)
        star = next((i for i, element in enumerate(target.elts) if isinstance(element, ast.Starred)), count)
        keys = (i if i < star else i - count if i > star else None for i in range(count))
        items = [Item(value, key, py.cell(None, self.frame), target, self.frame) for key in keys]
        results = [py.boxed("list", extra=item.cell) if item.key is None else item.cell for item in items]
        value.watch(lambda held: py.behaviour(held).unpack(held, items))
        return results

    def _assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        if node.value is None:
            return
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        first, source = targets[0], node.value
        if len(targets) == 1 and isinstance(first, ast.Tuple) and isinstance(source, ast.Tuple):
            elements = first.elts + source.elts
            if len(first.elts) == len(source.elts) and not any(isinstance(e, ast.Starred) for e in elements):
                for target, value in zip(first.elts, [self.value(element) for element in source.elts], strict=True):
                    self.assign(target, value)
                return
        value = self.value(source)
        for target in targets:
            self.assign(target, value)

    def _augmented(self, node: ast.AugAssign) -> None:
        self.assign(node.target, self.operate(node, node.op, self.value(node.target), self.value(node.value)))

    def _expression(self, node: ast.Expr) -> None:
        result, domain = self.value(node.value), self.py.domain
        if not isinstance(node.value, ast.Call):
            return
        filled, function = domain.refilled(node.value), node.value.func
        if filled is not None and filled.id in self.names:
            self.bind(filled.id, self.names[filled.id], filled, Role.REFILLED)
        elif isinstance(function, ast.Attribute) and (name := dotted(function.value)) in self.names and name != "self":
            assert name is not None
            if after := domain.changed_receiver(function.attr, self.names[name], result, self.frame):
                self.names[name] = after
                self.changed(name)

    def _return(self, node: ast.Return) -> bool:
        value = self.py.constant(NONE) if node.value is None else self.value(node.value)
        if self.frame.returns is not None:
            value.copy_to(self.frame.returns)
        self.publish()
        return False

    def _raise(self, node: ast.Raise) -> bool:
        return False

    def _jump(self, node: ast.Break | ast.Continue) -> bool:
        if self._exits:
            self._exits[-1].append(dict(self.names))
        return False

    def _assert(self, node: ast.Assert) -> None:
        test = self.value(node.test)
        self.assume(node.test, True)
        self.guard = self.py.domain.asserted(node.test, test, self.frame) or self.guard

    def _if(self, node: ast.If) -> bool:
        guard, followed, decisive = self.py.domain.branch(node, self.value(node.test), self.frame)
        before, outer, ends = self.names, self.guard, {}
        for outcome, body in ((True, node.body), (False, node.orelse)):
            if outcome == followed or not decisive:
                self.names, self.guard = dict(before), guard or outer
                self.assume(node.test, outcome)
                if self.block(body):
                    ends[outcome] = self.names
        # What follows `if not wanted: return` is guarded too.
        self.guard = guard if guard and not decisive and list(ends) == [followed] else outer
        self.join(list(ends.values()) or [before])
        return bool(ends)

    def _loop(self, node: ast.For | ast.While) -> bool:
        py = self.py
        item = None if isinstance(node, ast.While) else py.iterate(self.value(node.iter), node.iter, self.frame)
        heads = {name: py.cell(None, self.frame) for name in dict.fromkeys(_assigned(node.body))}
        for name, head in heads.items():
            if name in self.names or name in self.foreign:
                self.lookup(name).copy_to(head)
            self.names[name] = head
            self.changed(name)
        before = dict(self.names)
        if isinstance(node, ast.While):
            self.value(node.test)
        else:
            assert item is not None
            self.assign(node.target, item)
        self._exits.append([])
        goes_on = self.block(node.body)
        ends = [self.names] * goes_on + self._exits.pop()
        is_left = isinstance(node, ast.While) and any(isinstance(s, ast.Break) for s in inner_statements(node.body))
        for names in ends:
            for name, head in heads.items():
                names.get(name, head).copy_to(head)
        self.join([before, *({**names, **heads} for names in ends)])
        for name in heads:
            self.changed(name)
        self.block(node.orelse)
        return is_left or not (isinstance(node, ast.While) and getattr(node.test, "value", None) in (True, 1))

    def _with(self, node: ast.With) -> bool:
        outer = self.marks
        for item in node.items:
            context = self._entered(self.value(item.context_expr), item.context_expr)
            self.marks |= self.py.domain.marks_under(item.context_expr)
            if item.optional_vars is not None:
                self.assign(item.optional_vars, context)
        goes_on = self.block(node.body)
        self.marks = outer
        return goes_on

    def _entered(self, manager: Cell, node: ast.expr) -> Cell:
        """What a context manager gives its block. One from outside the project is taken to give itself."""
        given = self.py.cell(None, self.frame)

        def arrives(value: Value) -> None:
            if isinstance(value, Instance) and value.cls is not None and value.cls.find("__enter__"):
                self.py.invoke_method(value, "__enter__", Call(node, self.frame, given, []))
                self.py.invoke_method(value, "__exit__", Call(node, self.frame, self.py.cell(), []))
            else:
                manager.link_to(given)
                given.add(value)

        manager.watch(arrives)
        return given

    def _alternatives(self, bodies: list[list[ast.stmt]], before: Names) -> list[Names]:
        ends = []
        for body in bodies:
            self.names = dict(before)
            if self.block(body):
                ends.append(self.names)
        return ends

    def _try(self, node: ast.Try) -> bool:
        before = self.names
        ends = self._alternatives([node.body + node.orelse], before)
        imports_only = all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in node.body)
        succeeds = imports_only and not any(self.py.imports.is_missing(self.frame.file, s) for s in node.body)
        imported = dict(ends[0]) if ends and succeeds else {}
        ends += self._alternatives([handler.body for handler in node.handlers], {**self.names, **before})
        self.join(ends or [before])
        self.names.update(imported)
        return self.block(node.finalbody) and bool(ends)

    def _match(self, node: ast.Match) -> None:
        self.value(node.subject)
        before = self.names
        self.join([before, *self._alternatives([case.body for case in node.cases], before)])

    def _declare(self, node: ast.Global | ast.Nonlocal) -> None:
        outer = self.frame.file.frame if isinstance(node, ast.Global) else self.frame.outer
        if outer is not None and outer is not self.frame:
            self.foreign.update(dict.fromkeys(node.names, outer))

    def _define(self, name: str, value: Cell) -> None:
        roles = {d.rpartition(".")[2] for function in value.values for d in getattr(function, "decorators", ())}
        if self.owner is None:
            self.bind(name, value)
        elif "setter" in roles:
            self.names[setter_of(name)] = value
        elif "deleter" not in roles:
            self.names[name] = value

    def _function(self, node: ast.FunctionDef) -> None:
        self._define(node.name, self._decorated(node, self.function(node)))

    def _decorated(self, node: ast.FunctionDef | ast.ClassDef, defined: Cell) -> Cell:
        """Only the project's own decorators are looked at."""
        for expression in node.decorator_list:
            root = (dotted(getattr(expression, "func", expression)) or "").partition(".")[0]
            if root in self.frame.file.frame.bindings and not self._is_from_outside(root):
                decorate(self.py, self.value(expression), defined, expression, self.frame)
        return defined

    def _is_from_outside(self, name: str) -> bool:
        return any(isinstance(value, External) for value in self.lookup(name).values)

    def _class(self, node: ast.ClassDef) -> None:
        bases = [self.value(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases]
        cls = Class(node, self.frame, bases, self.py.outside.instance_type)
        self.py.code.classes.append(cls)
        self.publish()
        names, outer, bindings, watched = self.names, self.owner, self.frame.bindings, self.is_watched
        self.names, self.owner, self.frame.bindings = dict(names), cls, {}
        for statement in node.body:
            self.is_watched = False
            self.block([statement])
        cls.members = {name: cell for name, cell in self.names.items() if names.get(name) is not cell}
        self.names, self.owner, self.frame.bindings, self.is_watched = names, outer, bindings, True
        if not watched:
            for name in names:
                self.changed(name)
        self._define(node.name, self._decorated(node, self.py.constant(cls)))
        if bases and "__init_subclass__" in self.py.defined_names:
            self.py.when_settled(lambda: announce_subclass(self.py, cls))

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = self.py.imports.module(self.frame.file, alias.name, 0, alias.asname is not None)
            self.bind(alias.asname or alias.name.partition(".")[0], self.py.constant(module))

    def _import_from(self, node: ast.ImportFrom) -> None:
        py, file = self.py, self.frame.file
        module = self.py.imports.module(file, node.module or "", node.level, True)
        for alias in node.names:
            if alias.name == "*":
                file.stars.append(module)
                continue
            cell = py.unknown
            if isinstance(module, External):
                cell = self._external_member(py.constant(module), alias.name) or cell
                file.libraries.add(f"{module.name}.{alias.name}")
            elif isinstance(module, Package):
                self.py.imports.module(file, f"{node.module or ''}.{alias.name}".lstrip("."), node.level, True)
                cell = py.cell(alias, self.frame)
                py.imports.member(module, alias.name, cell)
            self.bind(alias.asname or alias.name, cell)


_HANDLERS: dict[type, Callable[[Statements, Any], bool | None]] = {
    ast.Expr: Statements._expression,
    ast.AugAssign: Statements._augmented,
    ast.Return: Statements._return,
    ast.Raise: Statements._raise,
    ast.Assert: Statements._assert,
    ast.If: Statements._if,
    ast.Match: Statements._match,
    ast.ClassDef: Statements._class,
    ast.Import: Statements._import,
    ast.ImportFrom: Statements._import_from,
    **dict.fromkeys((ast.Assign, ast.AnnAssign), Statements._assign),
    **dict.fromkeys((ast.Break, ast.Continue), Statements._jump),
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), Statements._loop),
    **dict.fromkeys((ast.With, ast.AsyncWith), Statements._with),
    **dict.fromkeys((ast.Try, ast.TryStar), Statements._try),
    **dict.fromkeys((ast.Global, ast.Nonlocal), Statements._declare),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), Statements._function),
}
