"""Use is evidence: of what an unknown value is, and of what it is not."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.libraries.torch import layers, operations
from cudamigrate.analysis.python.model import INPUT, UNKNOWN, Call, Cell, Role
from cudamigrate.analysis.syntax import dotted, last_name
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Bond
from cudamigrate.analysis.tensors.handlers import adopt
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import BATCH, TENSOR, UNKNOWN_LAYER, Module, is_tensor, modules_in

_BRANCHES = (ast.If, ast.IfExp, ast.Try, ast.Match, ast.BoolOp)


def spread_doubt(engine: Engine) -> None:
    """A value of unknown type that is used as a container anywhere may be one wherever it has been before."""
    moved = (result for result, operand in engine.tensors.carried.items() if _is_opaque(operand))
    unsure = closure(moved, lambda cell: cell.copies)

    def in_question(cells: Iterable[Cell]) -> list[Cell]:
        return [cell for cell in cells if not cell.is_constant and (_is_opaque(cell) or cell in unsure)]

    doubted = in_question([*engine.other_uses, *_shared_results(engine)])
    for cell in closure(doubted, lambda cell: in_question(_copied_from(cell))):
        cell.marks |= Mark.DOUBTED


def _is_opaque(cell: Cell) -> bool:
    return BATCH in cell.values or UNKNOWN in cell.values or INPUT in cell.values


def _copied_from(cell: Cell) -> list[Cell]:
    return [source for source in cell.sources if cell in source.copies]


def _shared_results(engine: Engine) -> Iterator[Cell]:
    """A helper that loads or builds something unknown may give each of its callers another kind of thing."""
    for function in engine.code.functions:
        frames = function.frames.values()
        if len({call.node for frame in frames for call in frame.callers}) > 1:
            results = (frame.returns for frame in frames if frame.returns and frame.live)
            yield from (cell for cell in results if TENSOR not in cell.values)


def infer_tensors(engine: Engine) -> None:
    """What unseen code made and a layer takes is a tensor, back to the first place from which it surely gets there."""
    pending, seen = list(engine.pending.tensor_inputs), set()
    while pending:
        cell = pending.pop()
        if cell in seen or UNKNOWN not in cell.values or cell.is_constant:
            continue
        seen.add(cell)
        sources = [] if BATCH in cell.values else _unknown_sources(cell, operations.VIEWS)
        if sources and not any(s.marks & Mark.DOUBTED or _is_conditional(cell, s) for s in sources):
            pending += sources
        elif cell.role in (Role.EXPRESSION, Role.TARGET) and cell.holds_only(UNKNOWN, BATCH):
            cell.marks |= Mark.OPAQUE | Mark.OBSERVED
            cell.add(TENSOR)


def _unknown_sources(cell: Cell, methods: frozenset[str]) -> list[Cell]:
    """Where its unknown value was a moment ago, under a name or before one of these methods."""
    if isinstance(cell.node, ast.Subscript) or (isinstance(cell.node, ast.Attribute) and cell.role != Role.TARGET):
        return []
    applies = getattr(getattr(cell.node, "func", None), "attr", None) in methods
    sources = [source for source in cell.sources if UNKNOWN in source.values and (applies or cell in source.copies)]
    is_unpacked = cell.role == Role.TARGET and any(source.role != Role.EXPRESSION for source in sources)
    return [] if is_unpacked else sources


def _is_conditional(use: Cell, binding: Cell) -> bool:
    """Whether a name is read in a branch that need not run once the name is bound."""
    if use.frame is None or not isinstance(use.node, ast.Name) or use.role != Role.EXPRESSION:
        return False
    file = use.frame.file
    branches = [outer for outer in file.local_ancestors(use.node) if isinstance(outer, _BRANCHES)]
    around = set(file.local_ancestors(binding.node)) if binding.frame is use.frame and binding.node else set()
    return any(not _counts_steps(getattr(outer, "test", outer)) for outer in branches if outer not in around)


def _counts_steps(test: ast.AST) -> bool:
    """`if step % 100 == 0` and `if __name__ == ...` say nothing about what a value is."""
    left = test.left if isinstance(test, ast.Compare) else None
    return dotted(left) == "__name__" or (isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mod))


def infer_modules(engine: Engine) -> None:
    """What is asked for its parameters is a module, whoever built it. What is used much like one may be."""
    uses = [*engine.used_as_modules, *((callee, False) for callee in _loss_makers(engine))]
    for is_proof in (True, False):
        for receiver in (cell for cell, proves in uses if proves == is_proof and (not cell.frame or cell.frame.live)):
            for cell, is_sure in _origins(engine, receiver, is_proof).items():
                if cell.frame is not None and not modules_in(cell) and cell.frame.live:
                    _make_module(engine, cell, is_sure)
        _follow_offspring(engine)


def _follow_offspring(engine: Engine) -> None:
    """What a method of a library's model gives, and what is then called, is a model that lives with that one."""
    engine.settle()
    called = {call.callee for frame in engine.code.frames for call in frame.calls if frame.live}
    for use in list(engine.modules.uses):
        is_foreign = use.module.cls is None and use.module.kind == UNKNOWN_LAYER
        if is_foreign and use.method not in ("__call__", "forward") and use.call.written:
            holders = closure([use.call.result], lambda cell: [u for u in cell.users if not u.marks & Mark.DERIVED])
            if not called.isdisjoint(holders):
                use.call.result.add(use.module)
    engine.settle()


