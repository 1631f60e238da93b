"""Note the draws that will use the GPU's generator."""

import ast

from cudamigrate.analysis.flow.frames import File
from cudamigrate.analysis.syntax import start_of
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work


def run(work: Work) -> None:
    analysis = work.analysis
    draws = [(call.frame, call.node) for cell, call in work.facts.draws if analysis.on_device(cell)]
    draws += [(m.frame, m.node) for m in analysis.models.covered if m.frame and m.node and "Dropout" in m.kind]
    by_file: dict[File, list[ast.AST]] = {}
    for frame, node in draws:
        if frame.live and frame.file in analysis.porting:
            by_file.setdefault(frame.file, []).append(node)
    for file, nodes in by_file.items():
        text = (
            "draws that follow a tensor, as here, use the GPU's generator: a seed gives other numbers than on the CPU"
        )
        work.note(file, min(nodes, key=start_of), text)


RULE = Rule(
    name="random-stream",
    summary="Note where a seed will give other numbers on the GPU.",
    explanation="""\
Dropout, `randn_like`, `multinomial` and the `sample()` of a distribution draw wherever their tensor lives. On a GPU
they use its generator, as in any port, so seeded runs repeat themselves there but differ from the CPU's. `verify`
makes these draws on the host in order to compare the rest.
""",
    before="""\
import torch

model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Dropout(0.5))
print(model(torch.ones(2)))
""",
    after="""\
import torch

model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Dropout(0.5))
print(model(torch.ones(2)))
""",
    run=run,
)
