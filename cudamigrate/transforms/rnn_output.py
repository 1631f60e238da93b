"""Copy the output of a recurrent layer before it is changed in place."""

import ast

from cudamigrate.analysis.flow.graph import Cell, Mark
from cudamigrate.analysis.placement.reach import closure, is_alias, users
from cudamigrate.analysis.syntax import dotted
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work

_REASON = "cuDNN keeps a recurrent layer's output for the backward pass, and this one is changed in place"


def run(work: Work) -> None:
    overwritten = set(work.facts.overwritten)

    def is_written(cell: Cell) -> bool:
        return bool(cell.marks & Mark.MUTATED) or cell in overwritten

    for call in work.facts.recurrent_runs:
        file = call.frame.file
        statement = file.parent(call.node)
        if call.no_grad or file not in work.analysis.porting or not isinstance(statement, ast.Assign):
            continue
        output = next(iter(getattr(statement.targets[0], "elts", ())), None)
        named = [cell for cell in call.frame.bindings.get(dotted(output) or "", ()) if cell.node is output]
        views = closure(named, lambda cell: [u for u in users(cell) if is_alias(u) and u.frame is cell.frame])
        if any(map(is_written, views)):
            with work.change(file, statement, _REASON) as draft:
                draft.edits += draft.editor.after(statement, f"{dotted(output)} = {dotted(output)}.clone()")


RULE = Rule(
    name="rnn-output",
    summary="Copy a recurrent layer's output that is changed in place.",
    explanation="""\
cuDNN needs the output of an RNN, GRU or LSTM again in the backward pass, which the CPU does not. After `out += x` or
an activation with `inplace=True`, that pass raises "modified by an inplace operation". The output is copied first.
""",
    before="""\
import torch

gru, x = torch.nn.GRU(3, 3), torch.ones(7, 5, 3)
out, state = gru(x)
out += x
out.sum().backward()
""",
    after="""\
import torch

gru, x = torch.nn.GRU(3, 3), torch.ones(7, 5, 3)
out, state = gru(x)
out = out.clone()
out += x
out.sum().backward()
""",
    run=run,
)
