"""What a project can choose in `[tool.cudamigrate]`, or on the command line."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Settings:
    select: tuple[str, ...] = ()
    """The rules to apply; none means all."""
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    device_name: str = "device"
    random_draws: Literal["host", "device"] = "host"
    """Where random factories draw: the host keeps seeded numbers, the device is faster."""
    verify_commands: tuple[tuple[str, ...], ...] = ()

    def enables(self, rule: str) -> bool:
        return rule not in self.ignore and (not self.select or rule in self.select)
