"""The questions about a finished port: where it wastes time or memory, and what it asks of the device.

Nothing is worked out until a rule asks.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from cudamigrate.analysis.flow.transfers import device_names
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.phases import Analysis
from cudamigrate.analysis.python.model import Call, File, Stage
from cudamigrate.analysis.speed.checks import find_checking_programs
from cudamigrate.analysis.speed.doubles import Double, Doubles
from cudamigrate.analysis.speed.elements import ElementReads, find_element_reads
from cudamigrate.analysis.speed.exports import Export, find_exports
from cudamigrate.analysis.speed.graphs import find_kept_graphs
from cudamigrate.analysis.speed.histories import Histories, History
from cudamigrate.analysis.speed.loaders import Feed, Loaders
from cudamigrate.analysis.speed.lookup import Lookup, goes_up
from cudamigrate.analysis.speed.reads import Reads
from cudamigrate.analysis.speed.slices import BatchCut, RowChoice, Slices
from cudamigrate.analysis.speed.stopwatches import TimedSpan, find_stopwatches
from cudamigrate.analysis.speed.sums import RunningSum, Sums
from cudamigrate.analysis.speed.training import Evaluation, TrainingPass, Trainings
from cudamigrate.analysis.syntax import dotted, last_name
from cudamigrate.analysis.tensors.events import Birth
from cudamigrate.analysis.tensors.reach import sources


class Chances:
    def __init__(self, analysis: Analysis) -> None:
        self._lookup = lookup = Lookup(analysis)
        self._reads, self._loaders = Reads(lookup), Loaders(lookup)
        self._slices, self._trainings = Slices(lookup), Trainings(lookup)

    def program_says(self, file: File, *words: str) -> bool:
        """Whether a name, attribute, keyword or string of its program is one of these."""
        return not self._lookup.words(file).isdisjoint(words)

    def follows_availability(self, file: File) -> bool:
        """Whether its program is on the GPU exactly when there is one."""
        return self._lookup.follows_availability(file)

    def may_use_another_device(self, file: File) -> bool:
        """Whether its program names a kind of device other than CUDA and the CPU."""
        return self._lookup.may_use_another_device(file)

    def is_free_name(self, file: File, name: str) -> bool:
        definitions = (getattr(statement, "name", None) for statement in file.statements)
        return not self.program_says(file, name) and name not in definitions

    def checks_distributions(self, file: File) -> bool:
        """Whether its program makes distributions on the device, and does not count on their errors."""
        return file in self._checking_programs

    @cached_property
    def _checking_programs(self) -> set[File]:
        return find_checking_programs(self._lookup)

    @property
    def stopwatches(self) -> tuple[TimedSpan, ...]:
        return tuple(find_stopwatches(self._lookup))

    @property
    def element_reads(self) -> tuple[ElementReads, ...]:
        return tuple(find_element_reads(self._lookup))

    @property
    def kept_graphs(self) -> tuple[tuple[File, ast.stmt, str], ...]:
        return tuple(find_kept_graphs(self._lookup, self._trainings))

    @property
    def exports(self) -> tuple[Export, ...]:
        return tuple(find_exports(self._lookup))

    @property
    def doubles(self) -> tuple[Double, ...]:
        return tuple(Doubles(self._lookup).find())

    @property
    def sums(self) -> tuple[RunningSum, ...]:
        return tuple(Sums(self._lookup, self._reads).sums())

    @property
    def histories(self) -> tuple[History, ...]:
        return tuple(Histories(self._lookup, self._reads).histories())

    @cached_property
    def feeds(self) -> tuple[Feed, ...]:
        return tuple(self._loaders.feeds())

    @property
    def cuts(self) -> tuple[BatchCut, ...]:
        return tuple(self._slices.cuts.values())

    @property
    def row_choices(self) -> tuple[RowChoice, ...]:
        return tuple(self._slices.row_choices())

    @property
    def fusable_optimizers(self) -> tuple[Call, ...]:
        return tuple(self._trainings.fusable())

    @property
    def evaluations(self) -> tuple[Evaluation, ...]:
        return tuple(self._trainings.evaluations())

    @cached_property
    def training_passes(self) -> tuple[TrainingPass, ...]:
        return tuple(self._trainings.training_passes())

    @property
    def steady_convolutions(self) -> tuple[Feed, ...]:
        """The loaders that give a trained convolutional model all its inputs, where no loader's samples vary."""
        steady = {feed.call.node for feed in self.feeds if feed.has_one_shape}
        if any(call.node not in steady for call in self._loaders.all_calls):
            return ()
        passes = [each for each in self.training_passes if any(kind.startswith("Conv") for kind in each.kinds)]
        carried = self._lookup.flow.tensors.carried
        inputs = [cell for each in passes for node in each.call.args[:1] for cell in self._lookup.cells(node)]
        lineage = closure(inputs, lambda cell: [carried[cell]] if cell in carried else sources(cell))
        return tuple(feed for feed in self.feeds if not feed.batches.isdisjoint(lineage))

    @property
    def models_built(self) -> tuple[tuple[File, ast.AST], ...]:
        """The places where programs build the models that go to the device."""
        lookup = self._lookup
        built = ((each.frame, each.node) for each in lookup.flow.modules.built if lookup.are_on_device([each]))
        return tuple(
            (frame.file, node)
            for frame, node in built
            if frame and node and frame.body in lookup.scopes and frame.stage is Stage.MAIN
        )

    @property
    def moved_draws(self) -> Iterator[tuple[Birth, Call, ast.expr]]:
        """The random factories in `torch.randn(...).to(device)`, each with that move and its device."""
        flow = self._lookup.flow
        for move in (transfer.call for transfer in flow.moves.transfers if goes_up(transfer)):
            birth = flow.tensors.births.get(move.receiver) if move.receiver else None
            device = move.argument_node(0) if len(move.args) == 1 and not move.keywords else None
            if birth is None or device is None or move.frame.body not in self._lookup.scopes:
                continue
            is_direct = getattr(getattr(move.node, "func", None), "value", None) is birth.call.node
            is_device = dotted(device) and (device_names(move.args[0]) or last_name(device) == "device")
            if birth.random and is_direct and is_device and "requires_grad" not in birth.call.keywords:
                yield birth, move, device
