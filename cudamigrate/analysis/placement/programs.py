"""Which files belong to one program: a file, with everything that it imports."""

from __future__ import annotations

from collections.abc import Iterable

from cudamigrate.analysis.api import layers
from cudamigrate.analysis.flow.frames import File
from cudamigrate.analysis.placement.reach import closure


def programs_with(files: Iterable[File]) -> set[File]:
    """The files of every program that has one of these."""
    scripts = closure(files, lambda file: file.importers)
    return set(closure(scripts, lambda file: file.imports))


def only_in_programs_with(files: Iterable[File], everything: Iterable[File]) -> set[File]:
    """The files of those programs, without the ones that another program shares."""
    inside = programs_with(files)
    others = [file for file in everything if file not in inside and "torch" in file.libraries] if inside else []
    return inside - set(closure(others, lambda file: file.imports))


def manager_of(file: File) -> str | None:
    """The library that this file leaves placement to, if any."""
    distributed = any(name.startswith("torch.distributed.") for name in file.libraries)
    return min(file.libraries & layers.MANAGERS, default="torch.distributed" if distributed else None)
