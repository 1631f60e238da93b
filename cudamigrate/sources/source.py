"""A file as the analysis sees it, and the edits that can be made to it."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Edit:
    """Replace `Source.text[start:end]` of one file. Equal edits of several changes are made once."""

    file: str
    start: int
    end: int
    rank: int
    """Orders insertions at one offset, so that nested edits compose."""
    text: str


def splice(text: str, edits: Iterable[Edit]) -> str:
    """`text` with the edits made."""
    parts, position = [], 0
    for edit in sorted(set(edits)):
        if edit.start < position:
            raise ValueError(f"{edit.file}: edits overlap at offset {edit.start}")
        parts += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*parts, text[position:]])


@dataclass(frozen=True)
class Source:
    name: str
    """The path from the project's root, with forward slashes."""
    data: bytes
    """The file as it was read."""
    text: str
    """Its Python code, with every line ended by a line feed. A notebook's code cells follow one another."""
    cell_starts: tuple[int, ...] = ()
    """For a notebook, the offset in `text` at which each code cell begins."""

    def parse(self) -> ast.Module:
        """Raises SyntaxError, ValueError, RecursionError or MemoryError for code that Python cannot read."""
        return ast.parse(self.text, self.name)

    def render(self, edits: Iterable[Edit]) -> bytes:
        """The file with the edits made, in its own form."""
        return splice(self.text, edits).encode()
