"""A change as text for the user's editor, and what comes back as edits that still compose with the other changes."""

import difflib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cudamigrate.plan import Change, Plan
from cudamigrate.reports.report import location
from cudamigrate.reports.terminal import printable
from cudamigrate.sources.source import Edit, Source, splice

_HELP = """\
# Below are the lines that this change touches, as they would become. Edit them and save to accept your version.
# Keep the lines that start with "#=". To go back to the question, delete everything or leave it as it is.
"""
_MARKER = re.compile(r"^#= .*\n?", re.MULTILINE)
_TOKEN = re.compile(r"\w+|\s|.")
_LAST = 10**9
"""A rank after every rule's, so that inserted lines stay in the cell in which the user typed them."""


@dataclass(frozen=True)
class _Part:
    """Whole lines of one file or cell, and the change's edits in them."""

    source: Source
    start: int
    end: int
    edits: tuple[Edit, ...]

    @property
    def marker(self) -> str:
        line = self.source.line_at(self.start)
        return f"#= {printable(location(self.source.name, self.source.place(line)))}\n"

    @property
    def proposal(self) -> str:
        shifted = (replace(edit, start=edit.start - self.start, end=edit.end - self.start) for edit in self.edits)
        return splice(self.source.code[self.start : self.end], shifted)

    def edits_for(self, wanted: str) -> Iterator[Edit]:
        """As few characters as possible, which leaves room for other changes to the same lines."""
        if wanted == self.proposal:
            yield from self.edits
            return
        if self.start == self.end:
            yield replace(self.edits[0], text=wanted)
            return
        old, new = _TOKEN.findall(self.source.code[self.start : self.end]), _TOKEN.findall(wanted)
        offsets = list(itertools.accumulate(map(len, old), initial=self.start))
        ranks = {edit.start: edit.rank for edit in self.edits}
        for tag, i, j, k, m in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if tag != "equal":
                rank = ranks.get(offsets[i], -1 if offsets[i] == self.end else _LAST)
                yield Edit(self.source.name, offsets[i], offsets[j], rank, "".join(new[k:m]))


def draft(plan: Plan, change: Change) -> str:
    return _HELP + "".join(part.marker + part.proposal for part in _parts(plan, change))


def edits_from(plan: Plan, change: Change, text: str) -> list[Edit]:
    """The edits that an edited `draft` stands for. Raises ValueError if its markers were touched."""
    parts = list(_parts(plan, change))
    _, *bodies = _MARKER.split(text)
    if [marker.strip() for marker in _MARKER.findall(text)] != [part.marker.strip() for part in parts]:
        raise ValueError('a line that starts with "#=" was changed or removed')
    ended = (body if body.endswith("\n") or not body else body + "\n" for body in bodies)
    return [edit for part, body in zip(parts, ended, strict=True) for edit in part.edits_for(body)]


def _parts(plan: Plan, change: Change) -> Iterator[_Part]:
    part = None
    for edit in sorted(set(change.edits)):
        source = plan.sources[edit.file]
        start = source.line_starts[source.line_at(edit.start) - 1]
        whole_lines = source.text[edit.end - 1 : edit.end] in ("\n", "") and (
            edit.text.endswith("\n") or (not edit.text and edit.start == start)
        )
        end = edit.end if whole_lines else source.text.find("\n", edit.end) + 1 or len(source.text)
        if (
            part
            and part.source is source
            and start <= part.end
            and source.cell_of(edit) == source.cell_of(part.edits[0])
        ):
            part = replace(part, end=max(end, part.end), edits=(*part.edits, edit))
            continue
        if part:
            yield part
        part = _Part(source, start, end, (edit,))
    if part:
        yield part
