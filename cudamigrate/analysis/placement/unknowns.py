"""The account of unknown values: one that may reach the device as a tensor is placed, or has a finding."""

from __future__ import annotations

import ast
import sys
from collections.abc import Container, Iterable, Iterator

from cudamigrate.analysis.flow.result import Flow
from cudamigrate.analysis.graph.walks import closure
from cudamigrate.analysis.placement.decisions import RUN_TO_DECIDE, Doubt, Undecided
from cudamigrate.analysis.placement.models import Models
from cudamigrate.analysis.placement.routes import Routes
from cudamigrate.analysis.placement.solver import Sides
from cudamigrate.analysis.python.model import UNKNOWN, Cell, File, Role, Stage
from cudamigrate.analysis.python.values import parts
from cudamigrate.analysis.syntax import line_of
from cudamigrate.analysis.tensors.events import Bond
from cudamigrate.analysis.tensors.marks import Mark
from cudamigrate.analysis.tensors.reach import is_placed
from cudamigrate.analysis.tensors.values import FOREIGN, OPTIONS, is_module, may_be_tensor, modules_in

_GIVE_NO_TENSORS = (sys.stdlib_module_names - {"pickle", "shelve", "queue", "multiprocessing"}) | {
    *("yaml", "toml", "tomli", "omegaconf", "wandb", "absl", "click")
}


def unplaced_unknowns(
    flow: Flow, models: Models, routes: Routes, sides: Sides, porting: Container[File]
) -> list[Undecided]:
    """One finding for each place where the trail of such a value was lost."""
    trails, found = _Trails(flow, routes, sides), dict[ast.AST, Undecided]()
    layer_inputs = {cell for each in sides.active if each.bond is Bond.LAYER for cell in each.operands[1:2]}
    for cell, is_sure in dict([*_in_arithmetic(sides), *_entering(flow, models, sides)]).items():
        if cell.frame is None or cell.frame.file not in porting:
            continue
        if is_sure and cell.node and cell.holds_only(FOREIGN) and cell in layer_inputs:
            found.setdefault(cell.node, _lost(cell.frame.file, cell.node, cell))
        if not trails.is_open(cell):
            continue
        for root in trails.roots(cell):
            if root.node and root.frame and (is_sure or trails.gives_tensors(root)):
                found.setdefault(root.node, _lost(root.frame.file, root.node, cell))
    return list(found.values())


def computed_unseen(flow: Flow, device: Container[Cell]) -> Container[Cell]:
    """What unseen code makes of tensors on the device, which may be a tensor there."""
    plain = {c.result for name, calls in flow.code.calls.items() if _gives_no_tensors(name) for c in calls}
    results = [
        result
        for given, result in flow.code.hidden_steps
        if isinstance(result.node, ast.Call) and result not in plain and given in device and may_be_tensor(given)
    ]
    views: dict[Cell, list[Cell]] = {}
    for whole, part in flow.code.hidden_steps if results else ():
        if _is_a_view(part.node):
            views.setdefault(whole, []).append(part)
    return closure((cell for cell in results if cell.holds_only(UNKNOWN)), lambda c: [*c.copies, *views.get(c, ())])


def _is_a_view(node: ast.AST | None) -> bool:
    """Whether it takes a part of something as one does only of a tensor or an array."""
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Tuple)
    return isinstance(node, ast.Attribute) and node.attr in ("T", "mT")


def _gives_no_tensors(function: str) -> bool:
    return function.partition(".")[0] in _GIVE_NO_TENSORS


def _entering(flow: Flow, models: Models, sides: Sides) -> Iterator[tuple[Cell, bool]]:
    """The first arguments of the modules on the device, which are all but surely tensors or made of them."""
    for meeting in sides.active:
        if meeting.bond is Bond.LAYER and len(meeting.operands) > 1:
            yield from ((part, True) for part in parts(meeting.operands[1]))
    for use in flow.modules.uses:
        frame, call = use.call.frame, use.call
        is_inside = frame.function is not None and is_module(frame.function.owner)
        is_moved = (use.module.copy_of or use.module) in models.covered and not use.module.on_host
        if use.method == "__call__" and is_moved and frame.stage is Stage.MAIN and not is_inside:
            given = call.args[:1] or [*call.stars, *call.double_stars, *call.keywords.values()][:1]
            yield from ((part, True) for part in parts(*given))


