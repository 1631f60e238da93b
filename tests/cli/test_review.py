"""`apply -i` on a pseudo-terminal, with the toy rules."""

import os
import pty
import select
import shlex
import signal
import subprocess
import sys

import pytest

from . import toy
from .files import contents, lay_out, notebook

FILES = {
    "a.py": "import t\nm = Net()\nx = load()\ny = load()\nm.flag = 1\n",
    "b.ipynb": notebook("%pwd\nimport a", "!ls\na.m.flag"),
}
PROMPT = "]? "


class Terminal:
    def __init__(self, folder, *arguments, stdout=None, **variables):
        self.keyboard, screen = pty.openpty()
        self.process = subprocess.Popen(
            [sys.executable, "-P", toy.__file__, "apply", ".", *arguments],
            cwd=folder,
            stdin=screen,
            stdout=stdout or screen,
            stderr=screen,
            env={**os.environ, "TERM": "xterm", "NO_COLOR": "1", **variables},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(screen)
        self.screen = self.read()

    def read(self):
        """What appears up to the next prompt, or the end."""
        seen = b""
        while PROMPT.encode() not in seen:
            assert select.select([self.keyboard], [], [], 60)[0], f"no prompt after {seen!r}"
            try:
                more = os.read(self.keyboard, 4096)
            except OSError:  # Linux's way of saying that the program has ended
                more = b""
            if not more:
                break
            seen += more
        return seen.decode().replace("\r\n", "\n")

    def press(self, keys):
        for key in keys:
            os.write(self.keyboard, f"{key}\n".encode())
            self.screen = self.read()
        return self.screen

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)


@pytest.fixture
def project(tmp_path):
    return lay_out(tmp_path / "project", FILES)


@pytest.fixture
def start(project, request):
    def start(*arguments, **options):
        terminal = Terminal(project, *arguments, **options)
        request.addfinalizer(terminal.close)
        return terminal

    return start


def editor(old, new):
    script = (
        f"import sys, pathlib; p = pathlib.Path(sys.argv[1]); p.write_text(p.read_text().replace({old!r}, {new!r}))"
    )
    return shlex.join([sys.executable, "-c", script])


def test_each_change_is_one_question(start, project):
    terminal = start("-i")
    assert "(1 of 4) model at a.py:2\nmove the model\n@@ a.py:1\n import t\n-m = Net()\n" in terminal.screen
    assert f"+{toy.DEVICE}" in terminal.screen
    assert "first change" in terminal.press("b")
    assert "e - edit" in terminal.press("?")
    assert f"+{toy.DEVICE}" not in terminal.press("y")
    rename = terminal.press("ny")
    assert "(4 of 4) rename at a.py:5, 2 files" in rename
    assert "@@ b.ipynb:cell 3:1\n !ls\n-a.m.flag\n+a.m.use_flag\n" in rename
    assert "Accepted 3 of 4" in terminal.press("y")
    assert terminal.process.wait() == 0
    script = f"import t\n{toy.DEVICE}m = Net().to(device)\nx = load()\ny = load().to(device)\nm.use_flag = 1\n"
    assert contents(project) == {
        "a.py": script.encode(),
        "b.ipynb": notebook("%pwd\nimport a", "!ls\na.m.use_flag"),
    }


def test_skipping_warns_and_quitting_keeps_what_was_accepted(start, project):
    terminal = start("-i")
    screen = terminal.press("n")
    assert "these rely on it: 2 (batch at a.py:3), 3 (batch at a.py:4)" in screen
    assert "relies on what you skipped: 1 (model at a.py:2)" in screen
    assert "(4 of 4)" in terminal.press("a")
    assert "(2 of 4)" in terminal.press("b")
    terminal.press("yq")
    assert terminal.process.wait() == 0
    moved = f"import t\n{toy.DEVICE}m = Net()\nx = load().to(device)\ny = load()\nm.flag = 1\n"
    assert contents(project) == {**FILES, "a.py": moved.encode()}


def test_ctrl_c_writes_nothing(start, project):
    before, terminal = contents(project), start("-i")
    terminal.press("yy")
    terminal.process.send_signal(signal.SIGINT)
    assert "No file was changed" in terminal.read()
    assert (terminal.process.wait(), contents(project)) == (130, before)


def test_a_file_saved_during_the_review_is_not_overwritten(start, project):
    terminal = start("-i")
    (project / "a.py").write_text("mine = 1\n")
    assert "was edited" in terminal.press("yq")
    assert (terminal.process.wait(), (project / "a.py").read_text()) == (2, "mine = 1\n")


def test_a_change_can_be_edited(start, project):
    terminal = start("-i", VISUAL=editor(".to(device)\n", ".to(device, non_blocking=True)\nm.train()\n"))
    assert "Accepted your version" in terminal.press("e")
    terminal.press("yq")
    assert terminal.process.wait() == 0
    expected = f"{toy.DEVICE}m = Net().to(device, non_blocking=True)\nm.train()\nx = load().to(device)\n"
    assert expected in (project / "a.py").read_text()


@pytest.mark.parametrize(
    ("visual", "message"),
    [
        (editor("(device)", "(device"), "a.py would break"),
        (editor("#= a", "a"), "changed or removed"),
        ("false", "failed"),
    ],
    ids=["syntax", "marker", "editor"],
)
def test_a_bad_edit_is_refused(start, project, visual, message):
    before, terminal = contents(project), start("-i", VISUAL=visual)
    assert message in terminal.press("e")
    terminal.press("nq")
    assert (terminal.process.wait(), contents(project)) == (0, before)


def test_with_dry_run_the_accepted_changes_are_the_patch(start, project, tmp_path):
    before = contents(project)
    with open(tmp_path / "patch", "wb") as patch:
        terminal = start("-i", "--dry-run", stdout=patch)
    terminal.press("yq")
    assert (terminal.process.wait(), contents(project)) == (0, before)
    added = [line for line in (tmp_path / "patch").read_text().splitlines() if line.startswith("+")]
    assert added == ["+++ b/a.py", f"+{toy.DEVICE.strip()}", "+m = Net().to(device)"]


@pytest.mark.parametrize("option", ["-i", "--dry-run"])
def test_a_terminal_gets_our_colours_and_none_of_the_files(start, project, option):
    (project / "a.py").write_text("m = Net()  # \x1b[2J\n")
    screen = start(option, NO_COLOR="").screen
    assert "\x1b[32m+m = Net().to(device)  # \\x1b[2J\x1b[0m" in screen
    assert "\x1b[32m" not in start(option).screen