def _loss_makers(engine: Engine) -> list[Cell]:
    """In a project with no model in sight, the unknown objects that are called on tensors to make a loss."""
    calls = [] if engine.modules.built else _feeding_a_loss(engine, fewest_tensors=1)
    return [call.callee for call in calls if call.callee and UNKNOWN in call.callee.values]


def infer_meetings(engine: Engine) -> None:
    """The tensors from which unseen code makes a loss must share a device."""
    for call in _feeding_a_loss(engine, fewest_tensors=2):
        engine.meet(call.node, call.frame, _tensors_of(call), Bond.STRICT, None)


def infer_objects(engine: Engine) -> None:
    """An object that unseen code builds from tensors lives where they do, and so must any that it is used with."""
    calls = engine.code.unseen_calls
    for built in (call for call in calls if last_name(getattr(call.node, "func", None))[:1].isupper()):
        inputs = _tensors_of(built)
        holders = closure([built.result], lambda cell: cell.copies) if inputs and built.frame.live else {}
        for call in calls if holders else ():
            involved = (call.receiver, call.callee, *call.args, *call.keywords.values())
            if (others := _tensors_of(call)) and any(cell in holders for cell in involved):
                engine.meet(call.node, call.frame, [*inputs, *others], Bond.STRICT, None)


def _tensors_of(call: Call) -> list[Cell]:
    return list(filter(is_tensor, (*call.args, *call.keywords.values())))


def _feeding_a_loss(engine: Engine, fewest_tensors: int) -> list[Call]:
    calls = [call for call in engine.code.unseen_calls if len(_tensors_of(call)) >= fewest_tensors]
    if not calls:
        return []
    steps: dict[Cell, list[Cell]] = {}
    for source, result in engine.code.hidden_steps:
        steps.setdefault(result, []).append(source)
    losses = (loss for loss, _ in engine.training.backwards)
    feeding = closure(losses, lambda cell: [*cell.sources, *steps.get(cell, ())])
    return [call for call in calls if call.result in feeding]


def _origins(engine: Engine, receiver: Cell, is_proof: bool) -> dict[Cell, bool]:
    """Where an unknown module comes from, and whether everything from there reaches the receiver."""
    found, pending, seen = {}, [(receiver, is_proof and not modules_in(receiver))], set()
    while pending:
        cell, is_sure = pending.pop()
        if cell in seen:
            continue
        seen.add(cell)
        sources = [source for source in _earlier(engine, cell) if UNKNOWN in source.values or not modules_in(source)]
        if sources and not any(source.marks & Mark.DOUBTED for source in sources):
            pending += [(source, is_sure and not _is_conditional(cell, source)) for source in sources]
        elif isinstance(cell.node, ast.Call) or (cell.role == Role.TARGET and dotted(cell.node)):
            found[cell] = is_sure
    return found


def _earlier(engine: Engine, cell: Cell) -> list[Cell]:
    if cell in engine.tensors.carried:
        return [engine.tensors.carried[cell]]
    applies = last_name(getattr(cell.node, "func", None)) in layers.RETURNS_SELF
    sources = [s for s in cell.sources if (applies or cell in s.copies) and not {UNKNOWN, TENSOR}.isdisjoint(s.values)]
    is_named = all(isinstance(source.node, ast.Call | ast.Name | ast.Attribute) for source in sources)
    return sources if is_named or cell.role != Role.TARGET else []


def _make_module(engine: Engine, cell: Cell, is_sure: bool) -> None:
    module = Module(None, UNKNOWN_LAYER, cell.node if isinstance(cell.node, ast.Call) else None, cell.frame)
    module.is_guessed = True
    cell.marks |= Mark.SURELY_MODULE if is_sure else 0
    cell.add(module)
    engine.modules.built.append(module)
    if module.node is None:
        engine.modules.named_only.append((module, cell))
    for call in (call for call in (cell.frame.calls if cell.frame else ()) if call.result is cell):
        for wrapped in (*call.args, *call.keywords.values()):
            adopt(engine, module, wrapped, None, call.node, call.frame)
