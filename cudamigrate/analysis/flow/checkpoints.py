"""What `torch.load` gives, which holds numbers as readily as tensors."""

from __future__ import annotations

import ast

from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.python.model import Cell
from cudamigrate.analysis.tensors.engine import Engine
from cudamigrate.analysis.tensors.events import Bond
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.values import BATCH


def loaded_cells(engine: Engine) -> dict[Cell, None]:
    """Those that hold a checkpoint, or a part of one."""
    taken = engine.data.batch_parts
    return closure((call.result for call, _ in engine.modules.loads), lambda c: [*c.copies, *taken.get(c, ())])


def mark_possible_numbers(engine: Engine) -> None:
    """An entry that is only computed with, as in `x * saved["std"]`, need not have a `to`."""
    wholes = closure((call.result for call, _ in engine.modules.loads), lambda cell: cell.copies)
    entries = {cell: None for cell in loaded_cells(engine) if cell not in wholes and BATCH in cell.values}
    if not entries:
        return
    strict = (meeting for meeting in engine.tensors.meetings if meeting.bond is Bond.LAYER or meeting.product)
    taken_as_tensors = {*engine.pending.tensor_inputs, *(operand for meeting in strict for operand in meeting.operands)}
    shown = (cell for cell in entries if cell in taken_as_tensors or _is_opened(cell))
    sure = closure(shown, lambda cell: [source for source in cell.sources if cell in source.copies])
    for cell in entries.keys() - sure.keys():
        cell.marks |= Mark.MAYBE_NUMBER


def _is_opened(cell: Cell) -> bool:
    """Whether an attribute or an item is taken from it."""
    parent = cell.frame.file.parent(cell.node) if cell.frame and cell.node else None
    return isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is cell.node
