"""Bring back whole a tensor that is read number by number."""

from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.editing.moves import HOST_LAYER
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work


def run(work: Work) -> None:
    chances = work.view.chances
    for reads in chances.element_reads:
        file, name = reads.file, reads.file.code(reads.whole)
        copy = f"{name}_cpu"
        if reads.indexed and not chances.is_free_name(file, copy):
            continue
        reason = "this is read number by number, and each read would wait for the device"
        with work.change(file, reads.whole, reason) as draft:
            if not reads.indexed:
                draft.edits += draft.editor.wrap(reads.whole, shapes.method("cpu"), HOST_LAYER)
                continue
            draft.edits += draft.editor.before(reads.statement, f"{copy} = {name}.cpu()", order=3)
            for place in reads.indexed:
                draft.edits += draft.editor.alter(place, shapes.replaced_by(copy))


RULE = Rule(
    name="element-reads",
    summary="Copy a tensor to the host once, if a loop reads it number by number.",
    explanation="""\
Each `item()`, `int()` or `float()` of a tensor on the GPU waits for the device. Where a loop reads one
element after another, as `storage().tolist()` does too, one copy serves them all. The rule holds back if the loop
trains, or may write to the tensor.
""",
    before="""\
import torch

model = torch.nn.Linear(4, 3)
guesses = model(torch.ones(8, 4)).argmax(1)
print(["abc"[guess.item()] for guess in guesses])
""",
    after="""\
import torch

model = torch.nn.Linear(4, 3)
guesses = model(torch.ones(8, 4)).argmax(1)
print(["abc"[guess.item()] for guess in guesses.cpu()])
""",
    run=run,
)
