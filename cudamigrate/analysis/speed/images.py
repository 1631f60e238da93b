"""torchvision's small data sets, where every epoch gets the same samples from them."""

from __future__ import annotations

import ast

from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.python.model import Call, Cell, Role
from cudamigrate.analysis.speed.lookup import Lookup
from cudamigrate.analysis.syntax import dotted, last_name
from cudamigrate.analysis.tensors.library import names

SMALL_SETS = names("MNIST FashionMNIST KMNIST USPS CIFAR10 CIFAR100")
"""None takes more than 620 MB in float32."""
_PLAIN_OPTIONS = names("root train transform download")
_STEADY = names("Compose ToTensor Normalize Grayscale")
"""They draw nothing, and make no image larger."""


def never_varies(lookup: Lookup, maker: Call) -> bool:
    """`maker` is the call of one of the small sets."""
    transform = maker.argument(2, "transform")
    is_plain = len(maker.args) <= 3 and _PLAIN_OPTIONS.issuperset(maker.keywords)
    if transform is None or not is_plain or maker.stars or maker.double_stars:
        return False
    calls = lookup.flow.code.calls.items()
    steady = {c.node for name, each in calls if name.startswith("torchvision.") and _is_steady(name) for c in each}
    made = [cell for cell in closure([transform], lambda cell: cell.sources) if not cell.sources]
    if not all(_is_made_of(cell.node, steady) for cell in made):
        return False
    return all(map(_is_left_alone, closure([maker.result, *made], lambda cell: cell.copies)))


def _is_steady(name: str) -> bool:
    return name.rpartition(".")[2] in _STEADY


def _is_made_of(node: ast.AST | None, steady: set[ast.AST]) -> bool:
    if node not in steady or not isinstance(node, ast.Call):
        return False
    if last_name(node.func) != "Compose":
        return True
    steps = node.args[0] if node.args else None
    return isinstance(steps, ast.List) and all(_is_made_of(step, steady) for step in steps.elts)


def _is_left_alone(holder: Cell) -> bool:
    """Programs swap labels, cut the data and change the transform through the attributes."""
    if holder.role != Role.EXPRESSION or holder.node is None or holder.frame is None:
        return True
    file = holder.frame.file
    parent = file.parent(holder.node)
    parent = file.parent(parent) if isinstance(parent, ast.keyword) else parent
    if isinstance(parent, ast.Call):
        is_followed = any(call.node is parent and call.targets for call in holder.frame.calls)
        return is_followed or dotted(parent.func) == "len" or last_name(parent.func) in ("DataLoader", *SMALL_SETS)
    if isinstance(parent, ast.Attribute):
        return parent.attr == "classes"
    return isinstance(parent, ast.Assign | ast.Return | ast.Tuple | ast.Subscript)
