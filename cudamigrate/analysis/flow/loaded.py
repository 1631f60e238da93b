"""What `torch.load` gives, or a loader that stacks nothing. It holds numbers and arrays as readily as tensors."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.libraries.torch import operations
from cudamigrate.analysis.python.model import Cell
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Bond
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import BATCH

_SHOW_A_TENSOR = operations.ONLY_ON_TENSORS | {"to", "device", "view", "numpy"}


def loaded_cells(engine: Engine) -> dict[Cell, None]:
    """Those that hold a checkpoint, or a part of one."""
    return _with_parts(engine, (call.result for call, _ in engine.modules.loads))


def _with_parts(engine: Engine, wholes: Iterable[Cell]) -> dict[Cell, None]:
    return closure(wholes, lambda cell: [*cell.copies, *engine.data.batch_parts.get(cell, ())])


def mark_unproven(engine: Engine) -> None:
    """What is only computed with, as in `x * saved["std"]`, need not have a `to`."""
    given = [cell for cell in (*loaded_cells(engine), *_with_parts(engine, engine.data.raw)) if BATCH in cell.values]
    if not given:
        return
    shown = [*engine.pending.tensor_inputs, *filter(_has_a_tensors_method, given)]
    for meeting in engine.tensors.meetings:
        shown += meeting.operands if meeting.product else meeting.operands[1:2] if meeting.bond is Bond.LAYER else ()
    proven = closure(shown, lambda cell: [s for s in cell.sources if cell in s.copies or cell.marks & Mark.VIEW])
    for cell in given:
        cell.marks |= 0 if cell in proven else Mark.UNPROVEN


def _has_a_tensors_method(cell: Cell) -> bool:
    parent = cell.frame.file.parent(cell.node) if cell.frame and cell.node else None
    return isinstance(parent, ast.Attribute) and parent.attr in _SHOW_A_TENSOR
