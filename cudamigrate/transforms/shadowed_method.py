"""Rename attributes that hide `Module.cuda` and the other methods of a move."""

import re

from cudamigrate.analysis.clashes import Clash
from cudamigrate.analysis.syntax import line_of
from cudamigrate.sources.source import Edit
from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work

_NEW_NAMES = {"cuda": ("use_cuda", "on_cuda"), "cpu": ("use_cpu", "on_cpu")}


def run(work: Work) -> None:
    for clash in work.analysis.clashes:
        node, file = next(iter(clash.places.items()))
        reason = f"this attribute hides the method `Module.{clash.name}`"
        if clash.doubtful:
            places = ", ".join(f"{other.name}:{line_of(use)}" for use, other in clash.doubtful.items())
            work.finding(file, node, f"{reason}, and it is unclear whether {places} reads it", "rename it by hand")
            continue
        with work.change(file, node, reason) as draft:
            draft.edits += renaming(work, clash)


def renaming(work: Work, clash: Clash) -> list[Edit]:
    texts = [cls.frame.file.source.text for cls in clash.classes]
    names = (*_NEW_NAMES.get(clash.name, ()), *(f"{clash.name}{'_' * count}" for count in range(1, 9)))
    taken = {name for cls in clash.classes for name in (*cls.fields, *cls.members)}
    name = next(n for n in names if n not in taken and not any(re.search(rf"self\.{n}\b", text) for text in texts))
    return [edit for node, file in clash.places.items() for edit in work.editor(file).alter(node, shapes.renamed(name))]


RULE = Rule(
    name="shadowed-method",
    summary="Rename a module's attribute called `cuda`, `cpu` or `to`, in every file.",
    explanation="""\
After `self.cuda = flag`, `model.cuda()` raises "'bool' object is not callable". Renaming it in one file only would
turn `if model.cuda:` elsewhere into a test of a method, which is always true, so all readers change together.
Options such as `args.cuda`, keywords, keys and real calls stay. If a reader's type is unclear, nothing is renamed
and a finding names it.
""",
    before="""\
import torch


class Net(torch.nn.Linear):
    def __init__(self, cuda):
        super().__init__(2, 1)
        self.cuda = cuda


net = Net(cuda=torch.cuda.is_available())
if net.cuda:
    net.cuda()
""",
    after="""\
import torch


class Net(torch.nn.Linear):
    def __init__(self, cuda):
        super().__init__(2, 1)
        self.use_cuda = cuda


net = Net(cuda=torch.cuda.is_available())
if net.use_cuda:
    net.cuda()
""",
    run=run,
)
