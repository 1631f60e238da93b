"""Time each program's original on the CPU and its plain and --fast ports on a real GPU, and check the estimate.

    python benchmarks/timing.py corpus
    python benchmarks/timing.py projects.jsonl --trees FOLDER --python ENV/bin/python

Both ports must verify. The three programs run in turn, as in `verify --time`, so keep the machine otherwise idle. The
estimate is that of the plain port, from a run on the emulated GPU. Its side is the one of its likeliest value.

With --jobs, programs start side by side with two threads each. Their runs on the GPU are still timed one at a time, for
at most two seconds each.

Exits with 0 if, on a real GPU, every port verifies and both goals are met: --fast takes at most two thirds of the plain
port's time in the median, and the estimate picks the faster side for nine programs in ten. Without a real GPU it only
sets the estimate beside the CPU's measured step, and exits with 3.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from unittest import mock

from projects import Program, add_common_arguments, load_programs
from traffic import plan_port

from cudamigrate.errors import UsageError
from cudamigrate.reports.terminal import Paint
from cudamigrate.verification.rendering.text import render_text
from cudamigrate.verification.rendering.timing import SECONDS, TIMES, Units, amount, bounds
from cudamigrate.verification.timing.figures import Spread, Timing
from cudamigrate.verification.timing.measure import ROUNDS, Race, cpu_entrant, take_laps
from cudamigrate.verification.timing.report import TOO_SHORT, estimate_port
from cudamigrate.verification.verifier import Overlay
from cudamigrate.verify import Verifier, VerifyOptions

MOST_FAST_SHARE, LEAST_RIGHT_SIDES = 2 / 3, 0.9
TITLES = ("CPU step", "estimated", "plain step", "estimated", "speed-up", "estimated", "--fast over plain", "remark")


@dataclass(frozen=True)
class Row:
    id: str
    passes: bool
    remark: str = ""
    estimate: Timing | None = None
    cpu_seconds: Spread | None = None
    measured: Timing | None = None
    """Of the plain port. Only a real GPU gives this and the next."""
    fast_share: Spread | None = None
    """The time of a step with --fast over that of the plain port."""
    reports: Mapping[str, str] = field(default_factory=dict)

    def cells(self) -> Iterator[str]:
        for name, units in (("cpu_seconds", SECONDS), ("gpu_seconds", SECONDS), ("ratio", TIMES)):
            yield _middle(self.cpu_seconds if name == "cpu_seconds" else getattr(self.measured, name, None), units)
            yield bounds(getattr(self.estimate, name), units) if self.estimate else "-"
        yield _middle(self.fast_share, TIMES)
        yield self.remark[:200]


def _middle(spread: Spread | None, units: Units) -> str:
    return amount(spread.middle, units, 3) if spread else "-"


@dataclass(frozen=True)
class Entry:
    """A program whose ports have been verified, and are yet to be timed."""

    row: Row
    verifier: Verifier | None = None
    plain: Overlay | None = None
    fast: Overlay | None = None
    is_on_real_gpu: bool = False


def verify_ports(program: Program, verifier: Verifier) -> Entry:
    plain, fast = plan_port(program, "plain"), plan_port(program, "fast")
    ports = {"plain": plain, **({"--fast": fast} if fast != plain else {})}
    verdicts = {name: verifier.verify(files) for name, files in ports.items()}
    refusals = [f"{name}: {one.outcome}: {one.reason}" for name, one in verdicts.items() if one.outcome != "verified"]
    remark = "; ".join(refusals) or ("--fast changes nothing" if fast == plain else "")
    reports = {name: render_text(verdict, Paint()) for name, verdict in verdicts.items()}
    row = Row(program.id, not refusals, remark, estimate_port(verifier, plain), reports=reports)
    return Entry(row, verifier, plain, fast, verdicts["plain"].gpu == "real")


def time_ports(entry: Entry, rounds: int, turn: str) -> Row:
    row, verifier = entry.row, entry.verifier
    if verifier is None:
        return row
    ports = [entry.plain, entry.fast][: 1 + (entry.fast != entry.plain)] if entry.is_on_real_gpu else []
    entrants = [cpu_entrant(verifier, entry.plain), *((port, "real") for port in ports)]
    cpu_laps, *gpu_laps = take_laps(verifier, *entrants, rounds=rounds, turn=turn)
    if not all(lap.blocks for laps in (cpu_laps, *gpu_laps) for lap in laps):
        return replace(row, remark=row.remark or TOO_SHORT)
    if not gpu_laps:
        return replace(row, cpu_seconds=Race.of(cpu_laps, cpu_laps).as_timing().cpu_seconds)
    measured, fast_share = Race.of(cpu_laps, gpu_laps[0]).as_timing(), Race.of(gpu_laps[-1], gpu_laps[0]).ratio
    return replace(row, cpu_seconds=measured.cpu_seconds, measured=measured, fast_share=fast_share)


def measure(programs: Sequence[Program], args: argparse.Namespace) -> Iterator[Row]:
    """All ports are verified before any is timed, so that nothing else uses the GPU."""
    side_by_side = args.jobs > 1
    options = VerifyOptions(args.gpu, original_on_gpu=False, jobs=1 if side_by_side else None)

    def enter(program: Program) -> Entry:
        try:
            return verify_ports(program, stack.enter_context(program.verifier(args.python, options)))
        except Exception as error:  # A crash on one program is a result too.
            return Entry(Row(program.id, False, f"{type(error).__name__}: {error}"))

    with ExitStack() as stack:
        with threads(1 if side_by_side else None), ThreadPoolExecutor(args.jobs) as pool:
            entries = list(pool.map(enter, programs))
        save([entry.row for entry in entries], args.json)
        turn = stack.enter_context(tempfile.NamedTemporaryFile()).name if side_by_side else ""
        with threads(2 if side_by_side else None), ThreadPoolExecutor(max(1, args.jobs // 2)) as pool:
            rows = [entry.row for entry in entries]
            for place, row in enumerate(pool.map(lambda entry: time_ports(entry, args.rounds, turn), entries)):
                rows[place] = row
                save(rows, args.json)
                yield row


def threads(count: int | None) -> AbstractContextManager:
    return mock.patch.dict(os.environ, {"OMP_NUM_THREADS": str(count)} if count else {})


def save(rows: Sequence[Row], file: Path | None) -> None:
    if file:
        file.write_text(json.dumps([asdict(row) for row in rows], indent=2) + "\n")


def summary(rows: Sequence[Row]) -> tuple[str, int]:
    """The last line, and the exit status."""
    ranged = [row for row in rows if row.cpu_seconds and row.estimate and row.estimate.per_step]
    inside = [row.estimate.cpu_seconds.low <= row.cpu_seconds.middle <= row.estimate.cpu_seconds.high for row in ranged]
    text = (
        f"{sum(row.passes for row in rows)} of {len(rows)} verified. "
        f"The CPU's step is within the estimate's range for {sum(inside)} of {len(ranged)}. "
    )
    timed = [row for row in rows if row.measured]
    if not timed:
        return text + "No step was timed on a real GPU, so there is no speed-up to report.", 3
    share = statistics.median(row.fast_share.middle for row in timed)
    right = sum(bool(row.estimate) and _favours_gpu(row.estimate) == _favours_gpu(row.measured) for row in timed)
    text += (
        f"In the median, --fast takes {share:.2f} of the plain port's time. "
        f"The estimate picks the faster side for {right} of {len(timed)}."
    )
    is_met = all(row.passes for row in rows) and share <= MOST_FAST_SHARE and right >= LEAST_RIGHT_SIDES * len(timed)
    return text, int(not is_met)


def _favours_gpu(timing: Timing) -> bool:
    return timing.ratio.middle > 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_common_arguments(parser)
    parser.add_argument("--jobs", "-j", type=int, default=1, help="the cores to use, on a system with `flock`")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="how often each port is timed")
    args = parser.parse_intermixed_args()
    try:
        programs = load_programs(args.source, args.trees, args.ids)
    except UsageError as error:
        parser.error(str(error))
    print(f"| program | {' | '.join(TITLES)} |\n|{'---|' * (len(TITLES) + 1)}", flush=True)
    rows = []
    for row in measure(programs, args):
        rows.append(row)
        print(f"| {row.id} | {' | '.join(row.cells())} |", flush=True)
    text, status = summary(rows)
    print(f"\n{text}")
    return status


if __name__ == "__main__":
    sys.exit(main())
