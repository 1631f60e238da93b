"""Follow a whole project: its programs first, then the code that only outside callers reach."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from cudamigrate.analysis.flow.closing import close
from cudamigrate.analysis.flow.devices import read_devices
from cudamigrate.analysis.flow.disguised import infer_disguised_tensors
from cudamigrate.analysis.flow.idioms import Idioms
from cudamigrate.analysis.flow.result import Flow
from cudamigrate.analysis.flow.signs import Signs, is_entry_point, runs_a_global_model
from cudamigrate.analysis.flow.uses import infer_meetings, infer_modules, infer_objects, infer_tensors, spread_doubt
from cudamigrate.analysis.hints.advice import Advice
from cudamigrate.analysis.hints.given import Hints
from cudamigrate.analysis.hints.witness import Witness
from cudamigrate.analysis.python.functions import call_from_outside
from cudamigrate.analysis.python.language import PYTHON
from cudamigrate.analysis.python.model import UNKNOWN, Call, Cell, Class, External, File, Function, Stage
from cudamigrate.analysis.python.plain import ExternalBehaviour
from cudamigrate.analysis.python.statements import enter
from cudamigrate.analysis.tensors.catalog import Catalog, catalog_of
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.handlers import unseen
from cudamigrate.analysis.tensors.library import Library
from cudamigrate.analysis.tensors.reach import is_placed
from cudamigrate.analysis.tensors.values import is_module
from cudamigrate.sources.layout import Layout

MOST_VALUES, FEWEST_VALUES = 160, 8
"""A cell that would hold more is unknown beyond that, which bounds the work on huge dispatchers."""
FULL_DETAIL, HUGE = 10_000, 40_000
"""Statements."""


def follow(files: Sequence[File], layout: Layout, libraries: Sequence[Library], hints: Hints | None) -> Flow:
    catalog = catalog_of(tuple(libraries))
    size = sum(len(file.statements) for file in files)
    # The more code there is, the more of it meets in each dispatcher; this keeps the work in step with the size.
    most_values = max(FEWEST_VALUES, min(MOST_VALUES, MOST_VALUES * FULL_DETAIL // max(size, 1)))
    engine = Engine(files, layout, catalog, {**PYTHON, External: _LibraryCalls, **catalog.behaviours}, most_values)
    engine.domain = Idioms(engine, layout, hints.files if hints else ())
    witness = Witness(engine, hints) if hints else None
    _Entrances(engine, catalog, is_huge=size > HUGE).follow(witness)
    devices = read_devices(engine, catalog)
    advice = witness.advise() if witness else Advice()
    placed = [cell for cell in engine.cells.all if is_placed(cell)]
    close(engine, placed)
    records = engine.code, engine.tensors, engine.modules, engine.data, engine.moves, engine.training
    return Flow(files, engine.cells.all, placed, engine.pickled, *records, devices, advice, catalog, layout)


class _LibraryCalls(ExternalBehaviour[Engine]):
    def run(self, name: str, call: Call) -> None:
        (self.py.outside.handler_of(name) or unseen)(self.py, call, name.rpartition(".")[2])


def _methods(cls: Class, *names: str) -> Iterator[Function]:
    for name in names:
        member = cls.find(name)
        yield from (value for value in (member.values if member else ()) if isinstance(value, Function))


def _is_missing(item: Cell) -> bool:
    """Whether it is read from a container under a key that nothing in sight has filled."""
    return bool(item.sources) and not any(source.values or source.sources for source in item.sources)


class _Entrances:
    """The ways into a project's code, in the order in which they are taken."""

    def __init__(self, engine: Engine, catalog: Catalog, *, is_huge: bool) -> None:
        self._engine, self._catalog = engine, catalog
        self._built: set[Class] = set()
        self._signs = Signs()
        if is_huge:
            engine.passes_over = lambda each: not (each.outer.function or self._signs.is_worth_following(each))

    def follow(self, witness: Witness | None) -> None:
        engine = self._engine
        for file in engine.files:
            engine.code.frames.append(file.frame)
            enter(engine, file.frame)
        engine.imports.answer_waiting()
        engine.settle()
        self._follow_datasets()
        self._follow_uncalled(trains=True)
        while witness is not None and witness.fill_in():
            engine.settle()
        self._fill_gaps()
        self._infer_from_uses()
        self._follow_uncalled(trains=False)
        spread_doubt(engine)

    def _follow_datasets(self) -> None:
        """Whoever loads a dataset may do so in workers."""
        for cls in list(self._engine.code.classes):
            if cls.inherits(*self._catalog.dataset_bases):
                for method in _methods(cls, "__getitem__", "__iter__"):
                    if not method.frames and self._signs.is_worth_following(method):
                        call_from_outside(self._engine, method, cls.self_value, Stage.HOST, live=False)
        self._engine.settle()

    def _fill_gaps(self) -> None:
        """A value that was lost is unknown, lest a place that it reaches be thought to hold only what others bring."""
        for cell in self._engine.cells.all:
            if not cell.values and type(cell.node) is ast.Subscript and _is_missing(cell):
                cell.add(UNKNOWN)
        for frame in list(self._engine.code.frames):
            for call in frame.callers:
                for argument in (*call.args, *call.keywords.values()):
                    if not argument.values and not any(source.values for source in argument.sources):
                        argument.add(UNKNOWN)
        self._engine.settle()

    def _infer_from_uses(self) -> None:
        spread_doubt(self._engine)
        for infer in (infer_modules, infer_tensors, infer_disguised_tensors, infer_meetings, infer_objects):
            infer(self._engine)
            self._engine.settle()

    def _follow_uncalled(self, *, trains: bool) -> None:
        """With `trains`, the uncalled functions that belong to a program; the rest is library code."""
        position, functions = 0, self._engine.code.functions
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
                call_from_outside(self._engine, function, receiver_value, Stage.MAIN, live=trains)
            self._engine.settle()

    def _build_unseen(self, cls: Class) -> None:
        """A class that the project never builds: its constructor says what its attributes hold."""
        if cls in self._built:
            return
        self._built.add(cls)
        for method in _methods(cls, "__init__"):
            if not method.frames:
                stage = Stage.BUILD if is_module(cls) else Stage.MAIN
                call_from_outside(self._engine, method, cls.self_value, stage, live=False)
        self._engine.cells.solve()
        for method in (
            _methods(cls, "forward") if is_module(cls) and not cls.inherits(*self._catalog.managed_bases) else ()
        ):
            if not method.frames:
                call_from_outside(self._engine, method, cls.self_value, Stage.MAIN, live=False)
        self._engine.cells.solve()
