"""Find and rewrite the source of a notebook's cell inside its JSON, so that every other byte stays."""

import json
import re
from collections.abc import Iterator, Sequence

Span = tuple[int, int]

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,:]*")
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.", re.DOTALL)
_LINE_FEEDS = ("\\n", "\\u000a", "\\u000A")


def source_spans(document: str) -> list[Span | None]:
    """For each cell of a valid notebook, where the value of its `source` stands."""
    cells = dict(_members(document, document.index("{")))["cells"]
    return [dict(_members(document, start)).get("source") for start, _ in _values(document, cells[0])]


def rewrite(value: str, edits: Sequence[tuple[int, int, str]], *, ascii_only: bool) -> str:
    """A JSON string, or list of lines, with edits (in order, by decoded offset) made, and laid out as it was."""
    strings = list(_STRING.finditer(value))
    old = [character for string in strings for character in _CHARACTER.findall(string[1])]
    new, position = [], 0
    for start, end, text in edits:
        new += old[position:start] + _CHARACTER.findall(json.dumps(text, ensure_ascii=ascii_only)[1:-1])
        position = end
    new += old[position:]
    if not value.startswith("["):
        return '"' + "".join(new) + '"'
    lines = "".join(character + "\n" if character in _LINE_FEEDS else character for character in new).split("\n")
    if not lines[-1] and strings[-1][1]:  # VS Code keeps an empty last line; Jupyter does not
        lines.pop()
    if not lines:
        return "[]"
    opening, closing = value[: strings[0].start()], value[strings[-1].end() :]
    separator = value[strings[0].end() : strings[1].start()] if len(strings) > 1 else "," + opening[1:]
    return opening + separator.join(f'"{line}"' for line in lines) + closing


def _values(document: str, opening: int) -> Iterator[Span]:
    """What stands in the array or object that opens here; an object's keys and values alternate."""
    position = opening + 1
    while True:
        gap = _GAP.match(document, position)
        assert gap
        if document[gap.end()] in "]}":
            return
        _, position = _DECODER.raw_decode(document, gap.end())
        yield gap.end(), position


def _members(document: str, opening: int) -> Iterator[tuple[str, Span]]:
    spans = _values(document, opening)
    for (start, end), value in zip(spans, spans, strict=True):
        yield json.loads(document[start:end]), value
