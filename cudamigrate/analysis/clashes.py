"""Attributes of modules that hide a method which moving the module needs, and every place that names them."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from cudamigrate.analysis.api import layers
from cudamigrate.analysis.flow.facts import Facts
from cudamigrate.analysis.flow.frames import File
from cudamigrate.analysis.flow.graph import INPUT, OPTIONS, UNKNOWN, Value
from cudamigrate.analysis.flow.values import Class, Field, Function, Instance, Partial
from cudamigrate.analysis.placement.programs import programs_with
from cudamigrate.analysis.syntax import FUNCTIONS, dotted


@dataclass
class Clash:
    name: str
    classes: set[Class]
    places: dict[ast.AST, File] = field(default_factory=dict)
    """The attributes, and the strings of `getattr` and its like, that name it; the first assigns it."""
    doubtful: dict[ast.AST, File] = field(default_factory=dict)
    """Those that may name it or something else."""


def find_clashes(facts: Facts, files: Sequence[File]) -> list[Clash]:
    clashes = []
    for name in sorted(layers.NEEDED_FOR_A_MOVE):
        fields = [cls.fields[name] for cls in facts.classes if name in cls.fields and cls.is_module]
        fields = [f for f in fields if f.stores and not any(isinstance(v, Function | Partial) for v in f.late.values)]
        for group, sharing in _by_program(fields):
            related = {base for each in group for base in each.owner.lineage()[0] if base.is_module}
            clash = Clash(name, {cls for cls in facts.classes if cls.is_module and related & set(cls.lineage()[0])})
            stores = [store for each in group for store in each.stores if isinstance(store.node, ast.Attribute)]
            clash.places = {store.node: store.frame.file for store in stores}
            _find_uses(clash, facts, [file for file in files if file in sharing])
            if clash.places:
                clashes.append(clash)
    return clashes


def _by_program(fields: list[Field]) -> list[tuple[list[Field], set[File]]]:
    """The attributes of one program are renamed together, since one line may read several of them."""
    groups: list[tuple[list[Field], set[File]]] = []
    for each in fields:
        group, files = [each], programs_with(cls.frame.file for cls in each.owner.lineage()[0])
        for other in [other for other in groups if other[1] & files]:
            groups.remove(other)
            group, files = other[0] + group, other[1] | files
        groups.append((group, files))
    return groups


def _find_uses(clash: Clash, facts: Facts, files: Sequence[File]) -> None:
    owners: dict[ast.AST, dict[Value, None]] = {}
    for use in facts.attributes:
        if use.name == clash.name:
            owners.setdefault(use.node, {}).update(use.owner.values)
    is_option = any(f"--{clash.name}" in file.source.text for file in files)
    bodies = {cls.node for cls in clash.classes}
    for file in files:
        if not re.search(rf"[.'\"]{clash.name}\b(?!\()", file.source.text):
            continue
        for node in ast.walk(file.tree):
            if node not in owners and not (isinstance(node, ast.Attribute) and node.attr == clash.name):
                continue
            parent, base = file.parent(node), dotted(getattr(node, "value", None))
            if getattr(parent, "func", None) is node or (
                isinstance(parent, ast.Attribute) and clash.name != "children"
            ):
                continue
            values = owners.get(node, {})
            ours = [v for v in values if isinstance(v, Instance) and v.cls in clash.classes]
            others = [v for v in values if v not in ours and v not in (UNKNOWN, INPUT)]
            in_class = (
                base == "self"
                and next((a for a in file.ancestors(node) if isinstance(a, ast.ClassDef)), None) in bodies
            )
            if in_class or (ours and not others):
                clash.places[node] = file
            elif ours or (not others and _may_be_module(file, node, base, is_option and OPTIONS not in values)):
                clash.doubtful[node] = file


def _may_be_module(file: File, node: ast.AST, base: str | None, is_option: bool) -> bool:
    """Whether an owner of unknown type could be one of the modules, rather than `torch` or the program's options."""
    if base is None:
        return isinstance(node, ast.Attribute)
    if base == "self" or base.partition(".")[0] in ("torch", *file.libraries):
        return False
    scope = next((outer for outer in file.ancestors(node) if isinstance(outer, FUNCTIONS)), file.tree)
    calls = (dotted(inner.func) or "" for inner in ast.walk(scope) if isinstance(inner, ast.Call))
    used_as_module = any(called == base or called.removeprefix(f"{base}.") in layers.METHODS for called in calls)
    return used_as_module or not (is_option or re.search(r"arg|opt|conf|cfg|param|flag", base, re.IGNORECASE))
