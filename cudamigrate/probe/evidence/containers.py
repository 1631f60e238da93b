"""Looking into containers at a bounded cost, and without running any of the program's code."""

from __future__ import annotations

from collections import deque
from itertools import islice
from typing import Any

DEEPEST = 3
_KEYED = 16
_ENDS = 2


def kind_of(kind: type) -> str | None:
    if issubclass(kind, (list, deque)):
        return "list"
    return "tuple" if issubclass(kind, tuple) else "dict" if issubclass(kind, dict) else None


def sample(container: Any, depth: int = 0) -> list[tuple[int | str | None, Any]]:
    """The items of a small container by key, or those at both ends of a large one. Fewer, the deeper it lies."""
    kind, most = type(container), _KEYED >> depth
    if issubclass(kind, dict):
        items = list(islice(dict.items(container), 4 * most))
        return [(key if type(key) is str else None, value) for key, value in items]
    base: Any = tuple if issubclass(kind, tuple) else list if issubclass(kind, list) else deque
    size = base.__len__(container)
    if size <= most:
        return [(position, base.__getitem__(container, position)) for position in range(size)]
    return [(None, base.__getitem__(container, position)) for position in range(-_ENDS, _ENDS)]


def items(value: Any) -> list[Any]:
    """A sample of a container; nothing for any other value."""
    return [item for _, item in sample(value)] if kind_of(type(value)) else []


def is_movable(kind: type) -> bool:
    """Whether its objects have a `to`, as the batches of graph and language libraries do."""
    return any("to" in vars(base) for base in kind.__mro__)


def attributes(value: Any) -> list[Any]:
    return items(object.__getattribute__(value, "__dict__"))
