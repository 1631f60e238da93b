"""The emulator changes torch for good, so every test program gets a process of its own."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from cudamigrate.probe.events import Fault, Site

HERE = Path(__file__).parent


@dataclass
class Run:
    source: str
    stdout: str
    error: str = ""
    faults: list[Fault] = field(default_factory=list)
    unmodelled: list[tuple[str, int]] = field(default_factory=list)

    def text(self, site: Site) -> str:
        """The first line of the expression at a site."""
        line = self.source.splitlines()[site.line - 1]
        return line[site.column : site.end_column if site.end_line == site.line else None]

    def assert_clean(self) -> None:
        assert (self.error, self.faults, self.unmodelled) == ("", [], [])


def _stack(sites: list) -> tuple[Site, ...]:
    return tuple(Site(*site) for site in sites)


@pytest.fixture(scope="session")
def program_server():
    environment = {**os.environ, "PYTHONPATH": str(HERE.parent.parent), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, str(HERE / "program_server.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as server:
        yield server


@pytest.fixture
def emulate(program_server, tmp_path):
    """Run a program with `torch`, `nn`, `F` and `device` defined; `gpu=False` gives the plain CPU."""

    def run(source: str, *, gpu: bool = True, keep_going: bool = False) -> Run:
        source = textwrap.dedent(source).lstrip("\n")
        program, events = tmp_path / "program.py", tmp_path / "events.jsonl"
        program.write_text(source)
        events.write_text("")
        print(json.dumps([str(program), gpu, keep_going]), file=program_server.stdin, flush=True)
        assert program_server.stdout.readline() == "0\n", "the program's process died"
        result = Run(source, (tmp_path / "stdout").read_text())
        for event in map(json.loads, events.read_text().splitlines()):
            if "fault" in event:
                fault = event["fault"]
                stacks = {"stack": _stack(fault["stack"]), "strays": tuple(map(_stack, fault["strays"]))}
                result.faults.append(Fault(**{**fault, **stacks}))
            elif "unmodelled" in event:
                result.unmodelled.append((event["unmodelled"], event["site"][1]))
            else:
                result.error = event["error"]
        return result

    return run
