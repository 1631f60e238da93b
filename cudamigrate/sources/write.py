"""Write several files, all or none."""

import contextlib
import os
import shutil
import signal
import stat
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cudamigrate.errors import UsageError


class Rewrite(NamedTuple):
    path: Path
    old: bytes
    """What the file held when it was read."""
    new: bytes


class _Signalled(Exception):
    """A signal arrived before the last file was in place."""


def write_all(rewrites: Sequence[Rewrite]) -> None:
    """Replace every file or, raising `UsageError` or passing on an interrupt, none.

    The new contents are first written beside the files and then renamed over them, so even a kill leaves each file
    whole. The old ones are kept under a second name until the end, so going back needs no room on the disk.
    """
    with _held_signals() as signals:
        scratch: list[Path] = []
        replaced: list[tuple[Path, Path]] = []
        path = None
        try:
            for path, old, _ in rewrites:
                _check(path, old)
            staged = []
            for path, old, new in rewrites:
                fresh = _stage(path, new, scratch)
                staged.append((path, old, fresh, _keep(path, old, fresh.with_suffix(".old"), scratch)))
            for path, old, fresh, kept in staged:
                _check(path, old)
                replaced.append((path, kept))
                os.replace(fresh, path)
            if signals:
                raise _Signalled
        except BaseException as error:
            _restore(replaced, scratch)
            if isinstance(error, OSError):
                raise UsageError(f"cannot write {path}: {error.strerror or error}. No file was changed.") from error
            if not isinstance(error, _Signalled):
                raise
        else:
            return
        finally:
            for leftover in scratch:
                with contextlib.suppress(OSError):
                    leftover.unlink()
    raise UsageError("interrupted while writing. No file was changed.")  # the signal's own handler did not end us


def _check(path: Path, old: bytes) -> None:
    if Path(os.path.realpath(path)) != path or not path.is_file() or path.read_bytes() != old:
        raise UsageError(f"{path} was edited, moved or removed after it was read; run again. No file was changed.")
    if not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) or not os.access(path, os.W_OK):
        raise UsageError(f"{path} is read-only; make it writable, or exclude it. No file was changed.")


def _stage(path: Path, data: bytes, scratch: list[Path]) -> Path:
    """A new file beside `path`, with its mode, owner and attributes."""
    descriptor, name = tempfile.mkstemp(prefix=".cudamigrate-", suffix=".new", dir=path.parent)
    scratch.append(Path(name))
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(descriptor)
    if hasattr(os, "chown"):
        status = path.stat()
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):  # only root may give a file away
                os.chown(name, *owner)
    shutil.copystat(path, name)
    os.utime(name)
    return Path(name)


def _keep(path: Path, old: bytes, name: Path, scratch: list[Path]) -> Path:
    try:
        os.link(path, name)
    except OSError:  # a file system without hard links
        return _stage(path, old, scratch)
    scratch.append(name)
    return name


def _restore(replaced: list[tuple[Path, Path]], scratch: list[Path]) -> None:
    stranded = []
    for path, kept in replaced:
        try:
            os.replace(kept, path)
        except OSError:
            if not _same_content(path, kept):
                scratch.remove(kept)
                stranded.append(f"{path} is in {kept}")
    if stranded:
        raise UsageError(f"writing failed, and so did going back. The original of {'; that of '.join(stranded)}.")


def _same_content(one: Path, other: Path) -> bool:
    try:
        return one.read_bytes() == other.read_bytes()
    except OSError:
        return False


@contextlib.contextmanager
def _held_signals() -> Iterator[list[int]]:
    """Note the signals that ask us to stop, and deliver them on leaving, so that going back is never cut short."""
    received: list[int] = []
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) not in (None, signal.SIG_IGN):
                previous[number] = signal.signal(number, lambda number, frame: received.append(number))
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
