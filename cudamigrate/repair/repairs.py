"""What a fault teaches, as facts for the analysis. Sites are those of the original."""

import ast
from dataclasses import dataclass
from enum import Enum

from cudamigrate.analysis.flow.facts import Bond, Border, Meeting, Mixture
from cudamigrate.analysis.flow.frames import Phase
from cudamigrate.analysis.flow.graph import ARRAY, TENSOR, UNKNOWN, Cell, Mark, Role
from cudamigrate.analysis.flow.project import Project
from cudamigrate.analysis.flow.values import Box
from cudamigrate.analysis.placement.reach import closure, is_alias, parts, sources, users
from cudamigrate.probe.events import Site
from cudamigrate.probe.evidence.held import Held
from cudamigrate.repair.evidence import CONTAINERS, Evidence
from cudamigrate.repair.index import Index
from cudamigrate.repair.syntax import site_at
from cudamigrate.repair.values import new_module, weight


class Lesson(Enum):
    MEETS_DEVICE = "the tensors of `site`, made at `other`, meet the device; placement finds the place for the move"
    TRAINED = "the tensor of `site` is trained, in a program that stayed on the host"
    INDEXED = "`site` is indexed by `other`, which is on the device"
    MOVE_HERE = "the tensor of `site` must be on the device from there on"
    NAMES_THE_HOST = "the parameter at `site` was on the host, so it cannot name the device"
    MOVE_MODULE = "the module of `site` stayed on the host"
    NEEDS_HOST = "the tensors of `site` go to code that takes no others"
    COPY_HERE = "the tensors of `site` must be on the host from there on, whatever container they are in"
    HOST_OPERAND = "`site` is an operand of `other`, an operation of PyTorch that must run on the host"
    MEETS_ARRAY = "the tensor of `site` is combined with the array of `other`"
    STAYS_ON_HOST = "the tensors of `site` must not be moved before they get there"
    SHARES_MEMORY = "the tensor made at `site` may change through an array, so each use needs a fresh copy"
    CONSTANT = "`site` makes the same tensor in every step"
    STRIDED_STATE = "`site` is a recurrent layer's state, and not contiguous"
    EVAL_FORWARD = "the forward at `site` ran in eval mode and was differentiated"
    SECOND_DERIVATIVE = "the forward at `site` was differentiated twice"
    HARMFUL_MOVE = "a move on the line of `site` broke the program"


@dataclass(frozen=True)
class Repair:
    lesson: Lesson
    site: Site
    other: Site | None = None


