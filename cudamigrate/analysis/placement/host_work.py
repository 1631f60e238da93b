"""What has to stay on the host: datasets, seeded fills, shared memory, and operations that CUDA lacks."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterable, Iterator

from cudamigrate.analysis.api import tensors
from cudamigrate.analysis.flow.facts import Bond, Border, Meeting
from cudamigrate.analysis.flow.frames import Call, Frame, Phase
from cudamigrate.analysis.flow.graph import HOST_GENERATOR, NUMBER, PARAMETER, TENSOR, Cell, Mark, Role, Value
from cudamigrate.analysis.flow.project import Project
from cudamigrate.analysis.flow.values import Box, Instance
from cudamigrate.analysis.placement.reach import aliased_from, always, closure, is_placed, sources, users
from cudamigrate.analysis.syntax import dotted, line_of


def complete(project: Project, cells: list[Cell]) -> None:
    """Add to the facts what could only be told once every value was known."""
    facts = project.facts
    for argument, result in facts.conversions:
        birth = facts.births.get(result)
        if argument.holds_only(NUMBER) and not (birth and birth.function == "Tensor"):
            result.marks |= Mark.SCALAR
        elif argument.may_be_tensor and result.marks & Mark.BORN:
            _follow(project, argument, result)
    for call in facts.legacy_wraps:
        if call.args[0].is_tensor and call.result.marks & Mark.BORN:
            _follow(project, call.args[0], call.result)
        elif call.args[0].may_be_tensor and not _converts_itself(call):
            project.border(call.args[0], call.frame, "a host tensor type")
    for operation in facts.host_operations:
        generator = operation.call.keywords.get("generator")
        if operation.name in tensors.CPU_ONLY or (generator and HOST_GENERATOR in generator.values):
            what = f"`{operation.name}`" if operation.name in tensors.CPU_ONLY else "a generator of the host"
            writer = operation.call if operation.name.endswith("_") else None
            _run_on_host(project, operation.operands, operation.result, operation.call.frame, what, writer)
    _distributions_without_tensors(project)
    for call in facts.host_densities:
        assert call.receiver is not None
        made = closure([call.receiver], lambda cell: cell.sources)
        if all(facts.plain_distributions.get(cell, "Normal") in tensors.PLAIN_DISTRIBUTIONS for cell in made):
            project.link(call.args[0], call.result)
            call.result.marks |= Mark.DERIVED
        else:
            _run_on_host(project, call.args, call.result, call.frame, "a distribution made of plain numbers")
    _integer_products(project, cells)
    _parameters_under_other_names(project)
    _results_for_workers(project, cells)
    facts.meetings[:] = [m for m in facts.meetings if m.result is None or not m.result.marks & Mark.BORN]
    for module, call in facts.handed_over:
        given = [cell for cell in (*call.args, *call.keywords.values()) if cell.may_be_tensor]
        if given and call.frame.phase is Phase.MAIN and not module.on_host:
            weight = project.holding(TENSOR, frame=call.frame, marks=Mark.ON_DEVICE | Mark.WEIGHT)
            cells.append(weight)
            facts.meetings.append(Meeting(call.node, call.frame, [weight, *given], Bond.STRICT))


def _distributions_without_tensors(project: Project) -> None:
    """`Normal(0, self.spread)` is made of plain numbers too, if no tensor ever reached it."""
    facts = project.facts
    plain = {
        cell: name for cell, name in facts.distributions.items() if cell.frame and cell.frame.live and not sources(cell)
    }
    facts.plain_distributions.update(plain)
    holders = closure(plain, lambda cell: cell.copies)
    for receiver, call in facts.draws:
        if receiver in holders:
            call.result.marks |= Mark.BORN
    facts.draws[:] = [(receiver, call) for receiver, call in facts.draws if receiver not in holders]


def _parameters_under_other_names(project: Project) -> None:
    """Moving a module keeps its `Parameter` objects, so a helper that the constructor gave one sees it move."""

    def same_object(cells: Iterable[Cell]) -> list[Cell]:
        return [cell for cell in cells if PARAMETER in cell.values]

    fields = [field for cls in project.facts.classes if cls.is_module for field in cls.fields.values()]
    registered = same_object(field.early for field in fields)
    for cell in closure(registered, lambda c: [] if c.marks & Mark.ON_DEVICE else same_object(c.copies)):
        if cell.frame is not None and cell.frame.phase is Phase.MAIN and cell.holds_only(TENSOR, PARAMETER):
            cell.marks |= Mark.ON_DEVICE | Mark.WEIGHT


def _results_for_workers(project: Project, cells: list[Cell]) -> None:
    """What a model has computed goes back to the host where a dataset for worker processes is made of it."""
    made = closure(project.facts.for_workers, lambda cell: [s for s in cell.sources if not is_placed(s)])
    calls = [call for cell in made if cell.frame for call in cell.frame.calls if call.result is cell]
    given = [(cell, call) for call in calls for cell in (*call.args, *call.keywords.values()) if cell.is_tensor]
    computed = closure((cell for cell in cells if cell.marks & Mark.ON_DEVICE), users) if given else {}
    for cell, call in given:
        if cell in computed and any(map(_is_dataset, call.result.values)):
            project.border(cell, call.frame, "a dataset that workers read")
            for user in cell.users:
                del user.sources[cell]
                user.marks |= Mark.BORN
            cell.users.clear()


def _is_dataset(value: Value) -> bool:
    return isinstance(value, Instance) or (isinstance(value, Box) and value.kind == "dataset")


def _converts_itself(call: Call) -> bool:
    """In `self.data = FloatTensor(self.data)`, the attribute holds a tensor only afterwards."""
    targets = getattr(call.frame.file.statement(call.node), "targets", ())
    return dotted(call.args[0].node) in {dotted(target) or "" for target in targets}


def _follow(project: Project, argument: Cell, result: Cell) -> None:
    project.link(argument, result)
    result.marks |= Mark.DERIVED | Mark.SAME_SHAPE
    if argument.is_tensor:
        result.marks &= ~Mark.BORN
        project.facts.births.pop(result, None)


def _run_on_host(
    project: Project, operands: list[Cell], result: Cell, frame: Frame, what: str, writer: Call | None = None
) -> None:
    for position, operand in enumerate(operand for operand in operands if is_placed(operand)):
        project.facts.borders.append(Border(operand, frame, what, None if position else writer, cpu_only=True))
        project.facts.carried.setdefault(result, operand)
    for source in result.sources:
        source.users.remove(result)
    result.sources.clear()
    result.marks = result.marks & ~(Mark.VIEW | Mark.DERIVED) | Mark.BORN


def _integer_products(project: Project, cells: list[Cell]) -> None:
    products = [meeting for meeting in project.facts.meetings if meeting.product and meeting.result is not None]
    if not products:
        return
    seeds = [cell for cell in cells if cell.marks & Mark.INTEGER]
    integers = always(seeds, lambda cell: not cell.marks & (Mark.OTHER_DTYPE | Mark.BORN), project.facts.carried)
    for meeting in products:
        operands = [operand for operand in meeting.operands if is_placed(operand)]
        if len(operands) > 1 and all(operand in integers for operand in operands):
            assert meeting.result is not None
            _run_on_host(project, operands, meeting.result, meeting.frame, "a product of integer matrices")


def kept_on_host(project: Project, cells: list[Cell], natural: Container[Cell]) -> dict[Cell, None]:
    """The cells whose tensors must not be moved; a copy is moved where one is used. `natural` ones are past help."""
    facts = project.facts
    in_workers = (cell for cell in cells if cell.frame is not None and cell.frame.phase is Phase.HOST)
    feeds = [cell for cell in (*facts.dataset_feeds, *in_workers) if is_placed(cell)]

    def upstream(cell: Cell) -> list[Cell]:
        return [] if cell in natural and cell.marks & (Mark.DERIVED | Mark.ON_DEVICE) else sources(cell)

    kept = closure([*feeds, *_beside_new_weights(project, cells, natural)], upstream)
    for target in (target for target, _ in facts.fills if is_placed(target) and target not in natural):
        aliases = aliased_from(target)
        if any(cell.marks & Mark.BORN for cell in aliases):
            kept.update(aliases)
    for cell in (*_filled_by_element(project), *_sharing_memory(project)):
        kept.update(aliased_from(cell))
    return kept


def _beside_new_weights(project: Project, cells: list[Cell], natural: Container[Cell]) -> Iterator[Cell]:
    """What a constructor combines with its layers' weights, which are still on the host then."""

    def is_built(cell: Cell) -> bool:
        return cell.frame is not None and cell.frame.phase is Phase.BUILD

    weights = (cell for cell in cells if cell.marks & Mark.PINNED and cell.marks & Mark.WEIGHT and is_built(cell))
    computed = closure(weights, lambda cell: filter(is_built, users(cell)))
    for meeting in project.facts.meetings if computed else ():
        if meeting.frame.live and meeting.bond is not Bond.INDEX and any(cell in computed for cell in meeting.operands):
            yield from (c for c in meeting.operands if is_placed(c) and c not in computed and c not in natural)


