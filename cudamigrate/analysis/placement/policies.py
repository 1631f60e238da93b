"""What the solver may do in a project's programs, and in its library code."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property

from cudamigrate.analysis.flow.result import Flow
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.libraries.torch import operations
from cudamigrate.analysis.placement.buffers import Buffers
from cudamigrate.analysis.placement.decisions import RUN_TO_DECIDE, Doubt, Undecided
from cudamigrate.analysis.placement.naming import Namer
from cudamigrate.analysis.placement.pieces import is_assembled_on_host
from cudamigrate.analysis.placement.routes import Routes
from cudamigrate.analysis.placement.sites import Sites
from cudamigrate.analysis.placement.solver import Policy, Settlement, Sides
from cudamigrate.analysis.python.model import Cell, File, Frame, Role, Stage
from cudamigrate.analysis.syntax import last_name
from cudamigrate.analysis.tensors.events import Birth, Bond, Meeting
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import sources, users
from cudamigrate.analysis.tensors.values import DISTRIBUTION, PARAMETER


@dataclass(frozen=True)
class Setting:
    """What both policies know."""

    flow: Flow
    routes: Routes
    sides: Sides
    sites: Sites
    namer: Namer
    buffers: Buffers | None
    kept: Container[Cell]
    porting: frozenset[File]

    @cached_property
    def on_gpu(self) -> frozenset[File]:
        """The files of the programs that use the GPU, by this migration or already."""
        return self.porting | self.flow.devices.on_gpu


class _Editing(Policy):
    """What holds wherever source code is edited."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self._sides, self._sites = setting, setting.sides, setting.sites
        self._births, self._seen_on_host = setting.flow.tensors.births, setting.flow.advice.on_host

    @abstractmethod
    def _counts_births_in(self, file: File) -> bool: ...

    @abstractmethod
    def _can_name_device(self, cell: Cell, node: ast.AST, frame: Frame) -> bool: ...

    def is_origin(self, cell: Cell) -> bool:
        frame, marks = cell.frame, cell.marks | (Mark.BORN if cell in self._seen_on_host else 0)
        if marks & Mark.ON_DEVICE or not marks & (Mark.BORN | Mark.PINNED | Mark.OPAQUE):
            return False
        if cell in self._setting.routes.arrived:
            return False
        if frame is None or not frame.live:
            made = marks & Mark.BORN and not _is_an_image(self._births.get(cell))
            return bool(made or (frame is None and marks & Mark.PINNED))
        if marks & (Mark.BORN | Mark.PINNED):
            return self._counts_births_in(frame.file)
        # Where a known tensor arrives beside an unknown value, the unknown is most likely that tensor again.
        is_new = not (marks & Mark.DERIVED and sources(cell)) and not self._follows_device(cell)
        return is_new and frame.file in self._setting.porting

    def _follows_device(self, cell: Cell) -> bool:
        """What unseen code makes of tensors lives where they do."""
        earlier = (*cell.sources, *self._setting.routes.hidden_sources.get(cell, ()))
        return not self._sides.device.isdisjoint(earlier)

    def is_kept(self, cell: Cell) -> bool:
        return cell in self._setting.kept

    def is_buffer(self, cell: Cell) -> bool:
        buffers = self._setting.buffers
        return buffers is not None and cell in buffers.fields and buffers.allows(buffers.fields[cell])

    def can_move(self, cell: Cell) -> bool:
        if cell.marks & Mark.PINNED or not self._sites.takes_a_move(cell):
            return self.is_buffer(cell)
        assert cell.frame is not None and cell.node is not None
        if cell in self._setting.routes.pinned and all(user.frame is cell.frame for user in users(cell)):
            return False
        outside_workers = (
            twin for twin in self._sites.twins(cell) if twin.frame and twin.frame.stage is not Stage.HOST
        )
        return not any(map(self.is_kept, outside_workers)) and self._can_name_device(cell, cell.node, cell.frame)

    def twins(self, cell: Cell) -> Sequence[Cell]:
        assert cell.frame is not None
        stages = (Stage.MAIN, cell.frame.stage)
        return [twin for twin in self._sites.twins(cell) if twin.frame and twin.frame.stage in stages]

    def is_one_piece(self, cell: Cell) -> bool:
        """Whether an expression computes only on what it makes itself, so that one move can serve for several."""
        if is_assembled_on_host(cell, self._sides.device):
            return self.can_move(cell)
        if not isinstance(cell.node, ast.BinOp | ast.Call) or not cell.marks & Mark.DERIVED or cell.marks & Mark.VIEW:
            return False
        inside = closure(
            [cell], lambda c: [] if isinstance(c.node, ast.Name) or c.frame not in (cell.frame, None) else sources(c)
        )
        if any(
            c.marks & (Mark.LEAF | Mark.ON_DEVICE) or c in self._sides.device or not _is_inline(c, cell) for c in inside
        ):
            return False
        births = [self._births[c] for c in inside if c in self._births]
        costly = [birth for birth in births if birth.random or not birth.takes_device]
        return len(births) > 1 and (bool(costly) or len(births) > 2) and self.can_move(cell)


