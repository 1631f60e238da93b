"""Record which calls of `.to()` and `.cpu()` ran on the emulated GPU, and which of them ever did anything."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..instrument import Rewriter, runtime_call

if TYPE_CHECKING:
    from ..boot import Probe

Place = tuple[str, int, int]
"""The file, and the line and column at which the method's name ends."""


def move_method(node: ast.AST) -> ast.Attribute | None:
    """The `x.to` of `x.to(device)`, or the `x.cpu` of `x.cpu()`."""
    called = node.func if isinstance(node, ast.Call) else None
    return called if isinstance(called, ast.Attribute) and called.attr in ("to", "cpu") else None


class _MoveWatch(Rewriter):
    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        if method := move_method(node):
            node.func = runtime_call("mover", method, (self.file, method.end_lineno, method.end_col_offset), method)
        return node


class _TrafficRecorder:
    def __init__(self, probe: Probe) -> None:
        self._journal = probe.journal
        self._copies = 0
        self._carried: dict[Place, bool] = {}

    def count_copies(self, torch: Any) -> None:
        from ..emulator import moves, saving
        from ..emulator.patching import wrap

        def cross(original: Callable[..., Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(tensor, *args, **kwargs)
            self._copies += result is not tensor
            return result

        wrap(moves, "cross", cross)
        wrap(saving, "copy_across", cross)

    def mover(self, place: Place, method: Callable[..., Any]) -> Callable[..., Any]:
        def move(*args: Any, **kwargs: Any) -> Any:
            before = self._copies
            result = method(*args, **kwargs)
            carried = self._copies != before
            if carried or place not in self._carried:
                self._carried[place] = carried
                self._journal.write("move", place=place, carried=carried)
            return result

        return method if self._carried.get(place) else move


def install(probe: Probe) -> None:
    recorder = _TrafficRecorder(probe)
    probe.instrumenter.runtime.mover = recorder.mover
    probe.instrumenter.passes.append(lambda tree, file: _MoveWatch(file).visit(tree))
    probe.after_torch.append(recorder.count_copies)
