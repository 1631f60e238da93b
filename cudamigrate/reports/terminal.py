"""Colour, and text that is safe to print."""

import os
import re
from dataclasses import dataclass
from typing import TextIO

# Control characters drive a terminal, direction marks disguise code, and surrogates (undecodable names) do not print.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}


def printable(text: str) -> str:
    """One line of the user's text, with what a terminal would act on spelled out."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


@dataclass(frozen=True)
class Paint:
    """`paint(text, style)` makes text printable and, if colour is on, colours it."""

    colour: bool = False

    @classmethod
    def on(cls, stream: TextIO) -> "Paint":
        return cls(stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb")

    def __call__(self, text: str, style: str | None = None) -> str:
        text = printable(text)
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.colour and style and text else text
