"""One way to write one part of a program."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pattern:
    use: str
    """What goes where the pattern is needed."""
    setup: str = ""
    """What must run before that: in the constructor for a part of the model, else before the training loop."""
    definitions: str = ""
    """Functions and classes, which may live in another file."""
