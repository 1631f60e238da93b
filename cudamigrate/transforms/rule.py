"""What a rule is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cudamigrate.transforms.work import Work


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    """One line."""
    explanation: str
    """Markdown: why CUDA forces the change, and when the rule holds back."""
    before: str
    after: str
    """A whole small program, and what this rule alone makes of it. A test holds the rule to them."""
    run: Callable[[Work], None]
