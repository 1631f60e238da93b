"""What cudamigrate asks of the probe. It travels as a JSON file that an environment variable names."""

from __future__ import annotations

import json
import os
import re
from dataclasses import asdict, dataclass, field
from typing import Any

VARIABLE = "CUDAMIGRATE_PROBE"
STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
OLDEST_TORCH = (2, 4)


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def is_supported(torch_version: str) -> bool:
    return release_of(torch_version) >= OLDEST_TORCH


@dataclass(frozen=True)
class Config:
    root: str
    """The project as the program sees it."""
    journal: str
    """The folder in which each process writes what it saw."""
    device: str
    """none, emulated, real, or auto: a real GPU if there is one."""
    target: str = "cuda"
    """The kind of GPU, as `--target` names it."""
    keep_going: bool = False
    record: bool = False
    """Seed the program and record what it computes. Without this only the emulator is loaded."""
    budget: dict[str, Any] | None = None
    """The arguments of `recording.budget.LoopBudget`; None leaves every loop alone."""
    cover: dict[str, list[int]] = field(default_factory=dict)
    """For each file, the lines of which to report whether they ran."""
    forgiven: list[list[str]] = field(default_factory=list)
    """Errors, as type and message, after which the program goes on with its next statement."""
    aliases: list[str] = field(default_factory=list)
    """The user's own folders of which `root` is a copy."""
    scratch: str = ""
    """The folder that holds `root` and that the program may write to."""
    substitutes: dict[str, str] = field(default_factory=dict)
    """Files that are read from somewhere else."""
    ignore_moves: bool = False
    """Let a program that insists on CUDA run on the CPU."""
    noise: float = 0.0
    """Rounding noise to inject, in units of the last place."""
    noise_floor: float = 0.0
    """The least relative size of one such unit, for imitating a coarser type."""
    other_answers: bool = False
    """Where PyTorch leaves a result open, give another one than the CPU's."""
    lead: str = ""
    """The folder in which to write down the weights and gradients of every step."""
    follow: str = ""
    """The folder of another run's weights and gradients, with which to go in lock-step."""
    last_step: int | None = None
    """The step after which to end the process."""
    skew_clock: bool = False
    unaligned: bool = False
    """Leave the GPU its own random numbers and precision."""
    turn: str = ""
    """A file that a timed run locks after its warm-up, so that runs start side by side and are timed one by one."""
    notebook: list[tuple[int, str]] = field(default_factory=list)
    """The cells of the notebook on the command line: each one's first line (0 for one that has none) and its code."""
    passes: list[str] = field(default_factory=list)
    """More modules of the probe to load. Each has `install(probe)`, and may add to `probe.instrumenter.passes`."""

    def save(self, path: str) -> None:
        with open(path, "w", encoding="utf-8") as file:
            json.dump(asdict(self), file)

    @classmethod
    def load(cls, path: str) -> Config:
        with open(path, encoding="utf-8") as file:
            return cls(**json.load(file))
