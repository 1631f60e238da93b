"""Which files imports may tie together. Read from the text, without parsing, and erring towards too many."""

import re
from collections.abc import Iterable, Iterator, Mapping

from cudamigrate.sources.layout import Layout

_IMPORT = re.compile(r"import\b[ \t]*(\([^)]*\)|(?:\\\n|[^\n#;])*)|import_module\(\s*f?['\"]([\w.]+)")
_ORIGIN = re.compile(r"from[ \t]*([\w.]+)(?:[ \t]|\\\n)*$")
_NAME = re.compile(r"(?:^|[(,])(?:\s|\\|#[^\n]*)*([\w.]+)")


def imported(text: str) -> Iterator[str]:
    """The dotted names that code may import; a relative one starts with its dots."""
    for found in _IMPORT.finditer(text):
        origin = _ORIGIN.search(text, max(0, found.start() - 200), found.start())
        package = origin[1] if origin else found[2]
        if package:
            yield package
        prefix = package + "." * (not package.endswith(".")) if package else ""
        yield from (prefix + name for name in _NAME.findall(found[1] or ""))


def ties(texts: Mapping[str, str], layout: Layout) -> dict[str, set[str]]:
    """For each file, by name, those that it may import or be imported by."""
    neighbours: dict[str, set[str]] = {name: set() for name in texts}
    for name, text in texts.items():
        names = set(imported(text))
        for prefix in [dotted for dotted in names if dotted.endswith(".") and not dotted.startswith(".")]:
            names.update(layout.inside(name, prefix))
        for dotted in names:
            module = dotted.lstrip(".")
            paths = layout.imported(name, module, len(dotted) - len(module))
            for other in filter(None, map(layout.files.get, paths)):
                neighbours[name].add(other)
                neighbours[other].add(name)
    return neighbours


def connected(neighbours: Mapping[str, set[str]], start: Iterable[str]) -> set[str]:
    """The files that a chain of `ties` joins to those in `start`."""
    reached = set(start)
    pending = list(reached)
    while pending:
        fresh = neighbours[pending.pop()] - reached
        reached |= fresh
        pending += fresh
    return reached


def groups(neighbours: Mapping[str, set[str]]) -> Iterator[list[str]]:
    """The sets of files that no import joins, each in order."""
    seen: set[str] = set()
    for name in neighbours:
        if name not in seen:
            group = connected(neighbours, [name])
            seen |= group
            yield sorted(group)
