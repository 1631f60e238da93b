"""Time programs against each other, in runs that do nothing but read the clock."""

from collections.abc import Sequence
from dataclasses import dataclass

from cudamigrate.verification.running.record import RunRecord
from cudamigrate.verification.running.spec import GpuChoice
from cudamigrate.verification.timing.figures import Spread, Timing
from cudamigrate.verification.tree import Tree
from cudamigrate.verification.verifier import Overlay, Verifier

ROUNDS = 3
"""Each program runs this often, in turn with the others, since a machine's speed drifts."""
_LAST_BLOCKS = 5
"""Those of a run that count. They are the longest, and the furthest from the start."""


@dataclass(frozen=True)
class Lap:
    """One timed run."""

    blocks: tuple[float, ...]
    """The seconds for a step, in each block."""
    peak_bytes: int | None

    @classmethod
    def of(cls, record: RunRecord) -> "Lap":
        """Of several processes, the one that took most steps counts. A run that fails by itself shows nothing."""
        events = [event for event in record.other_events if event["event"] == "block"]
        if record.status and not any(event["is_last"] for event in events):
            return cls((), None)
        pids = [event["pid"] for event in events]
        own = [event for event in events if event["pid"] == max(pids, key=pids.count)]
        return cls(tuple(event["seconds"] for event in own), own[-1]["peak"] if own else None)


@dataclass(frozen=True)
class Race:
    """Two programs' times for the same steps."""

    pairs: tuple[tuple[float, float], ...]
    peaks: tuple[int | None, int | None]

    @classmethod
    def of(cls, first: Sequence[Lap], second: Sequence[Lap]) -> "Race | None":
        """None if one of them took too few steps."""
        rounds = zip(first, second, strict=True)
        pairs = [pair for a, b in rounds for pair in list(zip(a.blocks, b.blocks, strict=False))[-_LAST_BLOCKS:]]
        return cls(tuple(pairs), (_peak(first), _peak(second))) if pairs else None

    @property
    def ratio(self) -> Spread:
        """The first one's time over the second's."""
        return Spread.of([first / second for first, second in self.pairs])

    def as_timing(self) -> Timing:
        """The first ran on the CPU, and the second on the GPU."""
        cpu, gpu = (Spread.of(side) for side in zip(*self.pairs, strict=True))
        peak = None if self.peaks[1] is None else Spread.of([self.peaks[1]])
        return Timing("measured", True, cpu, gpu, self.ratio, peak, len(self.pairs))


def _peak(laps: Sequence[Lap]) -> int | None:
    return max((lap.peak_bytes for lap in laps if lap.peak_bytes is not None), default=None)


def take_laps(
    verifier: Verifier, *entrants: tuple[Tree | Overlay, GpuChoice], rounds: int = ROUNDS, turn: str = ""
) -> list[list[Lap]]:
    """The laps of each program, on its device. One runs at a time, and none again if one showed nothing.

    Callers that share a GPU name the same file as `turn`.
    """
    clock = "timing.backwards" if verifier.baseline().record.losses else "timing.forwards"
    laps: list[list[Lap]] = [[] for _ in entrants]
    for _ in range(rounds):
        for own, (code, device) in zip(laps, entrants, strict=True):
            shared = turn if device == "real" else ""
            own.append(Lap.of(verifier.run(code, device, timed=True, budget=None, passes=(clock,), turn=shared)))
        if not all(own[-1].blocks for own in laps):
            break
    return laps


def cpu_entrant(verifier: Verifier, port: Tree | Overlay) -> tuple[Tree | Overlay, GpuChoice]:
    """An original that insists on CUDA cannot run on the CPU without the probe's help, so the port stands in."""
    return port if verifier.baseline().record.sites["ignored_move"] else verifier.original, "none"
