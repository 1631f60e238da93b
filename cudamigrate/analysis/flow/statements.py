"""Follow the statements of one frame."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from cudamigrate.analysis.api import tensors
from cudamigrate.analysis.flow import operators
from cudamigrate.analysis.flow.conditions import gpu_sense
from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.expressions import Expressions
from cudamigrate.analysis.flow.frames import File, Frame, Guard, Phase
from cudamigrate.analysis.flow.graph import NONE, Cell, Role, Value
from cudamigrate.analysis.flow.scope import Names
from cudamigrate.analysis.flow.values import Class, External, Instance, Package
from cudamigrate.analysis.syntax import dotted, inner_statements

Importer = Callable[[File, str, int, bool], Value]
"""Gives what `file` imports under a dotted name and level: the whole name, or else only its first part."""

_MODULE_MOVES = ("cpu", "cuda", "to")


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


def _filled_name(call: ast.Call) -> ast.Name | None:
    """The variable that a statement such as `nn.init.normal_(w)` or `w.data.uniform_()` fills."""
    if not isinstance(call.func, ast.Attribute):
        return None
    target = call.func.value
    if call.args and call.func.attr.rstrip("_") in tensors.INITIALISERS and (dotted(target) or "").endswith("init"):
        target = call.args[0]
    elif call.func.attr not in tensors.FILLS:
        return None
    if isinstance(target, ast.Attribute) and target.attr == "data":
        target = target.value
    return target if isinstance(target, ast.Name) else None


class Statements(Expressions):
    def __init__(self, engine: Engine, frame: Frame, importer: Importer) -> None:
        super().__init__(engine, frame)
        self._importer = importer
        self._exits: list[list[Names]] = []
        self._has_pins = frame.file.has_directives

    def follow(self) -> None:
        node, returns = self.frame.body, self.frame.returns
        if isinstance(node, ast.Lambda):
            assert returns is not None
            self.engine.copy(self.value(node.body), returns)
        else:
            assert isinstance(node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef)
            self.block(node.body)
        self.publish()

    def block(self, body: list[ast.stmt]) -> bool:
        """Whether control can reach the end of it."""
        for statement in body:
            handler = _HANDLERS.get(type(statement))
            if self._has_pins:
                self.phase = Phase.HOST if self.frame.file.pinned(statement) else None
            if handler is not None and handler(self, statement) is False:
                return False
        return True

    def assign(self, target: ast.expr, value: Cell) -> None:
        engine = self.engine
        if isinstance(target, ast.Name):
            self.bind(target.id, value, target)
        elif isinstance(target, ast.Attribute):
            owner = self.owner_of(target)
            self.note_attribute(target, owner)
            stored = engine.cell(target, self.frame, Role.TARGET)
            engine.copy(value, stored)
            engine.write_attribute(owner, target.attr, stored, target, self.frame)
        elif isinstance(target, ast.Subscript):
            operators.store(engine, self.value(target.value), self.indices(target.slice), value, target, self.frame)
        elif isinstance(target, ast.Tuple | ast.List):
            for element, part in zip(target.elts, operators.unpack(engine, value, target, self.frame), strict=True):
                self.assign(element.value if isinstance(element, ast.Starred) else element, part)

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
        result = self.value(node.value)
        if not isinstance(node.value, ast.Call):
            return
        filled, function = _filled_name(node.value), node.value.func
        if filled is not None and filled.id in self.names:
            self.bind(filled.id, self.names[filled.id], filled, Role.REFILLED)
        elif isinstance(function, ast.Attribute) and function.attr in _MODULE_MOVES:
            name = dotted(function.value)
            if name in self.names and name != "self":
                self._move_module(name, result)

    def _move_module(self, name: str, moved: Cell) -> None:
        """`model.cpu()` as a statement changes where the name's module is; for anything else it changes nothing."""
        engine, before = self.engine, self.names[name]
        after = engine.cell(None, self.frame)
        engine.link(before, after)
        engine.watch(before, lambda v: None if isinstance(v, Instance) and v.is_module else engine.add(after, v))
        engine.watch(moved, lambda v: engine.add(after, v) if isinstance(v, Instance) else None)
        self.names[name] = after
        self.changed(name)

    def _return(self, node: ast.Return) -> bool:
        value = self.engine.constant(NONE) if node.value is None else self.value(node.value)
        if self.frame.returns is not None:
            self.engine.copy(value, self.frame.returns)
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
        if gpu_sense(node.test) > 0:
            self.guard = Guard(node.test, test, self.frame)

    def _if(self, node: ast.If) -> bool:
        guard, on_gpu, decisive = self.gpu_branch(node, self.value(node.test))
        before, outer, ends = self.names, self.guard, {}
        for outcome, body in ((True, node.body), (False, node.orelse)):
            if outcome == on_gpu or not decisive:
                self.names, self.guard = dict(before), guard or outer
                self.assume(node.test, outcome)
                if self.block(body):
                    ends[outcome] = self.names
        # What follows `if not torch.cuda.is_available(): return` runs on a GPU only.
        self.guard = guard if guard and not decisive and list(ends) == [on_gpu] else outer
        self.join(list(ends.values()) or [before])
        return bool(ends)

    def _loop(self, node: ast.For | ast.While) -> bool:
        engine = self.engine
        item = None if isinstance(node, ast.While) else engine.iterate(self.value(node.iter), node.iter, self.frame)
        heads = {name: engine.cell(None, self.frame) for name in dict.fromkeys(_assigned(node.body))}
        for name, head in heads.items():
            if name in self.names or name in self.foreign:
                engine.copy(self.lookup(name), head)
            self.names[name] = head
            self.changed(name)
        before = dict(self.names)
        if isinstance(node, ast.While):
            self.value(node.test)
        else:
            assert item is not None
            self.assign(node.target, item)
        self._exits.append([])
        ends = [self.names] * self.block(node.body) + self._exits.pop()
        for names in ends:
            for name, head in heads.items():
                engine.copy(names.get(name, head), head)
        self.join([before, *({**names, **heads} for names in ends)])
        for name in heads:
            self.changed(name)
        self.block(node.orelse)
        return True

    def _with(self, node: ast.With) -> bool:
        outer = self.no_grad
        for item in node.items:
            context = self.value(item.context_expr)
            if isinstance(item.context_expr, ast.Call):
                self.no_grad |= (dotted(item.context_expr.func) or "").endswith(("no_grad", "inference_mode"))
            if item.optional_vars is not None:
                self.assign(item.optional_vars, context)
        goes_on = self.block(node.body)
        self.no_grad = outer
        return goes_on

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
        imported = dict(ends[0]) if ends and imports_only else {}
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
        if self.owner is None:
            self.bind(name, value)
        elif not any(d.endswith((".setter", ".deleter")) for f in value.values for d in getattr(f, "decorators", ())):
            self.names[name] = value

    def _function(self, node: ast.FunctionDef) -> None:
        self._define(node.name, self.function(node))

    def _class(self, node: ast.ClassDef) -> None:
        cls = Class(node, self.frame, [self.value(base) for base in node.bases])
        self.engine.facts.classes.append(cls)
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
        self._define(node.name, self.engine.constant(cls))

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = self._importer(self.frame.file, alias.name, 0, alias.asname is not None)
            self.bind(alias.asname or alias.name.partition(".")[0], self.engine.constant(module))

    def _import_from(self, node: ast.ImportFrom) -> None:
        engine, file = self.engine, self.frame.file
        module = self._importer(file, node.module or "", node.level, True)
        for alias in node.names:
            if alias.name == "*":
                file.stars.append(module)
                continue
            cell = engine.unknown
            if isinstance(module, External):
                cell = self._external_member(engine.constant(module), alias.name) or cell
                file.libraries.add(f"{module.name}.{alias.name}")
            elif isinstance(module, Package):
                self._importer(file, f"{node.module or ''}.{alias.name}".lstrip("."), node.level, True)
                cell = engine.cell(alias, self.frame)
                engine.member(module, alias.name, cell)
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