class ProgramPolicy(_Editing):
    """A program's tensors go to the one device that it uses. What cannot be placed is reported."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._left: dict[Cell, None] = {}
        """The operands for which no move was found."""

    def handles(self, meeting: Meeting) -> bool:
        return meeting.frame.live and meeting.frame.stage is not Stage.HOST

    def _counts_births_in(self, file: File) -> bool:
        """A script without a model stays on the host, whatever other callers give the helpers that it uses."""
        return file in self._setting.on_gpu

    def _can_name_device(self, cell: Cell, node: ast.AST, frame: Frame) -> bool:
        return self._setting.namer.allows_variable(frame) or self._setting.namer.name(node, frame) is not None

    def settlement(self, meeting: Meeting, *, is_held_back: bool, is_pinned: bool) -> Settlement:
        indexes = meeting.bond is Bond.INDEX
        if (is_held_back or is_pinned) and meeting.in_place and indexes:
            return Settlement.NONE  # Assignment by slice copies from anywhere.
        if (is_held_back and (meeting.in_place or indexes)) or (is_pinned and not meeting.in_place):
            return Settlement.HOST
        return Settlement.DEVICE

    def moves_at_use(self, operand: Cell) -> bool:
        """An operand that is surely a tensor can be moved where it is used."""
        if operand in self._sides.moved or operand in self._sites.unmovable or not self._host_origins(operand):
            return False
        if self._sites.is_editable(operand) and self._sites.always_takes_to(operand):
            return True
        self._left[operand] = None
        return False

    def _host_origins(self, operand: Cell) -> list[Cell]:
        """Where the tensors arise that still reach it on the host."""

        def is_settled(cell: Cell) -> bool:
            return cell in self._sides.moved or self._sides.is_past_a_meeting(cell)

        reached = closure([operand], lambda cell: [] if is_settled(cell) else self._sides.host_sources(cell))
        return [cell for cell in reached if self.is_origin(cell) and not is_settled(cell)]

    def leftovers(self) -> tuple[dict[Cell, Meeting], list[Undecided]]:
        """For what is still on the host: containers to move whole, or else one finding for each origin."""
        structures, undecided, reported = dict[Cell, Meeting](), [], set[ast.AST | Cell]()
        for operand in self._left:
            meetings = self._setting.routes.meetings_of.get(operand, ())
            meeting = next((each for each in meetings if each in self._sides.active), None)
            origins = self._host_origins(operand)
            origins = [origin for origin in origins if not self._sites.has_no_values(origin)]
            if meeting is None or meeting.frame.file not in self._setting.on_gpu or not origins:
                continue
            whole = self._setting.flow.tensors.wholes.get(meeting, {}).get(operand)
            if whole and not meeting.in_place and self._sites.is_a_structure(whole):
                structures[whole] = meeting
            elif meeting.node not in reported and not reported.issuperset(each.node or each for each in origins):
                reported.update((meeting.node, *(each.node or each for each in origins)))
                undecided.append(_unplaced(operand, meeting))
        return structures, undecided


def _unplaced(operand: Cell, meeting: Meeting) -> Undecided:
    file, what = meeting.frame.file, "distribution" if DISTRIBUTION in operand.values else "tensor"
    node = operand.node if operand.frame is not None and operand.frame.file is file else None
    shown = f"`{file.code(node).splitlines()[0]}`" if isinstance(node, ast.expr) else f"a {what} inside an argument"
    reason = f"{shown} may be on the host here, and no safe place to move it was found"
    remedy = f"move the {what} to the device where it is made, or {RUN_TO_DECIDE}"
    return Undecided(Doubt.TENSOR, file, meeting.node, reason, remedy)


class LibraryPolicy(_Editing):
    """Code that no program calls follows whatever its callers give it, and is left alone where it cannot."""

    follows = True

    def handles(self, meeting: Meeting) -> bool:
        return not meeting.frame.live and meeting.frame.stage is Stage.MAIN

    def _counts_births_in(self, file: File) -> bool:
        return file in self._setting.on_gpu or bool(file.importers) or not file.imports

    def _can_name_device(self, cell: Cell, node: ast.AST, frame: Frame) -> bool:
        return cell not in self._sides.device and self._setting.namer.name(node, frame, follow=True) is not None

    def settlement(self, meeting: Meeting, *, is_held_back: bool, is_pinned: bool) -> Settlement:
        return Settlement.NONE if is_held_back or is_pinned else Settlement.DEVICE

    @cached_property
    def _chosen(self) -> set[Cell]:
        """The tensors whose device the code names itself. Its authors know better than a guess about callers."""
        transfers = self._setting.flow.moves.transfers
        return {t.call.result for t in transfers if t.form == "device=" or last_name(t.target_node) == "device"}

    def can_move(self, cell: Cell) -> bool:
        """A tensor that comes from elsewhere is its maker's business, unless it is a table of the object's own."""
        if cell.frame is None or cell.frame.live or self.is_buffer(cell):
            return super().can_move(cell)
        here = closure([cell], lambda each: [s for s in self._sides.host_sources(each) if s.frame is cell.frame])
        read = cell.node.value if isinstance(cell.node, ast.Subscript) else cell.node
        is_a_table = isinstance(read, ast.Attribute) and not any(PARAMETER in each.values for each in here)
        return (is_a_table or any(map(self.is_origin, here))) and super().can_move(cell)

    def is_origin(self, cell: Cell) -> bool:
        return super().is_origin(cell) and cell not in self._chosen and not self._is_placed_later(cell)

    @cached_property
    def _placed_by_hand(self) -> dict[Cell, None]:
        """The tensors that library code itself sends to a device, and those of their function that they come from."""
        carried = self._setting.flow.tensors.carried
        sent = (carried[cell] for cell in self._chosen if cell in carried and cell.frame and not cell.frame.live)
        return closure(sent, lambda cell: [each for each in self._inputs(cell) if each.frame is cell.frame])

    def _inputs(self, cell: Cell) -> list[Cell]:
        return [] if cell in self._chosen else sources(cell)

    def _is_placed_later(self, origin: Cell) -> bool:
        """Whether its function computes on it alone, and then moves the results. That is done on purpose."""
        if origin not in self._placed_by_hand:
            return False
        later = closure([origin], lambda cell: [u for u in users(cell) if u not in self._chosen])
        on_the_way = [cell for cell in later if cell in self._placed_by_hand and cell.marks & Mark.DERIVED]
        return all(source in later for cell in on_the_way if cell is not origin for source in sources(cell))

    def passes_host_on(self, cell: Cell) -> bool:
        return cell not in self._chosen and not self._sides.is_past_a_meeting(cell)

    def at_stake(self, host: set[Cell]) -> Container[Cell]:
        device = self._sides.device
        meetings = (m for m in self._setting.routes.meetings if not m.frame.live and not device.isdisjoint(m.operands))
        return closure((o for meeting in meetings for o in meeting.operands if o in host), self._sides.host_sources)

    def worth_tracing(self, cell: Cell, earlier: list[Cell], partner: Cell | None) -> list[Cell]:
        """Callers share a function's frame, so what one gives it need not meet what another does."""
        if cell.frame is None or cell.role != Role.PARAMETER or (partner and partner.marks & Mark.WEIGHT):
            return earlier
        given = ([*call.args, *call.keywords.values()] for call in cell.frame.callers)
        beside_device = {argument for cells in given if not self._sides.device.isdisjoint(cells) for argument in cells}
        return [source for source in earlier if source in beside_device]


def _is_an_image(birth: Birth | None) -> bool:
    """Library code that decodes an image works on the host, whatever else it is given."""
    if birth is None:
        return False
    converts = birth.function in ("as_tensor", "from_numpy") and "PIL" in birth.call.frame.file.libraries
    return converts or birth.function in operations.IMAGE_FACTORIES


def _is_inline(part: Cell, whole: Cell) -> bool:
    return (
        part.frame in (whole.frame, None)
        and not isinstance(part.node, ast.Name | ast.Attribute)
        and part.role <= Role.EXPRESSION
    )
