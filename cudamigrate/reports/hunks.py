"""Group edits into the hunks of a unified diff.

Only the lines that edits touch are compared: difflib on whole files is quadratic where lines repeat.
"""

import bisect
import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from cudamigrate.sources.source import line_starts

Replacement = tuple[int, int, str]


@dataclass(frozen=True)
class Hunk:
    old: range
    new: range
    """Its lines before and after, from 0."""
    lines: tuple[tuple[str, str], ...]
    """A sign (space, minus or plus) and the line with its end."""


def split_lines(text: str) -> list[str]:
    """Lines with their ends. As for Git, only a line feed ends one."""
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])


def blocks(text: str, edits: Iterable[Replacement]) -> Iterator[tuple[range, str]]:
    """Each run of lines (from 0) that the edits, given in order, touch, and what it becomes."""
    starts = line_starts(text)
    if starts[-1] < len(text):
        starts.append(len(text))
    total = len(starts) - 1
    first, stop, position, made = 0, -1, 0, ""
    for start, end, new in edits:
        row = bisect.bisect_right(starts, start) - 1
        if row == total and not text.endswith("\n"):
            row = max(0, row - 1)
        if row > stop:
            if stop >= 0:
                yield range(first, stop), made + text[position : starts[stop]]
            first, position, made = row, starts[row], ""
        made += text[position:start] + new
        position = end
        stop = bisect.bisect_left(starts, end)
        if starts[stop] == end and (made and not made.endswith("\n")):  # the next line is drawn into the last new one
            stop = min(stop + 1, total)
    if stop >= 0:
        yield range(first, stop), made + text[position : starts[stop]]


def hunks(text: str, edits: Iterable[Replacement], context: int = 3) -> Iterator[Hunk]:
    old, new = split_lines(text), list[str]()
    opcodes: list[Any] = []

    def add(tag: str, i: int, j: int, lines: list[str]) -> None:
        k = len(new)
        new.extend(lines)
        if opcodes and (opcodes[-1][0] == "equal") == (tag == "equal"):
            _, i, _, k, _ = opcodes.pop()
        if i < j or k < len(new):
            opcodes.append((tag, i, j, k, len(new)))

    done = 0
    for rows, replacement in blocks(text, edits):
        add("equal", done, rows.start, old[done : rows.start])
        before, after = old[rows.start : rows.stop], split_lines(replacement)
        for kind, i, j, k, m in difflib.SequenceMatcher(None, before, after).get_opcodes():
            add(kind, rows.start + i, rows.start + j, after[k:m])
        done = rows.stop
    add("equal", done, len(old), old[done:])

    for group in _Known(opcodes).get_grouped_opcodes(context):
        lines = []
        for tag, i, j, k, m in group:
            lines += [(" " if tag == "equal" else "-", line) for line in old[i:j]]
            if tag != "equal":
                lines += [("+", line) for line in new[k:m]]
        yield Hunk(range(group[0][1], group[-1][2]), range(group[0][3], group[-1][4]), tuple(lines))


class _Known(difflib.SequenceMatcher[str]):
    """Lends difflib's grouping to differences that are known already."""

    def __init__(self, opcodes: list[Any]) -> None:
        super().__init__()
        self._known = opcodes

    def get_opcodes(self) -> list[Any]:
        return self._known