def _in_arithmetic(sides: Sides) -> Iterator[tuple[Cell, bool]]:
    """The operands on the device. Most unknown ones are plain numbers, unless they are multiplied as matrices."""
    for meeting in (meeting for meeting in sides.active if meeting.bond is not Bond.INDEX):
        is_product = meeting.product and isinstance(meeting.node, ast.BinOp)
        yield from ((operand, is_product) for operand in meeting.operands)


class _Trails:
    def __init__(self, flow: Flow, routes: Routes, sides: Sides) -> None:
        self._routes, self._sides, self._pickled = routes, sides, flow.pickled.values
        self._libraries = {call.result: name for name, calls in flow.code.calls.items() for call in calls}
        self._taken_for_tensors = closure((c for c in flow.placed if c.marks & Mark.OPAQUE), self._earlier)

    def _earlier(self, cell: Cell) -> Iterable[Cell]:
        if cell in self._libraries and not is_placed(cell):
            return ()
        sources = (*cell.sources, *self._routes.hidden_sources.get(cell, ()))
        return [source for source in sources if UNKNOWN in source.values and source not in self._sides.device]

    def is_open(self, cell: Cell) -> bool:
        """Whether it holds something unknown that neither follows the device nor is dealt with as a tensor."""
        is_unknown = UNKNOWN in cell.values and not is_placed(cell) and not self._is_a_module(cell)
        return is_unknown and cell not in self._sides.device and cell not in self._taken_for_tensors

    def _is_a_module(self, cell: Cell) -> bool:
        """That the program pickles a module somewhere does not say that every pickle holds one."""
        return any(module not in self._pickled for module in modules_in(cell))

    def roots(self, cell: Cell) -> list[Cell]:
        """The first places in the source that hold its unknown value, unless that needs no finding."""
        trail = closure([cell], self._earlier)
        after_another = closure((each for each in trail if each.node), lambda each: self._later(each, trail))
        inner = {later for each in after_another for later in self._later(each, trail)}
        return [each for each in trail if each.node and each not in inner and not self._is_accounted_for(each)]

    def _later(self, cell: Cell, trail: Container[Cell]) -> list[Cell]:
        onward = (*cell.users, *self._routes.hidden.get(cell, ()))
        return [each for each in onward if each in trail and each not in self._libraries]

    def _is_accounted_for(self, root: Cell) -> bool:
        if root.role == Role.PARAMETER and root.frame and not root.frame.callers:
            return True  # Nothing calls this function, so whoever does is in charge of its arguments.
        if root in self._libraries:
            return _gives_no_tensors(self._libraries[root])
        owner = getattr(root.node, "value", None)
        bound = root.frame.bindings.get(owner.id, ()) if root.frame and isinstance(owner, ast.Name) else ()
        return any(OPTIONS in cell.values for cell in bound)

    def gives_tensors(self, root: Cell) -> bool:
        """Whether the library call that made it is known to give tensors, as one that gives inputs and labels does."""
        name = self._libraries.get(root, "")
        return bool(name) and (root in self._taken_for_tensors or name.startswith(("pickle.", "joblib.", "dill.")))


def _lost(file: File, root: ast.AST, operand: Cell) -> Undecided:
    assert operand.frame is not None
    where = ""
    if operand.node is not None and not operand.frame.file.source.cell_starts:
        where = f" at {'line ' if operand.frame.file is file else operand.frame.file.name + ':'}{line_of(operand.node)}"
    reason = f"it is not known what `{file.code(root).splitlines()[0]}` gives, and that reaches the device{where}"
    return Undecided(Doubt.TENSOR, file, root, reason, f"move the tensors in it to the device, or {RUN_TO_DECIDE}")
