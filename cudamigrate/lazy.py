"""Import a module only when it is first used."""

import importlib
from types import ModuleType
from typing import Any


class _Lazy(ModuleType):
    """Not `importlib.util.LazyLoader`, which before Python 3.12 shows a second thread the module half loaded."""

    def __getattr__(self, name: str) -> Any:
        value = getattr(importlib.import_module(self.__name__), name)
        setattr(self, name, value)
        return value


def lazy_import(name: str) -> ModuleType:
    return _Lazy(name)
