"""What can be told only once every value is known."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from cudamigrate.analysis.flow.loaded import mark_unproven
from cudamigrate.analysis.flow.mixtures import leave_mixtures_to_numpy
from cudamigrate.analysis.flow.stale_weights import mark_stale_weights
from cudamigrate.analysis.flow.unseen_runs import meet_unseen_runs
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.libraries.torch import operations
from cudamigrate.analysis.python.model import INPUT, NUMBER, Call, Cell, Frame, Instance, Stage
from cudamigrate.analysis.syntax import dotted
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Border
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import always, is_placed, sources, users
from cudamigrate.analysis.tensors.values import (
    HOST_GENERATOR,
    PARAMETER,
    TENSOR,
    Dataset,
    is_module,
    is_tensor,
    may_be_tensor,
)


def close(engine: Engine, cells: list[Cell]) -> None:
    """`cells` are those that hold something placed. More may be added."""
    mark_unproven(engine)
    _conversions(engine)
    leave_mixtures_to_numpy(engine)
    _host_operations(engine)
    _calls_with_host_models(engine)
    mark_stale_weights(engine)
    _distributions_without_tensors(engine)
    _plain_densities(engine)
    _integer_products(engine, cells)
    _parameters_under_other_names(engine)
    _results_for_workers(engine, cells)
    meetings = engine.tensors.meetings
    meetings[:] = [meeting for meeting in meetings if meeting.result is None or not meeting.result.marks & Mark.BORN]
    meet_unseen_runs(engine, cells)


def _conversions(engine: Engine) -> None:
    """`torch.tensor(x)` and `FloatTensor(x)` make a new tensor of an array, and leave a tensor where it is."""
    for argument, result in engine.pending.conversions:
        birth = engine.tensors.births.get(result)
        if argument.holds_only(NUMBER) and not (birth and birth.function == "Tensor"):
            result.marks |= Mark.SCALAR
        elif may_be_tensor(argument) and result.marks & Mark.BORN and not (birth and _is_first_made(birth.call)):
            _follow(engine, argument, result)
    for call in engine.tensors.legacy_wraps:
        if _is_known_tensor(call.args[0]) and call.result.marks & Mark.BORN:
            _follow(engine, call.args[0], call.result)
        elif may_be_tensor(call.args[0]) and not _converts_itself(call):
            engine.border(call.args[0], call.frame, "a host tensor type")


def _is_known_tensor(argument: Cell) -> bool:
    """That a batch or a checkpoint is converted says rather that it is a list or an array."""
    viewed = closure([argument], lambda cell: cell.sources if cell.marks & Mark.DERIVED or not cell.marks else ())
    is_unproven = any(cell.marks & Mark.UNPROVEN for cell in viewed)
    return is_tensor(argument) and TENSOR in argument.values and not is_unproven


def _host_operations(engine: Engine) -> None:
    for operation in engine.pending.host_operations:
        generator = operation.call.keywords.get("generator")
        if operation.lacking or (generator and HOST_GENERATOR in generator.values):
            what = operation.lacking or "a generator of the host"
            writer = operation.call if operation.name.endswith("_") else None
            _run_on_host(engine, operation.operands, operation.result, operation.call.frame, what, writer)


def _calls_with_host_models(engine: Engine) -> None:
    """A function that is given a quantized model takes its tensors on the host, whatever its other callers give it."""
    for call in dict.fromkeys(call for callers in engine.modules.shared_runs.values() for call in callers):
        for argument in (*call.args, *call.keywords.values()):
            engine.border(argument, call.frame, "a model on the host")
            for user in list(argument.users) if is_placed(argument) else ():
                argument.unlink_from(user)
        if is_tensor(call.result):
            _run_on_host(engine, [], call.result, call.frame, "a model on the host")


def _plain_densities(engine: Engine) -> None:
    for call in engine.pending.host_densities:
        assert call.receiver is not None
        made = closure([call.receiver], lambda cell: cell.sources)
        if all(
            engine.tensors.plain_distributions.get(cell, "Normal") in operations.PLAIN_DISTRIBUTIONS for cell in made
        ):
            call.args[0].link_to(call.result)
            call.result.marks |= Mark.DERIVED
        else:
            _run_on_host(engine, call.args, call.result, call.frame, "a distribution made of plain numbers")


def _distributions_without_tensors(engine: Engine) -> None:
    """`Normal(0, self.spread)` is made of plain numbers too, if no tensor ever reached it."""
    plain = {
        cell: name
        for cell, name in engine.pending.distributions.items()
        if cell.frame and cell.frame.live and not sources(cell)
    }
    engine.tensors.plain_distributions.update(plain)
    holders = closure(plain, lambda cell: cell.copies)
    for receiver, call in engine.tensors.draws:
        if receiver in holders:
            call.result.marks |= Mark.BORN
    engine.tensors.draws[:] = [(receiver, call) for receiver, call in engine.tensors.draws if receiver not in holders]


def _parameters_under_other_names(engine: Engine) -> None:
    """Moving a module keeps its `Parameter` objects, so a helper that the constructor gave one sees it move."""

    def same_object(cells: Iterable[Cell]) -> list[Cell]:
        return [cell for cell in cells if PARAMETER in cell.values]

    fields = [field for cls in engine.code.classes if is_module(cls) for field in cls.fields.values()]
    registered = closure(same_object(field.early for field in fields), lambda cell: same_object(cell.sources))
    for cell in closure(registered, lambda c: [] if c.marks & Mark.ON_DEVICE else same_object(c.copies)):
        if cell.frame is not None and cell.frame.stage is Stage.MAIN and cell.holds_only(TENSOR, PARAMETER, INPUT):
            cell.marks |= Mark.ON_DEVICE | Mark.WEIGHT


def _results_for_workers(engine: Engine, cells: list[Cell]) -> None:
    """What a model has computed goes back to the host where a dataset for worker processes is made of it."""
    made = closure(engine.data.for_workers, lambda cell: [s for s in cell.sources if not is_placed(s)])
    calls = [call for cell in made if cell.frame for call in cell.frame.calls if call.result is cell]
    given = [(cell, call) for call in calls for cell in (*call.args, *call.keywords.values()) if TENSOR in cell.values]
    computed = closure((cell for cell in cells if cell.marks & Mark.ON_DEVICE), users) if given else {}
    for cell, call in given:
        if cell in computed and any(isinstance(value, Instance | Dataset) for value in call.result.values):
            engine.border(cell, call.frame, "a dataset that workers read")
            for user in list(cell.users):
                cell.unlink_from(user)
                user.marks |= Mark.BORN


def _converts_itself(call: Call) -> bool:
    """In `self.data = FloatTensor(self.data)`, the attribute holds a tensor only afterwards."""
    targets = getattr(call.frame.file.statement(call.node), "targets", ())
    return dotted(call.args[0].node) in {dotted(target) or "" for target in targets}


def _is_first_made(call: Call) -> bool:
    """Whether it converts an attribute in which it alone puts a tensor."""
    made = (cell for cell in closure([call.args[0]], sources) if not sources(cell))
    return (
        _converts_itself(call) and isinstance(call.args[0].node, ast.Attribute) and all(c is call.result for c in made)
    )


def _follow(engine: Engine, argument: Cell, result: Cell) -> None:
    argument.link_to(result)
    result.marks |= Mark.DERIVED | Mark.SAME_SHAPE
    if _is_known_tensor(argument):
        result.marks &= ~Mark.BORN
        engine.tensors.births.pop(result, None)


def _run_on_host(
    engine: Engine, operands: list[Cell], result: Cell, frame: Frame, what: str, writer: Call | None = None
) -> None:
    for position, operand in enumerate(operand for operand in operands if is_placed(operand)):
        engine.tensors.borders.append(Border(operand, frame, what, None if position else writer, cpu_only=True))
        engine.tensors.carried.setdefault(result, operand)
    for source in list(result.sources):
        source.unlink_from(result)
    result.marks = result.marks & ~(Mark.VIEW | Mark.DERIVED) | Mark.BORN


def _integer_products(engine: Engine, cells: list[Cell]) -> None:
    products = [meeting for meeting in engine.tensors.meetings if meeting.product and meeting.result is not None]
    if not products:
        return
    seeds = [cell for cell in cells if cell.marks & Mark.INTEGER]
    integers = always(seeds, lambda cell: not cell.marks & (Mark.OTHER_DTYPE | Mark.BORN), engine.tensors.carried)
    for meeting in products:
        operands = [operand for operand in meeting.operands if is_placed(operand)]
        if len(operands) > 1 and all(operand in integers for operand in operands):
            assert meeting.result is not None
            _run_on_host(engine, operands, meeting.result, meeting.frame, "a product of integer matrices")
