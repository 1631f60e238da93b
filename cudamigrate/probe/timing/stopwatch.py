"""Time a program's steps in blocks, in a run that records nothing else, and end it once enough are timed."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from typing import Any

from ..recording.seeding import seed_everything

WARM_UP = 3
"""The first steps load kernels, compile, and fill the allocator's cache."""
BLOCKS = (2, 2, 2, 6, 6, 12, 12, 24, 24, 48, 48, 48)
"""Their lengths in steps. The host waits for the GPU only between blocks, so that the two overlap as they would."""
_ENOUGH_BLOCKS, _ENOUGH_SECONDS = 3, 5.0
TURN_SECONDS = 2.0


class _Nesting(threading.local):
    in_step = False


class Stopwatch:
    def __init__(self, probe: Any) -> None:
        self._probe = probe
        self._torch: Any = None
        self._thread = _Nesting()
        self._blocks = 0
        self._left = WARM_UP + 1
        self._started: float | None = None
        self._spent = 0.0
        seed_everything(probe.project)
        probe.after_torch.append(self._torch_imported)

    def _torch_imported(self, torch: Any) -> None:
        self._torch = torch
        if self._probe.device == "none":
            from ..recording.no_gpu import hide_gpus

            hide_gpus()

    def step(self, plain: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Make the call that marks a step. One inside another marks nothing."""
        if self._thread.in_step:
            return plain(*args, **kwargs)
        self._left -= 1
        if not self._left:
            self._next_block()
        self._thread.in_step = True
        try:
            return plain(*args, **kwargs)
        finally:
            self._thread.in_step = False

    def _next_block(self) -> None:
        gpu = self._gpu()
        if gpu is not None:
            gpu.synchronize()
        if self._started is not None:
            seconds = time.perf_counter() - self._started
            self._end_block(seconds, gpu.max_memory_allocated() if gpu is self._torch.cuda else None)
        elif self._probe.config.turn:
            _take_turn(self._probe.config.turn)
        self._left, self._started = BLOCKS[self._blocks], time.perf_counter()

    def _gpu(self) -> Any:
        """Torch's module for the real GPU that is in use, if any."""
        torch = self._torch
        if self._probe.device != "real":
            return None
        return torch.cuda if torch.cuda.is_initialized() else torch.mps if torch.backends.mps.is_available() else None

    def _end_block(self, seconds: float, peak: int | None) -> None:
        each = seconds / BLOCKS[self._blocks]
        self._blocks += 1
        self._spent += seconds
        is_last = self._blocks == len(BLOCKS) or (self._blocks >= _ENOUGH_BLOCKS and self._spent > _ENOUGH_SECONDS)
        self._probe.journal.write("block", pid=os.getpid(), seconds=each, peak=peak, is_last=is_last)
        if is_last:
            os._exit(0)


def _take_turn(path: str) -> None:
    """Wait until no other run is being timed. The process ends with its turn, and that frees the lock."""
    import fcntl

    fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_EX)
    ending = threading.Timer(TURN_SECONDS, os._exit, [0])
    ending.daemon = True
    ending.start()
