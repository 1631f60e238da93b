"""A status line for work that takes long enough to wonder about."""

import os
import shutil
import sys
import threading
import time

from cudamigrate.reports.terminal import printable

_DELAY = 0.5
_TICK = 0.2


class Progress:
    """Shows the latest message and the time spent, on a terminal only, and clears it on leaving."""

    def __init__(self) -> None:
        self._message = ""
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)

    def __enter__(self) -> "Progress":
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def show(self, message: str) -> None:
        self._message = message

    def _draw(self) -> None:
        # Past `sys.stderr` and its lock, which a worker process forked at the wrong moment would inherit held.
        started, descriptor = time.monotonic(), sys.stderr.fileno()
        if self._done.wait(_DELAY):
            return
        while not self._done.is_set():
            line = f"{printable(self._message)} ... {time.monotonic() - started:.0f} s"
            os.write(descriptor, f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K".encode())
            self._done.wait(_TICK)
        os.write(descriptor, b"\r\x1b[K")
