"""Move what a loader gives."""

from cudamigrate.analysis.queries import Cargo
from cudamigrate.transforms import device_dataset, move_model, pinned_batches
from cudamigrate.transforms.editing.moves import write_moves
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work


def run(work: Work) -> None:
    batches = [
        move for move in work.view.moves if move.cargo is Cargo.BATCH and not device_dataset.delivers(work, move)
    ]
    write_moves(work, batches, lambda move: "a loader gives its batches on the host", pinned_batches.arguments_for)


RULE = Rule(
    name="move-batch",
    summary="Move batches where the loop takes them from the loader.",
    explanation="""\
Datasets, transforms and collate functions may run in worker processes, where CUDA cannot start, so their tensors
stay on the host. Each part of a batch that meets the model is moved where it gets its name. Strings, packing
lengths and parts that never meet the model stay where they are.

The entries of a checkpoint are moved in the same way. One may be a number or an array, and so may a part of a batch
that PyTorch has not collated. Unless a use shows that it is a tensor, the move tests that first.
""",
    before="""\
import torch
from torch.utils.data import DataLoader, TensorDataset

loader = DataLoader(TensorDataset(torch.ones(8, 4), torch.ones(8, 1)), batch_size=4)
model = torch.nn.Linear(4, 1)
for x, y in loader:
    (model(x) - y).square().mean().backward()
""",
    after="""\
import torch
from torch.utils.data import DataLoader, TensorDataset

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

loader = DataLoader(TensorDataset(torch.ones(8, 4), torch.ones(8, 1)), batch_size=4)
model = torch.nn.Linear(4, 1)
for x, y in loader:
    x, y = x.to(device), y.to(device)
    (model(x) - y).square().mean().backward()
""",
    run=run,
    answers={"worker": "keep what a loader's workers read on the host, and move each batch in the loop"},
    needs=(move_model.RULE,),
)
