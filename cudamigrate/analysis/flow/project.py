"""Follow a whole project: its programs first, then the code that only outside callers reach."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from cudamigrate.analysis.api import layers, libraries, tensors
from cudamigrate.analysis.flow import attributes
from cudamigrate.analysis.flow.dispatch import Dispatch
from cudamigrate.analysis.flow.frames import File, Frame, Phase
from cudamigrate.analysis.flow.functions import call_from_outside
from cudamigrate.analysis.flow.graph import FEWEST_VALUES, MOST_VALUES, TENSOR, UNKNOWN, Cell, Mark, Role, Value
from cudamigrate.analysis.flow.scope import shared, starred_external
from cudamigrate.analysis.flow.signs import Signs, is_entry_point, runs_a_global_model
from cudamigrate.analysis.flow.statements import Statements
from cudamigrate.analysis.flow.values import Class, Function, Package
from cudamigrate.analysis.flow.witness import Witness
from cudamigrate.sources.layout import Layout, module_path

FULL_DETAIL, HUGE = 1_000_000, 4_000_000
"""Characters of source."""
_DEFINITION = re.compile(r"def (\w+)")
_TOP_LEVEL = re.compile(r"^(?:(?:class|def) (\w+)|(\w+) *[:=])", re.MULTILINE)


class Project(Dispatch):
    def __init__(self, files: Sequence[File], layout: Layout, witness: Witness | None = None) -> None:
        super().__init__()
        self._witness = witness
        self.observer = partial(witness.observe, self) if witness else None
        self.files = files
        self.too_deep: list[File] = []
        self._layout = layout
        self._by_path = {module_path(file.name): file for file in files}
        self._packages: dict[str, Package] = {}
        self._wanted: list[tuple[Package, str, Cell]] | None = []
        # The more code there is, the more of it meets in each dispatcher; this keeps the work in step with the size.
        size = sum(len(file.source.text) for file in files)
        self.most_values = max(FEWEST_VALUES, min(MOST_VALUES, MOST_VALUES * FULL_DETAIL // max(size, 1)))
        self._is_huge = size > HUGE
        self._built: set[Class] = set()
        self._signs = Signs()
        for file in files:
            self.defined_names.update(_DEFINITION.findall(file.source.text))

    def follow(self) -> None:
        for file in self.files:
            self.facts.frames.append(file.frame)
            self.enter(file.frame)
        wanted, self._wanted = self._wanted or [], None
        for package, name, into in wanted:
            self.member(package, name, into)
        self._settle()
        self._follow_datasets()
        self._follow_uncalled(trains=True)
        while self._witness is not None and self._witness.fill_in(self):
            self._settle()
        self._fill_gaps()
        self._infer_tensors()
        self._follow_uncalled(trains=False)

    def _settle(self) -> None:
        self.solve()
        while self.unassigned or self.option_reads:
            attributes.settle_unassigned(self)
            self.solve()

    def enter(self, frame: Frame) -> None:
        try:
            Statements(self, frame, self._import).follow()
        except RecursionError:
            self.too_deep.append(frame.file)

    def _package(self, path: str) -> Package:
        if path not in self._packages:
            self._packages[path] = Package(path)
        return self._packages[path]

    def _import(self, file: File, name: str, level: int, whole: bool) -> Value:
        paths = list(self._layout.imported(file.name, name, level))
        if not paths:
            file.libraries.update((name, name.partition(".")[0]))
            return self.external(name if whole else name.partition(".")[0])
        for imported in filter(None, map(self._by_path.get, paths)):
            file.imports[imported] = None
            imported.importers[file] = None
        return self._package(paths[-1 if whole else 0])

    def defines(self, name: str) -> bool:
        return name in self._top_level_names

    @cached_property
    def _top_level_names(self) -> set[str]:
        return {"".join(found) for file in self.files for found in _TOP_LEVEL.findall(file.source.text)}

    def passes_over(self, function: Function) -> bool:
        return self._is_huge and not self._signs.is_worth_following(function)

    def import_by_name(self, file: File, name: str, into: Cell) -> None:
        for module in self._layout.inside(file.name, name) if name.endswith(".") else [name]:
            self.add(into, self._import(file, module, 0, True))

    def _namespaces(self, start: File | None) -> Iterator[File]:
        """A file, and those whose names it takes with star imports."""
        pending, seen = [start], set()
        while pending:
            file = pending.pop()
            if file is not None and file not in seen:
                seen.add(file)
                yield file
                pending += [self._by_path.get(star.path) for star in file.stars if isinstance(star, Package)]

    def member(self, package: Package, name: str, into: Cell) -> None:
        if self._wanted is not None:
            self._wanted.append((package, name, into))
            return
        path = posixpath.join(package.path, name)
        if path in self._layout.paths:
            self.add(into, self._package(path))
        for file in self._namespaces(self._by_path.get(package.path)):
            if name in file.frame.bindings or name in file.reassigned:
                self.copy(shared(self, file.frame, name), into)
                return
            if found := starred_external(self, file, name):
                self.copy(found, into)
                return
        if path not in self._layout.paths and into.node is not None:
            self.add(into, UNKNOWN)

    def all_members(self, namespace: Package | File, into: Cell) -> None:
        def gather() -> None:
            for file in self._namespaces(
                namespace if isinstance(namespace, File) else self._by_path.get(namespace.path)
            ):
                for name in file.frame.bindings:
                    self.copy(shared(self, file.frame, name), into)

        self.later(gather)

    def _methods(self, cls: Class, *names: str) -> Iterator[Function]:
        for name in names:
            member = cls.find(name)
            yield from (value for value in (member.values if member else ()) if isinstance(value, Function))

    def _follow_datasets(self) -> None:
        """Whoever loads a dataset may do so in workers."""
        for cls in list(self.facts.classes):
            if cls.inherits("torch.utils.data", libraries.IMAGE_DATASETS):
                for method in self._methods(cls, "__getitem__", "__iter__"):
                    if not method.frames and self._signs.is_worth_following(method):
                        call_from_outside(self, method, cls.self_value, Phase.HOST, live=False)
        self._settle()

    def _fill_gaps(self) -> None:
        """An argument whose value was lost is unknown, lest its function be thought to get only what others pass."""
        for frame in list(self.facts.frames):
            for call in frame.callers:
                for argument in (*call.args, *call.keywords.values()):
                    if not argument.values and not any(source.values for source in argument.sources):
                        self.add(argument, UNKNOWN)
        self._settle()

    def _infer_tensors(self) -> None:
        """What unseen code made and a layer takes is a tensor, from where the program names it."""
        pending, seen = list(self.facts.tensor_inputs), set()
        while pending:
            cell = pending.pop()
            if cell in seen or UNKNOWN not in cell.values or cell.marks & Mark.CONSTANT:
                continue
            seen.add(cell)
            method = getattr(getattr(cell.node, "func", None), "attr", None)
            sources = [s for s in cell.sources if UNKNOWN in s.values and (method in tensors.VIEWS or cell in s.copies)]
            if cell.role == Role.TARGET and any(source.role != Role.EXPRESSION for source in sources):
                sources = []
            if sources and not isinstance(cell.node, ast.Attribute | ast.Subscript):
                pending += sources
            elif cell.role in (Role.EXPRESSION, Role.TARGET) and cell.holds_only(UNKNOWN):
                cell.marks |= Mark.OPAQUE | Mark.OBSERVED
                self.add(cell, TENSOR)
        self._settle()

    def _follow_uncalled(self, *, trains: bool) -> None:
        """With `trains`, the uncalled functions that belong to a program; the rest is library code."""
        position, functions = 0, self.facts.functions
        while position < len(functions):
            function, position = functions[position], position + 1
            file, owner = function.outer.file, function.owner
            if function.frames or not (file.stars or file.imports or "torch" in file.libraries):
                continue
            if trains:
                if owner is not None or not (is_entry_point(function) or runs_a_global_model(function)):
                    continue
            elif not self._signs.is_worth_following(function):
                continue
            if owner is not None:
                self._build_unseen(owner)
            if not function.frames:
                receiver = None if owner is None or "staticmethod" in function.decorators else owner.self_value
                receiver_value = owner if "classmethod" in function.decorators else receiver
                call_from_outside(self, function, receiver_value, Phase.MAIN, live=trains)
            self._settle()

    def _build_unseen(self, cls: Class) -> None:
        """A class that the project never builds: its constructor says what its attributes hold."""
        if cls in self._built:
            return
        self._built.add(cls)
        for method in self._methods(cls, "__init__"):
            if not method.frames:
                phase = Phase.BUILD if cls.is_module else Phase.MAIN
                call_from_outside(self, method, cls.self_value, phase, live=False)
        self.solve()
        for method in (
            self._methods(cls, "forward") if cls.is_module and not cls.inherits(*layers.MANAGED_BASES) else ()
        ):
            if not method.frames:
                call_from_outside(self, method, cls.self_value, Phase.MAIN, live=False)
        self.solve()
