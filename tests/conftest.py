"""Fixtures for tests that migrate a small program and run the result."""

import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("rules.porting")
sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))


@pytest.fixture(scope="session")
def launcher():
    from warm import WarmLauncher

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Or each of the runs would compile the probe anew.
        warm = WarmLauncher()
    with warm:
        yield warm


@pytest.fixture
def lab(tmp_path, launcher):
    from rules.porting import Lab

    return Lab(tmp_path, launcher)


@pytest.fixture
def assert_ports(lab):
    """`assert_ports(program)` migrates a program, verifies it on the emulated GPU, and returns its new main.py."""
    return lab.assert_ports
