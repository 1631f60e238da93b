"""Record what each expression of the original holds, and who calls each function. Each fact is written once."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

from .describe import Describer
from .held import Held
from .sightings import Place, Stack, is_due, watch_expressions

if TYPE_CHECKING:
    from ..boot import Probe

_ALIKE_BY_TYPE = frozenset({"number", "text", "none", "other", "array", "object", "movable", "generator"})
_WITH_A_LIFE = frozenset({"tensor", "module", "distribution", "loader"})
_MOST_FORMS = 32
"""Of the values of one expression."""


class Recorder:
    def __init__(self, probe: Probe) -> None:
        self._journal = probe.journal
        self._stack, self._describer = Stack(probe.project), Describer(probe.project)
        self._known_types: defaultdict[Place, set[type]] = defaultdict(set)
        self._forms: defaultdict[Place, set[Held]] = defaultdict(set)
        self._visits = Counter[tuple[Place, type]]()
        self._told: set[object] = set()

    def follow_tensors(self, torch: Any) -> None:
        from .lineage import Lineage

        self._describer.lineage = Lineage(self._stack, self._tell)
        self._describer.lineage.install()

    def _tell(self, event: str, **fields: Any) -> None:
        key = event, *fields.values()
        if key not in self._told:
            self._told.add(key)
            self._journal.write(event, **fields)

    def seen(self, place: Place, value: Any) -> Any:
        if type(value) not in self._known_types[place]:
            try:  # noqa: SIM105  (this runs for every tensor, and `suppress` is slow)
                self._look(place, value)
            except Exception:  # A value that refuses a question is left out; that must not stop the program.
                pass
        return value

    def _look(self, place: Place, value: Any) -> None:
        kind = self._describer.kind(type(value))
        if kind in _ALIKE_BY_TYPE:
            self._known_types[place].add(type(value))
        elif kind not in _WITH_A_LIFE:
            visits = self._visits[place, type(value)] = self._visits[place, type(value)] + 1
            if not is_due(visits):
                return
        held, forms = self._describer.describe(value, place), self._forms[place]
        if held not in forms and (len(forms) < _MOST_FORMS or all(form.kind != held.kind for form in forms)):
            forms.add(held)
            self._journal.write("held", site=place, held=held)

    def entered(self, place: Place) -> None:
        lineage, above = self._describer.lineage, sys._getframe(1).f_back
        caller = above and self._stack.running(above)
        self._tell("entered", site=place, caller=caller, loading=lineage is not None and lineage.is_loading)


def install(probe: Probe) -> None:
    recorder = Recorder(probe)
    watch_expressions(probe.instrumenter, recorder.seen, recorder.entered)
    probe.after_torch.append(recorder.follow_tensors)
