"""Compose a CPU-only training program from a seed.

`CUDAMIGRATE_SEEDS=200` tries seeds 0 to 199, and `CUDAMIGRATE_SEEDS=200:300` the next hundred. To read a program:

    python -m tests.properties.programs 7
"""

import ast
import os
import random
import re
import sys
from collections.abc import Sequence
from textwrap import indent

from .patterns import TABLES

# For each prefix of the patterns, what it becomes and the import that this needs.
_USUAL = {
    "torch.": ("torch.", "import torch"),
    "nn.": ("nn.", "from torch import nn"),
    "F.": ("F.", "import torch.nn.functional as F"),
    "np.": ("np.", "import numpy as np"),
    "copy.": ("copy.", "import copy"),
    "random.": ("random.", "import random"),
    "collections.": ("collections.", "import collections"),
    **{name: (name, f"from torch.utils.data import {name}") for name in ("DataLoader", "Dataset", "TensorDataset")},
}
SPELLINGS = {
    "usual": _USUAL,
    "short": {**_USUAL, "torch.": ("T.", "import torch as T"), "nn.": ("nn.", "import torch.nn as nn")},
    "long": {
        **_USUAL,
        "nn.": ("torch.nn.", "import torch"),
        "F.": ("torch.nn.functional.", "import torch"),
        "np.": ("numpy.", "import numpy"),
        "DataLoader": ("torch.utils.data.DataLoader", "import torch.utils.data"),
    },
    "bare": {**_USUAL, "nn.": ("", "from torch.nn import *"), "copy.": ("", "from copy import deepcopy")},
}
LAYOUTS = ("one file", "from import", "star import", "module import", "package", "sys.path")
ENTRIES = ("script", "main", "train function")


def seeds(count: int) -> range:
    return range(*map(int, os.environ.get("CUDAMIGRATE_SEEDS", str(count)).split(":")))


def choices(seed: int) -> dict[str, str]:
    """Each table is dealt like a deck of cards, so that the first seeds already use every pattern."""

    def deal(kind: str, names: Sequence[str]) -> str:
        deck, place = divmod(seed, len(names))
        return random.Random(f"{kind} {deck}").sample(names, len(names))[place]

    tables = {**TABLES, "spelling": SPELLINGS, "layout": LAYOUTS, "entry": ENTRIES}
    return {kind: deal(kind, list(table)) for kind, table in tables.items()}


def compose(seed: int) -> dict[str, str]:
    chosen = choices(seed)
    encoder, state, builder, data, batches, loss, report, optimizer = (TABLES[kind][chosen[kind]] for kind in TABLES)
    net = _block(
        "class Net(nn.Module):",
        _block("def __init__(self):", "super().__init__()", encoder.setup, state.setup, "self.head = nn.Linear(4, 2)"),
        "\n" + _block("def forward(self, x):", encoder.use, state.use, "return self.head(h)"),
    )
    step = ("out = model(x)", loss.use, "optimizer.zero_grad()", "loss.backward()", "optimizer.step()", report.use)
    training = (optimizer.use, batches.setup, loss.setup, report.setup, _block(batches.use, *step))
    start = (data.use, builder.use)
    if chosen["entry"] == "script":
        main = "\n".join(filter(None, (*start, *training)))
    elif chosen["entry"] == "main":
        main = _apart(_block("def main():", *start, *training), _block('if __name__ == "__main__":', "main()"))
    else:
        call = _block('if __name__ == "__main__":', *start, "train(model, inputs, labels)")
        main = _apart(_block("def train(model, inputs, labels):", *training), call)
    models = _apart(encoder.definitions, state.definitions, net, builder.definitions)
    tools = _apart(*(pattern.definitions for pattern in (data, batches, loss, report)))
    files = _split(chosen["layout"], main, {"models": models, "tools": tools} if tools else {"models": models})
    return {name: _spell(code, SPELLINGS[chosen["spelling"]]) for name, code in files.items()}


def show(seed: int) -> str:
    return "\n".join([str(choices(seed)), *(f"# {name}\n{code}" for name, code in compose(seed).items())])


def _block(head: str, *body: str) -> str:
    return "\n".join([head, *(indent(part, "    ") for part in body if part)])


def _apart(*parts: str) -> str:
    return "\n\n\n".join(filter(None, parts))


def _defined(code: str) -> list[str]:
    return [node.targets[0].id if isinstance(node, ast.Assign) else node.name for node in ast.parse(code).body]


def _split(layout: str, main: str, modules: dict[str, str]) -> dict[str, str]:
    if layout == "one file":
        return {"main.py": _apart(*modules.values(), main)}
    names = {module: _defined(code) for module, code in modules.items()}
    imports = "\n".join(f"from {module} import {', '.join(own)}" for module, own in names.items())
    folder, more = "", {}
    if layout == "star import":
        imports = "\n".join(f"from {module} import *" for module in modules)
    elif layout == "module import":
        imports = "\n".join(f"import {module}" for module in modules)
        for module, own in names.items():
            main = re.sub(rf"(?<![\w.\"])({'|'.join(own)})\b", rf"{module}.\1", main)
    elif layout == "package":
        folder, more = "lib/", {"lib/__init__.py": imports.replace("from ", "from .")}
        imports = f"from lib import {', '.join(name for own in names.values() for name in own)}"
    elif layout == "sys.path":
        folder, imports = "src/", f'import sys\n\nsys.path.append("src")\n{imports}'
    return {"main.py": _apart(imports, main), **{f"{folder}{name}.py": code for name, code in modules.items()}, **more}


def _spell(code: str, spelling: dict[str, tuple[str, str]]) -> str:
    prefix = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, spelling))})")
    imports = sorted({spelling[found][1] for found in prefix.findall(code)}, reverse=True)
    return "\n".join([*imports, "", prefix.sub(lambda found: spelling[found[1]][0], code), ""]).lstrip()


if __name__ == "__main__":
    print(show(int(sys.argv[1])))
