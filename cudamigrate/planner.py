"""Run the analysis and the rules over a project's sources."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cudamigrate.analysis.analysis import Analysis
from cudamigrate.analysis.flow.frames import File
from cudamigrate.analysis.flow.imports import Layout
from cudamigrate.analysis.flow.witness import Witness
from cudamigrate.analysis.placement.programs import programs_with
from cudamigrate.plan import Change, Plan, Problem
from cudamigrate.settings import Settings
from cudamigrate.sources.source import Source
from cudamigrate.transforms import all_rules
from cudamigrate.transforms.work import Draft, Work

DEEPEST_RECURSION = 6000


@contextmanager
def _room_to_work() -> Iterator[None]:
    """The graph is one large cycle that lives to the end, so the collector would only walk it again and again."""
    collecting, limit = gc.isenabled(), sys.getrecursionlimit()
    gc.disable()
    sys.setrecursionlimit(max(limit, DEEPEST_RECURSION))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()


def plan_sources(
    root: Path, sources: Sequence[Source], settings: Settings, *, jobs: int = 1, witness: Witness | None = None
) -> Plan:
    layout = Layout((source.name for source in sources), root.name)
    with _room_to_work():
        files, problems = [], []
        for source in sources:
            try:
                files.append(File(source, source.parse()))
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                problems.append(Problem(source.name, *source.problem(error)))
        analysis = Analysis(files, layout, use_buffers=settings.enables("tensor-buffer"), witness=witness)
        work = Work(analysis, settings)
        for rule in all_rules().values():
            if settings.enables(rule.name):
                work.rule = rule.name
                rule.run(work)
                work.report_undecided()
    return Plan(
        root,
        {source.name: source for source in sources},
        tuple(_changes(work.drafts)),
        tuple(sorted(set(work.findings), key=lambda f: (f.file, f.line, f.rule, f.reason))),
        tuple(sorted(set(work.notes), key=lambda n: (n.file, n.line, n.rule, n.text))),
        tuple(problems),
    )


def _changes(drafts: list[Draft]) -> Iterator[Change]:
    drafts = sorted(drafts, key=lambda draft: draft.order)
    models: dict[File, list[int]] = {}
    for number, draft in enumerate(drafts, 1):
        if draft.rule == "move-model":
            for file in programs_with([draft.file]):
                models.setdefault(file, []).append(number)
    for number, draft in enumerate(drafts, 1):
        follows_model = draft.rule in ("move-batch", "move-tensor", "tensor-buffer", "trainable-leaf")
        yield Change(
            number,
            draft.rule,
            draft.file.name,
            draft.order[1][0],
            draft.reason,
            tuple(draft.edits),
            tuple(dict.fromkeys(draft.support)),
            tuple(models.get(draft.file, ())) if follows_model else (),
        )
