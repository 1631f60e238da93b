"""Walks over the finished graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from cudamigrate.analysis.flow.frames import Frame
from cudamigrate.analysis.flow.graph import BATCH, DEVICE, DISTRIBUTION, TENSOR, Cell, Mark
from cudamigrate.analysis.flow.values import Box

T = TypeVar("T")


def closure(start: Iterable[T], step: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """All that `step` reaches from `start`, as an ordered set."""
    reached = dict.fromkeys(start)
    pending = list(reached)
    while pending:
        for item in step(pending.pop()):
            if item not in reached:
                reached[item] = None
                pending.append(item)
    return reached


def is_placed(cell: Cell) -> bool:
    """Whether it holds something that lives on one device or another."""
    values = cell.values
    return TENSOR in values or BATCH in values or DISTRIBUTION in values or DEVICE in values


def sources(cell: Cell) -> list[Cell]:
    return [source for source in cell.sources if is_placed(source)]


def users(cell: Cell) -> list[Cell]:
    return [user for user in cell.users if is_placed(user)]


def is_alias(cell: Cell) -> bool:
    """Whether its tensors share memory with those of its sources."""
    return not cell.marks & Mark.DERIVED or bool(cell.marks & Mark.VIEW)


def aliased_from(cell: Cell) -> dict[Cell, None]:
    return closure([cell], lambda c: sources(c) if is_alias(c) and not c.marks & Mark.ON_DEVICE else ())


def parts(cell: Cell) -> dict[Cell, None]:
    """The cell, and the contents of the containers in it."""
    return closure(
        [cell], lambda c: [p for box in c.values if type(box) is Box for p in (box.extra, *box.slots.values())]
    )


def always(seeds: Iterable[Cell], keeps: Callable[[Cell], bool], carried: dict[Cell, Cell]) -> set[Cell]:
    """The cells all of whose tensors have a property that the seeds have and that `keeps` passes on."""
    given = set(seeds)
    moves: dict[Cell, list[Cell]] = {}
    for result, operand in carried.items():
        moves.setdefault(operand, []).append(result)

    def followers(cell: Cell) -> list[Cell]:
        return [user for user in (*users(cell), *moves.get(cell, ())) if keeps(user)]

    def inputs(cell: Cell) -> list[Cell]:
        return [carried[cell]] if cell in carried else sources(cell)

    maybe = set(closure(given, followers))
    doubtful = [cell for cell in maybe - given if any(source not in maybe for source in inputs(cell))]
    return maybe - set(closure(doubtful, lambda cell: [user for user in followers(cell) if user not in given]))


def called_from(frames: Iterable[Frame]) -> dict[Frame, None]:
    """These frames, and all that they call."""
    return closure(frames, lambda frame: frame.callees)


def calling(frames: Iterable[Frame]) -> dict[Frame, None]:
    """These frames, and all that call them."""
    return closure(frames, lambda frame: [call.frame for call in frame.callers])
