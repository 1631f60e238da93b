import pty
import select
import sys
import threading

from cudamigrate.cli import progress


def test_progress_shows_on_a_terminal_and_is_cleared(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setenv("TERM", "xterm")
    reader, writer = pty.openpty()
    with open(writer, "w") as terminal, open(reader, "rb", buffering=0) as screen:
        monkeypatch.setattr(sys, "stderr", terminal)
        seen = b""
        with progress.Progress() as line:
            line.show("Analysing \x1b[2J")
            while b"Analysing" not in seen:
                assert select.select([screen], [], [], 60)[0]
                seen += screen.read(4096)
        while not seen.endswith(b"\r\x1b[K"):
            assert select.select([screen], [], [], 60)[0]
            seen += screen.read(4096)
    assert rb"Analysing \x1b[2J ... " in seen


def test_progress_is_silent_elsewhere(monkeypatch, capfd):
    monkeypatch.setattr(progress, "_DELAY", 0)
    threads = threading.active_count()
    with progress.Progress() as line:
        line.show("Analysing")
        assert threading.active_count() == threads
    assert capfd.readouterr().err == ""
