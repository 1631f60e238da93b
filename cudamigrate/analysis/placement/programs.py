"""Which files belong to one program: a file, with everything that it imports."""

from __future__ import annotations

import re
from collections.abc import Iterable

from cudamigrate.analysis.api import layers
from cudamigrate.analysis.flow.frames import File, Frame
from cudamigrate.analysis.placement.reach import calling, closure

_MAIN_GUARD = re.compile(r"^if __name__ *==", re.MULTILINE)


def programs_with(files: Iterable[File]) -> set[File]:
    """The files of every program that has one of these."""
    scripts = closure(files, lambda file: file.importers)
    return set(closure(scripts, lambda file: file.imports))


def programs_running(frames: Iterable[Frame]) -> set[File]:
    """The files of every program that reaches one of these frames, rather than merely importing its file."""
    return programs_with(frame.file for frame in calling(frames) if frame.function is None or not frame.callers)


def only_in_programs_with(files: Iterable[File], everything: Iterable[File]) -> set[File]:
    """The files of those programs, without the ones that another program shares."""
    inside = programs_with(files)
    others = [file for file in everything if file not in inside and "torch" in file.libraries] if inside else []
    return inside - set(closure(others, lambda file: file.imports))


def only_for(scripts: Iterable[File], everything: Iterable[File]) -> set[File]:
    """Like `only_in_programs_with`, where a file that these scripts import may be a program of its own as well."""
    users = closure(scripts, lambda file: file.importers)
    inside = only_in_programs_with(users, everything)
    own = [file for file in inside if file not in users and _MAIN_GUARD.search(file.source.text)]
    return inside - set(closure(own, lambda file: file.imports))


def manager_of(file: File) -> str | None:
    """The library that this file leaves placement to, if any."""
    distributed = any(name.startswith("torch.distributed.") for name in file.libraries)
    return min(file.libraries & layers.MANAGERS, default="torch.distributed" if distributed else None)
