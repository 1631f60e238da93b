"""The rules: one module each, found without a list."""

import functools
import importlib
import pkgutil
from collections.abc import Mapping

from cudamigrate.transforms.rule import Rule


@functools.cache
def all_rules() -> Mapping[str, Rule]:
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    rules: list[Rule] = [module.RULE for module in modules if hasattr(module, "RULE")]
    return {rule.name: rule for rule in sorted(rules, key=lambda rule: rule.name)}
