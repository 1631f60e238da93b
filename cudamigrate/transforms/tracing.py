"""For rules that only report: where a layer or an operation runs, and which derivatives are taken through it."""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from cudamigrate.analysis.queries import Call, Cell, File, Frame, View
from cudamigrate.analysis.syntax import last_name

Item = TypeVar("Item")
_TRANSFORMS = {
    "reverse": "grad grad_and_value vjp jacrev",
    "forward": "jvp jacfwd hessian linearize",
}


def _reached(start: Iterable[Item], following: Callable[[Item], Iterable[Item]]) -> list[Item]:
    found = list(dict.fromkeys(start))
    seen = set(found)
    for item in found:
        new = [other for other in dict.fromkeys(following(item)) if other not in seen]
        seen.update(new)
        found += new
    return found


@dataclass(frozen=True)
class Usage:
    """An expression that runs something."""

    frame: Frame
    node: ast.AST

    @cached_property
    def path(self) -> list["Usage"]:
        """Itself, and every call that leads to it."""
        return _reached([self], lambda use: [Usage(call.frame, call.node) for call in use.frame.callers])

    @property
    def managers(self) -> list[ast.Call]:
        """The context managers and decorators under which it may run."""
        return [manager for use in self.path for manager in use.own_managers]

    @property
    def own_managers(self) -> list[ast.Call]:
        """Those in its own function."""
        around = self.frame.file.local_ancestors(self.node)
        items = [item.context_expr for node in around if isinstance(node, ast.With) for item in node.items]
        items += getattr(self.frame.body, "decorator_list", ())
        return [item for item in items if isinstance(item, ast.Call)]


def is_switched_off(manager: ast.Call) -> bool:
    return any(word.arg == "enabled" and getattr(word.value, "value", None) is False for word in manager.keywords)


def _frames(view: View) -> list[Frame]:
    return _reached((file.frame for file in view.files), lambda frame: frame.callees)


def method_calls(view: View, names: Iterable[str]) -> Iterator[Call]:
    """The calls of methods with these names on tensors that may be on the device."""
    wanted = frozenset(names)
    for frame in _frames(view):
        for call in frame.calls:
            is_wanted = call.written and isinstance(call.node, ast.Call) and last_name(call.node.func) in wanted
            if is_wanted and call.receiver is not None and view.on_device(call.receiver):
                yield call


def layer_uses(view: View, construction: Call) -> list[Usage]:
    """Where the layer, or a container of `torch.nn` that holds it, is called or handed on."""
    if not any(map(view.module_on_device, view.modules_in(construction.result))):
        return []

    def containers(cell: Cell) -> Iterator[Cell]:
        for held in (cell, *view.reads_of(cell)):
            for call in held.frame.calls if held.frame else ():
                given = held is call.receiver or held in call.args or held in call.keywords.values()
                if given and any(module.cls is None for module in view.modules_in(call.result)):
                    yield call.result

    holders = _reached([construction.result], containers)
    reads = [
        Usage(read.frame, read.node) for cell in holders for read in view.reads_of(cell) if read.frame and read.node
    ]
    reads += [use for cell in holders for use in _attribute_reads(view, cell)]
    return [use for use in reads if not isinstance(use.frame.file.parent(use.node), ast.Attribute)]


def _attribute_reads(view: View, cell: Cell) -> Iterator[Usage]:
    """If its statement stores it in an attribute of a module, the places where that class's methods read it."""
    owner = view.own_module(cell.frame) if cell.frame else None
    if owner is None or cell.frame is None or cell.node is None:
        return
    statement = cell.frame.file.statement(cell.node)
    places = statement.targets if isinstance(statement, ast.Assign) else [statement]
    names = {name for place in places for _, name in _own_attributes(place)}
    for frame in _frames(view):
        other = view.own_module(frame)
        if other and other.cls and owner.cls in other.cls.lineage()[0] and not view.is_building(frame):
            yield from (Usage(frame, node) for node, name in _own_attributes(frame.body) if name in names)


def _own_attributes(tree: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "self":
            yield node, node.attr


def inputs_of(frame: Frame, expression: ast.AST, until: Iterable[ast.AST] = ()) -> set[ast.AST]:
    """The nodes of an expression, and of what its own function assigns to the names in it, up to those of `until`."""
    stops = {node.id for end in until for node in ast.walk(end) if isinstance(node, ast.Name)}

    def earlier(node: ast.AST) -> Iterator[ast.AST]:
        if isinstance(node, ast.Name) and node.id not in stops:
            targets = (cell.node for cell in frame.bindings.get(node.id, ()) if cell.node)
            for statement in (frame.file.statement(one) for one in targets if isinstance(one, ast.Name)):
                is_assignment = isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign)
                if is_assignment and statement.lineno < node.lineno and (value := getattr(statement, "value", None)):
                    yield value
        elif not (isinstance(node, ast.Attribute) and node.attr in ("detach", "data")):
            yield from ast.iter_child_nodes(node)

    return set(_reached([expression], earlier))


def transforms_through(view: View, use: Usage, mode: str) -> Iterator[tuple[Call, str]]:
    """The transforms of `torch.func` in `reverse` or `forward` mode that reach the use, with their names."""
    for name in _TRANSFORMS[mode].split():
        for call in view.calls_to(f"torch.func.{name}", f"functorch.{name}"):
            if function_reaches(view, call, use):
                yield call, f"torch.func.{name}"


def function_reaches(view: View, call: Call, use: Usage) -> bool:
    """Whether the function or module that is the call's first argument reaches the use."""
    cell, node = call.argument(0, "func", "f"), call.argument_node(0, "func", "f")
    if cell is None or node is None:
        return False
    functions = {getattr(getattr(value, "function", value), "node", None) for value in cell.values}
    modules = _reached(view.modules_in(cell), lambda module: view.modules_in(module.members) if module.members else ())
    classes = {cls for module in modules if module.cls for cls in module.cls.lineage()[0]}

    def is_given(step: Usage) -> bool:
        owner = view.own_module(step.frame)
        is_forward = owner is not None and owner.cls in classes and getattr(step.frame.body, "name", "") == "forward"
        return step.node is node or step.frame.body in functions or is_forward

    return any(map(is_given, use.path))


def programs_calling(view: View, *names: str) -> frozenset[File]:
    return view.programs_with(call.frame.file for call in view.calls_to(*names))
