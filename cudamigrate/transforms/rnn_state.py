"""Make the initial states of recurrent layers contiguous."""

from cudamigrate.analysis.flow.graph import Cell, Mark
from cudamigrate.analysis.placement.reach import closure, is_alias, sources
from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.editing.moves import CONTIGUOUS_LAYER
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work


def run(work: Work) -> None:
    def earlier(cell: Cell) -> list[Cell]:
        moved = work.facts.carried.get(cell)
        return [] if cell.marks & Mark.STRIDED else [moved] if moved else sources(cell) if is_alias(cell) else []

    states = [cell for cell in work.facts.recurrent_states if work.analysis.on_device(cell)]
    for cell in closure(states, earlier):
        if cell.marks & Mark.STRIDED and cell.frame and cell.node and work.analysis.sites.takes_a_move(cell):
            with work.change(
                cell.frame.file, cell.node, "cuDNN refuses a hidden state that is not contiguous"
            ) as draft:
                draft.edits += draft.editor.wrap(cell.node, shapes.method("contiguous"), CONTIGUOUS_LAYER)


RULE = Rule(
    name="rnn-state",
    summary="Make a transposed or sliced hidden state contiguous.",
    explanation="""\
The CPU takes any layout for the initial state of an RNN, GRU or LSTM. cuDNN raises "rnn: hx is not contiguous" for
one that was transposed, expanded or sliced past its first dimension.
""",
    before="""\
import torch

encoder, gru = torch.nn.Linear(3, 8), torch.nn.GRU(3, 4, num_layers=2)
state = encoder(torch.ones(5, 3)).view(5, 2, 4).transpose(0, 1)
print(gru(torch.ones(7, 5, 3), state))
""",
    after="""\
import torch

encoder, gru = torch.nn.Linear(3, 8), torch.nn.GRU(3, 4, num_layers=2)
state = encoder(torch.ones(5, 3)).view(5, 2, 4).transpose(0, 1).contiguous()
print(gru(torch.ones(7, 5, 3), state))
""",
    run=run,
)
