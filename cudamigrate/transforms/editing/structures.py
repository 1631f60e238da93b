"""Call a method on every tensor in a value whose structure a run has shown."""

from __future__ import annotations

import ast
import re
from itertools import chain, count

from cudamigrate.analysis.flow.graph import Cell, Value
from cudamigrate.analysis.flow.values import Box
from cudamigrate.analysis.placement.reach import parts
from cudamigrate.analysis.placement.sites import dotted_or_indexed
from cudamigrate.sources.source import Edit
from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.editing.editor import Uneditable
from cudamigrate.transforms.work import Draft

_NAMES = {"key": ("k", "key", "name"), "dict": ("v", "value", "entry"), "list": ("t", "item", "part")}
_DEEPEST = 3


def on_each_tensor(draft: Draft, cell: Cell, call: str, layer: int = 0) -> list[Edit]:
    """`call` is such as `cpu()`. The containers are built anew."""
    node = cell.node
    assert node is not None
    if len(_kinds(list(cell.values))) > 1 and not dotted_or_indexed(node):
        raise Uneditable("it does not always give the same kind of value")
    old = draft.file.code(node)
    is_atom = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.List | ast.ListComp | ast.Dict)
    new = _rebuilt(old if is_atom else f"({old})", list(cell.values), call, draft, f"{call} {old}", 0)
    new = f"({new})" if len(_kinds(list(cell.values))) > 1 else new
    return draft.editor.wrap(node, shapes.replaced_by(new), layer)


def _kinds(values: list[Value]) -> set[str]:
    def kind(value: Value) -> str:
        if isinstance(value, Box) and any(part.may_be_tensor for part in parts(value.items)):
            return value.kind
        return "tensor" if value.tensor_like else "other"

    return set(map(kind, values))


def _free_name(role: str, taken: str) -> str:
    names = chain(_NAMES[role], (f"{_NAMES[role][0]}{number}" for number in count(2)))
    return next(name for name in names if not re.search(rf"\b{name}\b", taken))


def _rebuilt(code: str, values: list[Value], call: str, draft: Draft, taken: str, depth: int) -> str:
    kinds = _kinds(values)
    choices = [("tensor", f"{code}.{call}")] if "tensor" in kinds else []
    for kind in sorted(kinds & {"list", "tuple", "dict"}) if depth < _DEEPEST else ():
        boxes = [value for value in values if isinstance(value, Box) and value.kind == kind]
        key, item = _free_name("key", taken), _free_name("dict" if kind == "dict" else "list", taken)
        held = [value for box in boxes for value in box.items.values]
        inner = _rebuilt(item, held, call, draft, f"{taken} {key} {item}", depth + 1)
        forms = {
            "dict": f"{{{key}: {inner} for {key}, {item} in {code}.items()}}",
            "list": f"[{inner} for {item} in {code}]",
            "tuple": f"tuple({inner} for {item} in {code})",
        }
        choices.append((kind, forms[kind]))
    result = choices.pop()[1] if len(choices) == len(kinds) else code
    for kind, form in reversed(choices):
        test = f"{draft.torch}.is_tensor({code})" if kind == "tensor" else f"isinstance({code}, {kind})"
        result = f"{form} if {test} else {result}"
    return result
