"""Clean up after a cudamigrate that was killed outright, and so could not.

One small process is told of each run and scratch folder as it comes and goes. When its pipe closes, it ends the runs
and removes the folders that are left.
"""

import contextlib
import functools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal

from cudamigrate.verification.running import scratch
from cudamigrate.verification.running.process import kill_run

_START = "import sys; sys.path[:] = sys.argv[1:]; from cudamigrate.verification.running.janitor import sweep; sweep()"
_TELLING = threading.Lock()
"""Two threads would each start a janitor, and the one that is dropped would sweep a folder that is in use."""


@functools.cache
def _pipe(owner: int) -> IO[bytes]:
    search_path = [str(Path(__file__).parents[3]), *filter(os.path.isabs, sys.path)]
    process = subprocess.Popen(
        [sys.executable, "-I", "-c", _START, *search_path],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    process.returncode = 0  # It outlives this process, so nobody waits for it.
    assert process.stdin
    return process.stdin


def _tell(*message: object) -> None:
    with _TELLING, contextlib.suppress(BrokenPipeError):
        _pipe(os.getpid()).write(json.dumps(message).encode() + b"\n")


@contextlib.contextmanager
def minding(kind: Literal["run", "folder"], name: str, pid: int = 0) -> Iterator[None]:
    """`name` is a folder's path, or the mark of the run that `pid` leads."""
    _tell(True, kind, name, pid)
    try:
        yield
    finally:
        _tell(False, kind, name, pid)


def sweep() -> None:
    left: set[tuple[str, str, int]] = set()
    for begins, kind, name, pid in map(json.loads, sys.stdin):
        (left.add if begins else left.discard)((kind, name, pid))
    for kind, name, pid in sorted(left, reverse=True):  # The runs first, so that nothing writes any more.
        if kind == "run":
            kill_run(pid, name)
        else:
            scratch.remove(Path(name))
