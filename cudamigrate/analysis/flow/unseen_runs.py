"""Code that cannot be seen may run a module on the tensors that it gets with it, or that its result gets later."""

from __future__ import annotations

from cudamigrate.analysis.flow.loaded import loaded_cells
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.python.model import Cell, Stage
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Bond, Meeting
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import TENSOR, Loader, may_be_tensor


def meet_unseen_runs(engine: Engine, cells: list[Cell]) -> None:
    """The weights that it makes up are added to `cells`."""
    handed = dict.fromkeys(call for module, call in engine.modules.handed_over if not module.on_host)
    if not handed:
        return
    holders = closure((call.result for call in handed if call.frame.live), lambda cell: cell.copies)
    later = (call for call in engine.code.unseen_calls if call.receiver in holders or call.callee in holders)
    loaded = loaded_cells(engine)  # Mostly dicts, which are copied into the module from anywhere.
    batches = _whole_batches(engine)
    for call in dict.fromkeys([*handed, *later]):
        arguments = (*call.args, *call.keywords.values())
        given = [cell for cell in arguments if TENSOR in cell.values or (may_be_tensor(cell) and cell not in loaded)]
        if not given or call.frame.stage is not Stage.MAIN:
            continue
        unsure = (cell for cell in given if cell in batches and TENSOR not in cell.values)
        for cell in closure(unsure, lambda each: [source for source in each.sources if source in batches]):
            cell.marks |= Mark.DOUBTED
        weight = engine.weight(call.frame)
        cells.append(weight)
        engine.tensors.meetings.append(Meeting(call.node, call.frame, [weight, *given], Bond.STRICT))


def _whole_batches(engine: Engine) -> dict[Cell, None]:
    """That unseen code takes one says nothing of its type, and it is mostly a list or a dict."""
    results = (call.result for calls in engine.code.calls.values() for call in calls)
    made = (value.batch for cell in results for value in cell.values if isinstance(value, Loader))
    return closure(made, lambda cell: cell.copies)