def _filled_by_element(project: Project) -> Iterator[Cell]:
    """A tensor that a function fills number by number and then hands on is moved once, when it is full."""
    for owner, value, node in project.facts.element_writes:
        frame = owner.frame
        if frame is None or frame.function is None or value.may_be_tensor or not frame.file.loops(node):
            continue
        aliases = aliased_from(owner)
        if any(cell.frame is not frame or cell.role == Role.PARAMETER for cell in aliases):
            continue
        if any(isinstance(part, ast.Slice) for part in ast.walk(node)):
            continue
        variables = [cell for cell in aliases if cell.role == Role.TARGET]
        reads = [read for cell in variables for read in users(cell)]
        others = [read for read in reads if not isinstance(frame.file.parent(read.node or node), ast.Subscript)]
        if len(variables) == 1 and len(others) == 1 and others[0].node and not frame.file.loops(others[0].node):
            yield owner


def mutations(array: Cell) -> list[Cell]:
    """The places that write into the array that a cell holds."""
    origins = closure([array], lambda cell: [source for source in cell.sources if cell in source.copies])
    return [cell for cell in closure(origins, lambda cell: cell.copies) if cell.marks & Mark.MUTATED and cell.node]


def _sharing_memory(project: Project) -> Iterator[Cell]:
    """A tensor that is a view of an array sees later writes to it; a copy on the device would not."""
    for call in project.facts.array_views:
        names = [user for user in call.result.users if user.role == Role.TARGET]
        if not names or not call.args or not isinstance(call.args[0].node, ast.Name | ast.Attribute):
            continue
        loops = set(call.frame.file.loops(call.node))
        for write in mutations(call.args[0]):
            assert write.node is not None
            if write.frame is call.frame:
                later = line_of(write.node) > line_of(call.node) and not loops & set(call.frame.file.loops(write.node))
            else:
                later = call.frame.function is None or call.frame.function.name == "__init__"
                later = later and write.frame is not None and not _ran_before(write.frame, call)
            if later and not write.may_be_tensor:
                yield from closure(names, lambda cell: [user for user in cell.copies if user.role == Role.INNER])


def _ran_before(frame: Frame, call: Call) -> bool:
    return all(caller.frame is call.frame and line_of(caller.node) <= line_of(call.node) for caller in frame.callers)
