"""What is left of a name's values once its type has been tested."""

from __future__ import annotations

import ast

from cudamigrate.analysis.flow.engine import Engine
from cudamigrate.analysis.flow.frames import Frame
from cudamigrate.analysis.flow.graph import (
    ARRAY,
    BATCH,
    FOREIGN,
    INPUT,
    NONE,
    NUMBER,
    PARAMETER,
    TENSOR,
    TEXT,
    UNKNOWN,
    Cell,
    Mark,
    Value,
)
from cudamigrate.analysis.flow.values import Box, Instance
from cudamigrate.analysis.syntax import dotted

_TENSOR_TYPES = {"Tensor", "Variable"}
_ABSTRACT = {"Sequence": {"list", "tuple"}, "Mapping": {"dict"}, "Iterable": {"list", "tuple", "dict"}}


def _type_names(value: Value) -> set[str]:
    if value is TENSOR or value is PARAMETER:
        return _TENSOR_TYPES
    if isinstance(value, Box):
        return {value.kind}
    if isinstance(value, Instance) and value.cls is not None:
        classes, outside = value.cls.lineage()
        return {cls.node.name for cls in classes} | {name.rpartition(".")[2] for name in outside}
    if isinstance(value, Instance):
        return {value.kind, "Module"}
    kinds: dict[Value, set[str]] = {NONE: {"None"}, TEXT: {"str"}, ARRAY: {"ndarray"}}
    return kinds.get(value, set())


def narrowed(engine: Engine, cell: Cell, tested: ast.expr | str, holds: bool, frame: Frame) -> Cell:
    nodes = tested.elts if isinstance(tested, ast.Tuple) else [tested]
    wanted = {node if isinstance(node, str) else (dotted(node) or "?").rpartition(".")[2] for node in nodes}
    wanted = wanted.union(*(_ABSTRACT.get(name, ()) for name in wanted))
    about_tensors = bool(wanted & _TENSOR_TYPES)
    result = engine.cell(None, frame)
    engine.link(cell, result)

    def sift(value: Value) -> None:
        if value in (UNKNOWN, INPUT, BATCH, FOREIGN):
            if holds and wanted <= _TENSOR_TYPES:
                if value is not FOREIGN:
                    engine.add(result, TENSOR)
                    result.marks |= Mark.FROM_CALLER if value is INPUT else Mark.OPAQUE if value is UNKNOWN else 0
            elif holds and wanted in ({"None"}, {"ndarray"}):
                engine.add(result, NONE if "None" in wanted else ARRAY)
            else:
                engine.add(result, UNKNOWN if value is BATCH and about_tensors else value)
        elif _type_names(value) & wanted:
            if holds:
                engine.add(result, value)
        elif not holds or (_may_be(value, wanted) and not about_tensors):
            engine.add(result, value)

    engine.watch(cell, sift)
    return result


def _may_be(value: Value, wanted: set[str]) -> bool:
    """Whether a value may have one of these types although none is among its known names."""
    if value is TENSOR or value is PARAMETER:
        return any(name.endswith(("Tensor", "Parameter")) for name in wanted)
    if isinstance(value, Instance):
        return value.kind == "?" or any(name.startswith("_") or name in ("RNNBase", "Module", "?") for name in wanted)
    return value is NUMBER and "None" not in wanted
