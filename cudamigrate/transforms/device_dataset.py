"""Keep a data set that is a few tensors on the device, and cut its batches there."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from cudamigrate.analysis.queries import Call, Move
from cudamigrate.analysis.syntax import dotted, start_of
from cudamigrate.transforms import move_model
from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.editing.faster import define_before
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Draft, Work

if TYPE_CHECKING:
    from cudamigrate.analysis.queries import Feed

_NAME = "DeviceLoader"
_ONE_BY_ONE = "self.collate_fn(list(self.dataset))"
_DEFINITION = '''\
class {name}({loader}):
    """Gives the same batches in the same order, cut from one copy of the data on the device."""

    def __init__(self, *args, device, **kwargs):
        super().__init__(*args, **kwargs)
        self.device = device
        self.columns = [column.to(device) for column in {whole}]

    def __iter__(self):
        order = list({loader}(range(len(self.dataset)), batch_sampler=self.batch_sampler))
        order = {torch}.cat(order).to(self.device).split(self.batch_size) if order else []
        return ([column.index_select(0, rows) for column in self.columns] for rows in order)
'''


def run(work: Work) -> None:
    feeds = [feed for feed in work.view.chances.feeds if takes(work, feed)]
    feeds.sort(key=lambda feed: start_of(feed.call.node))
    for call in (feed.call for feed in feeds):
        file, node = call.frame.file, call.node
        assert isinstance(node, ast.Call)
        reason = "these batches are collected sample by sample on the host, and uploaded at every step"
        with work.change(file, node, reason) as draft:
            device = draft.device(work.view.device_at(node, call.frame))
            draft.edits += draft.editor.alter(node.func, shapes.replaced_by(_NAME))
            draft.edits += draft.editor.alter(node, shapes.with_argument(f"device={device}"))
            _define(draft, [feed for feed in feeds if feed.call.frame.file is file])


def takes(work: Work, feed: Feed) -> bool:
    """Whether this rule changes the loader. Its data may be in float64 until a batch is moved."""
    view, frame, node = work.view, feed.call.frame, feed.call.node
    is_named = view.chances.is_free_name(frame.file, _NAME) and view.device_at(node, frame) is not None
    return feed.is_sliceable and is_named and work.target.has_float64 and work.allows(RULE.name, frame.file, node)


def delivers(work: Work, move: Move) -> bool:
    """Whether the batch that this would move comes only from loaders that give it on the device."""
    if move.cell.node is None or not work.allows(RULE.name, move.file, move.cell.node):
        return False
    feeds = [feed for feed in work.view.chances.feeds if takes(work, feed)]
    taken = frozenset(loader for feed in feeds for loader in feed.loaders)
    loops = [move.file.statement(move.cell.node), *move.file.loops(move.cell.node)]
    sources = [
        held for feed in feeds if move.cell in feed.batches for loop, held in feed.loops.items() if loop in loops
    ]
    return bool(sources) and all(held and held <= taken for held in sources)


def _define(draft: Draft, feeds: list[Feed]) -> None:
    """Before the top-level statement that has the first of the file's loaders."""
    file, editor, first = draft.file, draft.editor, feeds[0].call
    whole = _ONE_BY_ONE if any(feed.has_images for feed in feeds) else "self.dataset[:]"
    statement = file.statement_in(file.tree.body, first.node)
    assert statement is not None
    lines = _DEFINITION.format(name=_NAME, loader=_loader(draft, first, statement), torch=draft.torch, whole=whole)
    draft.support += define_before(editor, statement, lines.replace("    ", editor.indent_unit).splitlines())


def _loader(draft: Draft, call: Call, statement: ast.stmt) -> str:
    """The call's own name for `DataLoader`, if the top level has imported that by then."""
    spelled, body = dotted(getattr(call.node, "func", None)) or "", draft.file.tree.body
    imports = (each for each in body[: body.index(statement)] if isinstance(each, ast.Import | ast.ImportFrom))
    imported = {(alias.asname or alias.name).partition(".")[0] for each in imports for alias in each.names}
    return spelled if spelled.partition(".")[0] in imported else f"{draft.torch}.utils.data.DataLoader"


RULE = Rule(
    name="device-dataset",
    summary="Keep a data set that is already a tensor on the device, and slice it by batch.",
    explanation="""\
A `DataLoader` fetches each sample in Python, stacks them, and the loop uploads the result. If the data set is a
`TensorDataset`, or a class that only indexes its tensors, a small subclass of `DataLoader` copies it to the device once
and cuts each batch there. The loader's own sampler still chooses the order, from the same random numbers. The whole
data set must fit on the device.

The same is done for torchvision's MNIST, FashionMNIST, KMNIST, USPS and CIFAR, if their only transforms are `ToTensor`,
`Normalize` and `Grayscale`. Their images are then converted once, when the loader is made, and not in every epoch.

The rule holds back if the loader has a sampler, a generator, a collate function or pinned memory, if anything may write
to the data once the loader exists, if a loop does anything with a batch on the host, if the loader goes to code that
cannot be seen, and in a program with sparse or memory-mapped data.
""",
    before="""\
import torch
from torch.utils.data import DataLoader, TensorDataset

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = torch.nn.Linear(4, 1).to(device)
loader = DataLoader(TensorDataset(torch.ones(8, 4), torch.ones(8, 1)), batch_size=4)
for x, y in loader:
    x, y = x.to(device), y.to(device)
    (model(x) - y).square().mean().backward()
""",
    after='''\
import torch
from torch.utils.data import DataLoader, TensorDataset

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = torch.nn.Linear(4, 1).to(device)


class DeviceLoader(DataLoader):
    """Gives the same batches in the same order, cut from one copy of the data on the device."""

    def __init__(self, *args, device, **kwargs):
        super().__init__(*args, **kwargs)
        self.device = device
        self.columns = [column.to(device) for column in self.dataset[:]]

    def __iter__(self):
        order = list(DataLoader(range(len(self.dataset)), batch_sampler=self.batch_sampler))
        order = torch.cat(order).to(self.device).split(self.batch_size) if order else []
        return ([column.index_select(0, rows) for column in self.columns] for rows in order)


loader = DeviceLoader(TensorDataset(torch.ones(8, 4), torch.ones(8, 1)), batch_size=4, device=device)
for x, y in loader:
    x, y = x.to(device), y.to(device)
    (model(x) - y).square().mean().backward()
''',
    run=run,
    needs=(move_model.RULE,),
    on_by_default=False,
    switch="fast",
)
