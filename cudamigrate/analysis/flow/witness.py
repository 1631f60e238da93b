"""Where knowledge from a run enters the analysis."""

from __future__ import annotations

import ast
from collections.abc import Collection
from typing import TYPE_CHECKING, Protocol

from cudamigrate.analysis.flow.frames import Frame
from cudamigrate.analysis.flow.graph import Cell

if TYPE_CHECKING:
    from cudamigrate.analysis.flow.project import Project


class Witness(Protocol):
    @property
    def files(self) -> Collection[str]:
        """The files that ran. They are analysed together, whether or not an import joins them."""

    def observe(self, project: Project, node: ast.expr, frame: Frame, cell: Cell) -> Cell:
        """Called for each expression in each frame, before its values are known. Returns the cell to go on with."""

    def fill_in(self, project: Project) -> bool:
        """Called whenever the programs' values have settled, until it adds nothing and returns False."""

    def amend(self, project: Project) -> list[Cell]:
        """Called before placement, to add facts and marks. Returns the cells that must be on the device."""
