"""The built wheel, in an environment that has its declared dependencies and nothing else, as pipx would install it."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from .files import contents

REPOSITORY = Path(__file__).parents[2]
CACHES = shutil.ignore_patterns("__pycache__")


def link_dependencies(distribution, packages):
    """Borrow them from this environment, so that the test needs no network."""
    for requirement in map(Requirement, distribution.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            dependency = importlib.metadata.distribution(requirement.name)
            for top in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
                if not (packages / top).exists():
                    (packages / top).symlink_to(dependency.locate_file(top))
            link_dependencies(dependency, packages)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    source, prefix = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("environment")
    shutil.copytree(REPOSITORY / "cudamigrate", source / "cudamigrate", ignore=CACHES)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, source)
    venv.create(prefix, symlinks=True)
    pip, offline = [sys.executable, "-m", "pip", "--quiet"], ["--no-deps", "--no-index"]
    subprocess.run([*pip, "wheel", *offline, "--no-build-isolation", "."], cwd=source, check=True)
    subprocess.run([*pip, "--python", prefix / "bin/python", "install", *offline, *source.glob("*.whl")], check=True)

    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    assert contents(source / "cudamigrate").keys() <= contents(packages / "cudamigrate").keys()
    (installed,) = importlib.metadata.distributions(name="cudamigrate", path=[str(packages)])
    link_dependencies(installed, packages)
    return prefix / "bin"


@pytest.fixture
def run(environment, tmp_path):
    project = shutil.copytree(REPOSITORY / "corpus/seed-lstm-h0-forward", tmp_path / "project", ignore=CACHES)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *arguments):
        command = [environment / program, *arguments]
        return subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True)

    return run


def test_it_migrates_without_torch_and_verifies_with_the_users(run, environment):
    assert "No module named 'torch'" in run("python", "-c", "import torch").stderr
    verified = run("cudamigrate", "verify", ".", "--", sys.executable, "main.py")
    assert verified.returncode == 0, verified.stdout + verified.stderr
    bare = run("cudamigrate", "verify", ".", "--", environment / "python", "main.py")
    assert (bare.returncode, "torch" in bare.stderr, "Traceback" in bare.stderr) == (2, True, False)
    assert [run("cudamigrate", command, ".").returncode for command in ("check", "apply", "check")] == [1, 0, 0]
