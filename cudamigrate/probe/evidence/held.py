"""What an expression held. The probe writes these, and cudamigrate reads them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..events import Site


class Held(NamedTuple):
    kind: str
    """tensor, module, distribution, movable (another library's object with a `to`), loader, generator, array, number,
    text, none, list, tuple, dict, function, class, object (of a project's class), external (a callable) or other."""
    name: str = ""
    """Of a class or function of the project's, or the dotted name of one from outside."""
    defined: Site | None = None
    """Where the project defines that class or function. A class has no line, and in a notebook no file."""
    born: Site | None = None
    """The expression that first gave this very object. None for one that has only been seen inside a container."""
    parents: tuple[Site, ...] = ()
    """Where a tensor is first seen: the expressions that gave what it was computed from."""
    traits: tuple[str, ...] = ()
    """Of a tensor: scalar, integer, leaf (it needs gradients), weight, computed (from a weight), loaded, strided.
    Of a module: weighted, child. Of a function: bound."""
    parts: tuple[tuple[int | str | None, Held], ...] = ()
    """A sample of a container's items, by key; None stands for any key. For a library's module, the children that the
    project has given it."""

    @classmethod
    def from_json(cls, data: list[Any]) -> Held:
        kind, name, defined, born, parents, traits, parts = data
        sites = tuple(Site(*parent) for parent in parents)
        inner = tuple((key, cls.from_json(part)) for key, part in parts)
        return cls(kind, name, defined and Site(*defined), born and Site(*born), sites, tuple(traits), inner)

    def everything(self) -> Iterator[Held]:
        """This, and all that is inside it."""
        yield self
        for _, part in self.parts:
            yield from part.everything()
