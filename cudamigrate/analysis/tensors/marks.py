"""What is known about the tensors that arise in a cell."""

from __future__ import annotations

from typing import Final


class Mark:
    """The bits of `Cell.marks`. Only the first phase sets them."""

    BORN: Final = 1 << 1
    """Made here, on the host."""
    ON_DEVICE: Final = 1 << 2
    """On the device, wherever its sources are."""
    PINNED: Final = 1 << 3
    """On the host on purpose."""
    OPAQUE: Final = 1 << 4
    """Comes from code that the analysis cannot see."""
    DERIVED: Final = 1 << 5
    """Computed from its sources, rather than being one of them."""
    SCALAR: Final = 1 << 6
    SAME_SHAPE: Final = 1 << 7
    INTEGER: Final = 1 << 8
    OTHER_DTYPE: Final = 1 << 9
    DETACHED: Final = 1 << 10
    LEAF: Final = 1 << 11
    """Gradients are asked for here."""
    STRIDED: Final = 1 << 12
    VIEW: Final = 1 << 13
    """Shares memory with its source."""
    LOADED: Final = 1 << 14
    """Part of a loader's batch."""
    RANDOM: Final = 1 << 15
    MUTATED: Final = 1 << 16
    WEIGHT: Final = 1 << 17
    """A module's own tensor, or computed by a layer from one."""
    FROM_CALLER: Final = 1 << 18
    """Wherever a caller outside the project has put it."""
    OBSERVED: Final = 1 << 19
    """Holds nothing but tensors, as a run or a later use shows."""
    DOUBTED: Final = 1 << 24
    """Its unknown value is used as a container somewhere, so it may lack `to`."""
    SURELY_MODULE: Final = 1 << 25
    """Its unknown value is always used as only a module can be."""
    SHAPES_ONLY: Final = 1 << 26
    """Made under the `meta` device, with no values to move."""
    UNPROVEN: Final = 1 << 27
    """Loaded in a way that may give anything, and no use shows that it is a tensor."""
