"""Which files imports may tie together. Read from the text, without parsing, and erring towards too many."""

import re
from collections.abc import Iterable, Iterator, Mapping

Module = tuple[str, ...]

_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*(?:from[ \t]*(?P<origin>[\w.]+)[ \t]+)?import\b[ \t]*(?P<names>\([^)]*\)|(?:\\\n|[^\n#;])*)"
    r"|(?:import_module|__import__)\(\s*['\"](?P<dynamic>[\w.]+)",
    re.MULTILINE,
)
_NAME = re.compile(r"(?:^|[(,])(?:\s|\\|#[^\n]*)*([\w.]+)")


def imported(text: str) -> Iterator[str]:
    """The dotted names that code may import; a relative one starts with its dots."""
    for found in _IMPORT.finditer(text):
        origin = found["origin"] or found["dynamic"]
        if origin:
            yield origin
        prefix = origin + "." * (not origin.endswith(".")) if origin else ""
        yield from (prefix + name for name in _NAME.findall(found["names"] or ""))


def ties(texts: Mapping[str, str], root_name: str) -> dict[str, set[str]]:
    """For each file, by name, those that it may import or be imported by. The root may be a package itself."""
    modules = {_module(f"{root_name}/{name}"): name for name in texts if name.endswith(".py")}
    packages = {module for module, name in modules.items() if name.rpartition("/")[2] == "__init__.py"}
    bases: dict[Module, list[Module]] = {}  # a dotted name, and the folders from which it names a file
    for module in modules:
        for cut in range(len(module)):
            bases.setdefault(module[cut:], []).append(module[:cut])

    def resolve(dotted: str, folder: Module) -> Iterator[Module]:
        parts = tuple(filter(None, dotted.split(".")))
        if dots := len(dotted) - len(dotted.lstrip(".")):
            found = [folder[: len(folder) - dots + 1]]
        else:
            candidates = bases.get(parts, [])
            near = [base for base in candidates if base == folder[: len(base)]]
            found = near or [base for base in candidates if base not in packages]  # `sys.path` may lead anywhere
        for base in found:
            yield from (base + parts[:length] for length in range(0 if dots else 1, len(parts) + 1))

    neighbours: dict[str, set[str]] = {name: set() for name in texts}
    for name, text in texts.items():
        folder = (root_name, *name.split("/")[:-1])
        targets = {module for dotted in set(imported(text)) for module in resolve(dotted, folder)}
        for other in filter(None, map(modules.get, targets | {folder} & packages)):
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


def _module(name: str) -> Module:
    parts = tuple(name.removesuffix(".py").split("/"))
    return parts[:-1] if parts[-1] == "__init__" else parts
