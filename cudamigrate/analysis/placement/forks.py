"""Find where a program runs its models in forked processes, in which CUDA cannot start."""

from __future__ import annotations

import re

from cudamigrate.analysis.flow.facts import Bond, Facts
from cudamigrate.analysis.flow.frames import Call
from cudamigrate.analysis.placement.programs import programs_with
from cudamigrate.analysis.placement.reach import calling

_STARTS_WORK = ("Process", "map", "imap", "imap_unordered", "starmap", "map_async", "starmap_async", "apply_async")
_LIBRARIES = {"multiprocessing", "torch.multiprocessing"}
_OTHER_START = re.compile(r"""["'](?:spawn|forkserver)["']|\.spawn\(|ThreadPool|multiprocessing\.dummy""")


def forks_with_models(facts: Facts) -> list[Call]:
    frames = [frame for frame in facts.frames if frame.live and frame.file.libraries & _LIBRARIES]
    if not frames:
        return []
    running = calling(meeting.frame for meeting in facts.meetings if meeting.bond is Bond.LAYER)
    calls = [use.call for use in facts.module_uses if use.method == "share_memory" and use.call.frame.live]
    for call in (call for frame in frames for call in frame.calls):
        function = getattr(call.node, "func", None)
        name = getattr(function, "attr", None) or ("Process" if getattr(function, "id", "") == "Process" else "")
        if name in _STARTS_WORK and any(target in running for target in call.targets):
            calls.append(call)
    return [
        call
        for call in calls
        if not any(_OTHER_START.search(file.source.text) for file in programs_with([call.frame.file]))
    ]
