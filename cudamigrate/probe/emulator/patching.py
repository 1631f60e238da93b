"""Replacing the parts of torch that a function mode does not see."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any


def replace(owner: Any, name: str, value: Any) -> None:
    setattr(owner, name, value)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Route `owner.name(...)` through `wrapper(original, ...)`, if this version of torch has it."""
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    if isinstance(owner, ModuleType):  # So that pickle finds it.
        wrapped.__module__, wrapped.__qualname__ = owner.__name__, name
    setattr(owner, name, wrapped)


def substitute(owner: Any, name: str, function: Callable[..., Any]) -> None:
    """Replace a function by a new one of the same name: torch._dynamo refuses one object under two of its names."""
    wrap(owner, name, lambda original, *args, **kwargs: function(*args, **kwargs))


def constant(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value
