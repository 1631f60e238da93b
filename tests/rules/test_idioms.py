"""Small model-written programs, each with idioms of real projects. To add a case, add a file or a folder to idioms/."""

from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parent / "idioms").iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_it_is_migrated_and_verified(case, assert_ports):
    files = {path.relative_to(case).as_posix(): path.read_text() for path in case.rglob("*.py")}
    assert_ports(files or case.read_text())
