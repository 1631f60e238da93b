"""A small training script and its correct port, which the tests vary."""

import json
import textwrap

ORIGINAL = """\
import torch
from torch import nn

model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(0.2), nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(10):
    x = torch.randn(16, 4)
    loss = (model(x) - x.sum(1, keepdim=True)).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} loss {loss.item():.4f}")
model.eval()
guess = model(torch.ones(1, 4))
"""
DEVICE = 'device = torch.device("cuda" if torch.cuda.is_available() else "cpu")\n'


def edit(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


PORT = edit(
    ORIGINAL,
    *("nn\n\n", f"nn\n{DEVICE}"),
    *("1))\noptimizer", "1)).to(device)\noptimizer"),
    *("randn(16, 4)", "randn(16, 4).to(device)"),
    *("ones(1, 4)", "ones(1, 4, device=device)"),
)


def both(*pairs):
    return edit(ORIGINAL, *pairs), edit(PORT, *pairs)


def versions(body):
    """An original and its port from one text, in which each `@` marks a move."""
    text = f"import torch\nfrom torch import nn\n{DEVICE}{textwrap.dedent(body)}"
    return text.replace(")@", ")"), text.replace(")@", ").to(device)")


def notebook(*cells):
    cells = [{"cell_type": "markdown" if cell.startswith("# ") else "code", "source": cell} for cell in cells]
    return json.dumps({"cells": cells, "nbformat": 4})


def as_files(program):
    files = {"main.py": program} if isinstance(program, str) else program
    return {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}


def write(folder, program):
    for name, data in as_files(program).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def kinds(remarks):
    return [remark.kind for remark in remarks]


def of_kind(remarks, kind):
    (remark,) = [remark for remark in remarks if remark.kind == kind]
    return remark
