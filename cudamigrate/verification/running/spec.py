"""What is asked of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

GpuChoice = Literal["none", "emulated", "real", "auto"]


@dataclass(frozen=True)
class Budget:
    """`probe.recording.budget.LoopBudget` explains the fields."""

    steps: int
    gentle: bool = False
    blind: bool = False


@dataclass(frozen=True)
class Spec:
    """How to run. `probe.config.Config` explains the fields that it shares."""

    device: GpuChoice = "none"
    target: str = "cuda"
    budget: Budget | None = None
    arguments: Sequence[str] = ()
    timeout: float = 600
    keep_going: bool = False
    cover: Mapping[str, Sequence[int]] = field(default_factory=dict)
    forgiven: Sequence[tuple[str, str]] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    """Files that are there from the start, and are what the program reads even after it has written its own."""
    ignore_moves: bool = False
    noise: float = 0.0
    noise_floor: float = 0.0
    other_answers: bool = False
    lead: str = ""
    follow: str = ""
    last_step: int | None = None
    skew_clock: bool = False
    unaligned: bool = False
    turn: str = ""
    passes: Sequence[str] = ()
    timed: bool = False
    """Record nothing, and leave threads, precision and compilation as the user has them."""
