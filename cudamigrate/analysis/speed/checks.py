"""The programs whose distributions check tensors on the device."""

from __future__ import annotations

import ast

from cudamigrate.analysis.python.model import File
from cudamigrate.analysis.python.reach import programs_running
from cudamigrate.analysis.speed.lookup import Lookup


def find_checking_programs(lookup: Lookup) -> set[File]:
    """Their files. One that may catch a failed check relies on it, and is left out."""
    named = (each for name, each in lookup.flow.code.calls.items() if name.startswith("torch.distributions."))
    made = [call for each in named for call in each if call.frame.live and call.result in lookup.sides.device]
    if not made:
        return set()
    files, nodes = programs_running(call.frame for call in made), {call.node for call in made}
    tries = ((file, each) for file in files for each in file.statements if isinstance(each, ast.Try) and each.handlers)
    catching = [file.frame for file, each in tries if not nodes.isdisjoint(lookup.code_run_by(each.body))]
    return files - programs_running(catching)