class Repairer:
    def __init__(self, project: Project, index: Index, evidence: Evidence) -> None:
        self._project, self._facts, self._index = project, project.facts, index
        self._evidence = evidence
        self.demanded: list[Cell] = []

    def add(self, repair: Repair) -> None:
        lesson, site, index, facts = repair.lesson, repair.site, self._index, self._facts
        if lesson is Lesson.HARMFUL_MOVE:
            facts.unmovable.update(index.on_line(site.file, site.line))
        elif lesson in (Lesson.EVAL_FORWARD, Lesson.SECOND_DERIVATIVE):
            facts.refused_forwards.update(dict.fromkeys(index.calls(site)[:1], lesson is Lesson.SECOND_DERIVATIVE))
        elif lesson is Lesson.STAYS_ON_HOST:
            facts.dataset_feeds += index.placed(site)
        elif lesson is Lesson.CONSTANT:
            self._add_constant(site)
        elif lesson is Lesson.NAMES_THE_HOST:
            for cell in index.placed(site):
                cell.marks |= Mark.BORN
        elif lesson is Lesson.SHARES_MEMORY:
            names = closure(index.placed(site), lambda cell: [user for user in users(cell) if is_alias(user)])
            facts.dataset_feeds += [cell for cell in names if cell.role != Role.EXPRESSION]
        else:
            for cell in index.cells(site):
                if cell.frame is not None and cell.frame.phase is not Phase.HOST:
                    self._add_at(cell, repair)

    def _add_at(self, cell: Cell, repair: Repair) -> None:
        assert cell.frame is not None and cell.node is not None
        facts, frame = self._facts, cell.frame
        others = self._index.cells(repair.other)
        beside = [other for other in others if other.frame is frame]
        if repair.lesson is Lesson.MOVE_MODULE:
            held = next((held for held in self._evidence.held.get(repair.site, ()) if held.kind == "module"), None)
            if held is not None and cell.role in (Role.EXPRESSION, Role.TARGET):
                facts.stray_modules.append((new_module(self._project, self._index, held, cell), cell))
            return
        tensors = self._trust(cell, repair.site)
        match repair.lesson:
            case Lesson.MEETS_DEVICE:
                self._lead_back(tensors, [birth for birth in others if birth.may_be_tensor])
                facts.meetings.append(Meeting(cell.node, frame, [self._on_device(), *tensors], Bond.STRICT))
            case Lesson.TRAINED:
                self.demanded += tensors
            case Lesson.INDEXED:
                facts.meetings.append(Meeting(cell.node, frame, [cell, *beside], Bond.INDEX))
                self._reach_device([part for other in beside for part in parts(other) if part.may_be_tensor])
            case Lesson.MOVE_HERE if not cell.is_tensor:
                if cell.role == Role.EXPRESSION and cell not in facts.unmovable:
                    facts.stray_structures.append(self._as_seen(cell, repair.site))
            case Lesson.MOVE_HERE:
                cell.marks = cell.marks & ~(Mark.ON_DEVICE | Mark.PINNED | Mark.SCALAR) | Mark.BORN
                self.demanded += tensors
                for bound in (source for source in cell.sources if source.role == Role.PARAMETER):
                    bound.marks |= Mark.BORN  # Or it might be taken to name the device.
            case Lesson.NEEDS_HOST:
                self._reach_device(tensors)
                facts.borders.append(Border(cell, frame, "the code that gets it"))
            case Lesson.COPY_HERE if cell.role == Role.EXPRESSION:
                seen = self._as_seen(cell, repair.site)
                self._reach_device([part for part in parts(seen) if part.may_be_tensor])
                facts.borders.append(Border(seen, frame, "the code that gets it", seen=True))
            case Lesson.HOST_OPERAND:
                self._reach_device(tensors)
                facts.borders.append(Border(cell, frame, "this operation", cpu_only=True))
                for result in beside:
                    result.marks |= Mark.BORN
            case Lesson.MEETS_ARRAY:
                self._reach_device(tensors)
                for array in beside:
                    array.values = {ARRAY: None}
                    facts.mixtures.append(Mixture(cell, array, frame))
            case Lesson.STRIDED_STATE:
                self._reach_device(tensors)
                facts.recurrent_states += tensors
                cell.marks |= Mark.STRIDED

    def _add_constant(self, site: Site) -> None:
        """Only if all that it calls is PyTorch's or NumPy's, since other code may do more than give a value."""
        for cell in self._index.cells(site)[:1]:
            assert cell.node is not None
            nodes = [(node, site_at(site.file, node)) for node in ast.walk(cell.node) if isinstance(node, ast.expr)]
            calls = [node.func for node, _ in nodes if isinstance(node, ast.Call)]
            if cell.role == Role.EXPRESSION and all(self._is_pure(site.file, callee) for callee in calls):
                names = (at for node, at in nodes if isinstance(node, ast.Name))
                self._facts.constants[cell] = [read for at in names for read in self._index.cells(at)]

    def _is_pure(self, file: str, callee: ast.expr) -> bool:
        evidence = self._evidence
        if isinstance(callee, ast.Attribute) and evidence.kinds(site_at(file, callee.value)) in ({"tensor"}, {"array"}):
            return not callee.attr.endswith("_")
        names = [held.name if held.kind == "external" else "" for held in evidence.held.get(site_at(file, callee), ())]
        return bool(names) and all(name.startswith(("torch.", "numpy.")) and "rand" not in name for name in names)

    def _trust(self, cell: Cell, site: Site) -> list[Cell]:
        """At a fault, what the run saw outweighs what the source allows. Returns the cells with its tensors."""
        kinds = self._evidence.kinds(site)
        if self._evidence.is_tensor(site) or not kinds:
            cell.values = {TENSOR: None}
        elif kinds <= {*CONTAINERS}:
            cell.values = {value: None for value in cell.values if isinstance(value, Box)}
        return [part for part in parts(cell) if part.may_be_tensor]

    def _as_seen(self, cell: Cell, site: Site) -> Cell:
        """A cell for the same code that has the structure which the run saw, and no ties to the rest."""
        seen = self._project.cell(cell.node, cell.frame, Role.EXPRESSION)
        for held in self._evidence.held.get(site, ()):
            self._outline(held, seen)
        self._project.solve()
        return seen

    def _outline(self, held: Held, cell: Cell) -> None:
        project = self._project
        if held.kind not in CONTAINERS:
            project.add(cell, TENSOR if held.kind in ("tensor", "movable") else UNKNOWN)
            return
        known = (value for value in cell.values if isinstance(value, Box) and value.kind == held.kind)
        box = next(known, None) or project.box(held.kind, cell)
        for _, part in held.parts:
            self._outline(part, box.extra)

    def _on_device(self) -> Cell:
        return weight(self._project, None)

    def _reach_device(self, cells: list[Cell]) -> None:
        """They were on the device in the run. That is one more source, since others may still need their moves."""
        for cell in cells:
            self._project.link(self._on_device(), cell)
            cell.marks &= ~Mark.SCALAR

    def _lead_back(self, tensors: list[Cell], births: list[Cell]) -> None:
        earlier = closure(tensors, lambda cell: [] if cell.marks & Mark.ON_DEVICE else sources(cell))
        for birth in births:
            if not birth.marks & Mark.PINNED:
                birth.marks = birth.marks & ~Mark.ON_DEVICE | Mark.BORN
        if earlier.keys().isdisjoint(births):
            for cell in tensors:
                for birth in births:
                    self._project.link(birth, cell)
