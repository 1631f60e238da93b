"""Migrate and verify a set of programs, and print a table.

    python benchmarks/projects.py corpus
    python benchmarks/projects.py projects.jsonl --trees FOLDER --python ENV/bin/python

With --apply-verify, the same table shows what `apply --verify` makes of each program. That runs first and is timed
in full. The plan from the source alone then shares its runs, and has no time of its own.

A failure is silent if the program is not verified and `apply` reports nothing. An idle move is an added `.to()` or
`.cpu()` that ran on the emulated GPU and never carried anything; each place in the code counts once.

The cases of a folder are forked from one Python that has imported torch, so their seconds leave that import out
unless --cold is given.

A manifest has a JSON object on each line, with `id`, `argv` (what follows `python`), and optionally `cwd` and
`gpu_args`. FOLDER holds one tree for each id. The trees are not written to.
"""

import argparse
import difflib
import fnmatch
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from warm import WarmLauncher

from cudamigrate.errors import UsageError
from cudamigrate.planning.choice import NO_CHOICE, RuleChoice
from cudamigrate.planning.plan import Plan
from cudamigrate.planning.planner import plan_sources
from cudamigrate.planning.project import Project, open_project
from cudamigrate.probe.config import VARIABLE, Config
from cudamigrate.repair.migration import Migration
from cudamigrate.repair.traffic import TRAFFIC, Traffic, added_moves
from cudamigrate.reports.terminal import Paint
from cudamigrate.sources.read import decode_source
from cudamigrate.transforms.target import TARGETS
from cudamigrate.verification.judging.endings import ended_alike
from cudamigrate.verification.judging.payoff import reached_gpu
from cudamigrate.verification.rendering.text import render_text
from cudamigrate.verification.running.process import Launch, Launcher, Process, launch_process
from cudamigrate.verify import Tree, Verdict, Verifier, VerifyOptions

CORPUS_SWITCHES = {"seed-cuda-attribute": ("--cuda",)}
OTHER_KERNELS = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}


@dataclass(frozen=True)
class Program:
    id: str
    root: Path
    argv: tuple[str, ...]
    cwd: str = "."
    gpu_args: tuple[str, ...] = ()
    choice: RuleChoice = NO_CHOICE

    def verifier(self, python: str, options: VerifyOptions, **more) -> Verifier:
        options = replace(options, gpu_arguments=self.gpu_args)
        return Verifier(Tree.of_folder(self.root), [python, *self.argv], options, cwd=self.root / self.cwd, **more)


@dataclass(frozen=True)
class Row:
    id: str
    verdict: str
    changed_on_cpu: bool | None = None
    lines_added: int | None = None
    transfers: float | None = None
    seconds: float | None = None
    findings: int | None = None
    default_device: str | None = None
    gpu: str | None = None
    loss_deviation: float | None = None
    loss_tolerance: float | None = None
    reason: str = ""
    report: str = ""
    changes_from_runs: int = 0
    silent: bool | None = None
    """None if the original fails by itself."""
    second_apply: int | None = None
    """The changes that a plain `apply` makes to the result."""
    problems: tuple[str, ...] = ()
    moves_run: int | None = None
    idle_moves: tuple[str, ...] = ()
    with_runs: "Row | None" = None
    """What `apply --verify` makes of the program."""


def load_programs(source: Path, trees: Path | None, patterns: Sequence[str] = ()) -> list[Program]:
    if source.is_dir():
        folders = sorted(path.parent for path in source.resolve().glob("*/main.py"))
        programs = [Program(one.name, one, ("main.py",), ".", CORPUS_SWITCHES.get(one.name, ())) for one in folders]
    elif not source.is_file():
        raise UsageError(f"{source}: neither a manifest nor a folder of cases")
    elif trees is None:
        raise UsageError("a manifest needs --trees FOLDER")
    else:
        programs = list(_read_manifest(source, trees.resolve()))
    chosen = [one for one in programs if not patterns or any(fnmatch.fnmatch(one.id, glob) for glob in patterns)]
    if not chosen:
        raise UsageError(f"{source}: no program matches")
    return chosen


def _read_manifest(path: Path, trees: Path) -> Iterator[Program]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        try:
            if line.strip():
                entry = json.loads(line)
                cwd, gpu_args = entry.get("cwd") or ".", tuple(entry.get("gpu_args", ()))
                yield Program(entry["id"], trees / entry["id"], tuple(entry["argv"]), cwd, gpu_args)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{path}:{number}: not an object with `id` and `argv`") from error


def lines_added(original: Tree, migrated: Tree) -> int:
    """The `+` lines of the diff: new ones and changed ones."""
    total = 0
    for name in migrated.overlay:
        old, new = (source.text.splitlines() if (source := tree.source(name)) else [] for tree in (original, migrated))
        opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        total += sum(end - start for tag, _, _, start, end in opcodes if tag != "equal")
    return total


def second_apply(project: Project, plan: Plan) -> int:
    written = plan.render()
    sources = [decode_source(old.name, written.get(old.name, old.data)) for old in project.sources]
    return len(project.finish(plan_sources(project.root, sources, project.settings)).changes)


def with_traffic(row: Row, plan: Plan, verifier: Verifier) -> Row:
    """This takes one more run."""
    records = [verifier.run(plan.render(), keep_going=True, passes=(TRAFFIC,))] if any(added_moves(plan)) else []
    traffic = Traffic.of(plan, records)
    idle = sorted((move.site, move.code) for move in traffic.idle)
    shown = tuple(f"{site.file}:{site.line}: {code}" for site, code in idle)
    return replace(row, moves_run=len(traffic.ran), idle_moves=shown)


def try_default_device(verifier: Verifier) -> str:
    """Whether `torch.set_default_device("cuda")` alone takes the original to its end on the GPU."""
    record = verifier.run(verifier.original, verifier.options.gpu, passes=("recording.default_device",), arguments=())
    if not ended_alike(verifier.baseline().record, record):
        return "fails"
    return "runs" if reached_gpu(record) else "on host"


def launch_with_other_kernels(launch: Launch) -> Process:
    """Gives the emulated GPU a rounding of its own, as a real one has: no vector instructions, another BLAS path."""
    if Config.load(launch.environment[VARIABLE]).device != "none":
        launch = replace(launch, environment={**launch.environment, **OTHER_KERNELS})
    return launch_process(launch)


def measure(
    program: Program,
    python: str,
    options: VerifyOptions,
    baseline: bool = False,
    launcher: Launcher | None = None,
    count_moves: bool = True,
) -> Row:
    try:
        started = time.monotonic()
        project = open_project(program.root, choice=program.choice, alone=True)
        plan = project.plan()
        with program.verifier(python, options, launcher=launcher) as verifier:
            verdict = verifier.verify(plan.render())
            row = _row(program, project, plan, verdict, time.monotonic() - started)
            row = with_traffic(row, plan, verifier) if count_moves and verdict.gpu != "real" else row
            default_device = try_default_device(verifier) if baseline else None
    except Exception as error:  # A crash on one program is a result too.
        return Row(program.id, "error", reason=f"{type(error).__name__}: {error}")
    return replace(row, default_device=default_device)


def measure_with_runs(
    program: Program, python: str, options: VerifyOptions, baseline: bool = False, launcher: Launcher | None = None
) -> Row:
    try:
        started = time.monotonic()
        project = open_project(program.root, choice=program.choice, alone=True)
        with program.verifier(python, options, launcher=launcher) as verifier:
            migration = Migration(project, [verifier])
            outcome = migration.run()
            with_runs = _row(program, project, outcome.plan, outcome.verdicts[0], time.monotonic() - started)
            with_runs = with_traffic(with_runs, outcome.plan, verifier)
            static = migration.verify(project.plan())
            row = _row(program, project, static.plan, static.verdicts[0], None)
            if static.plan.render() == outcome.plan.render():
                row = replace(row, moves_run=with_runs.moves_run, idle_moves=with_runs.idle_moves)
            else:
                row = with_traffic(row, static.plan, verifier)
            default_device = try_default_device(verifier) if baseline else None
    except Exception as error:
        row = measure(program, python, options, baseline, launcher)
        return replace(row, with_runs=Row(program.id, "error", reason=f"{type(error).__name__}: {error}"))
    return replace(row, default_device=default_device, with_runs=with_runs)


def _row(program: Program, project: Project, plan: Plan, verdict: Verdict, seconds: float | None) -> Row:
    original = Tree(plan.root)
    original_fails = any(doubt.kind == "original-fails" for doubt in verdict.doubts)
    return Row(
        program.id,
        verdict.outcome,
        changed_on_cpu=None if verdict.same_on_cpu is None else not verdict.same_on_cpu,
        lines_added=lines_added(original, original.with_files(plan.render())),
        transfers=verdict.payoff.transfers if verdict.payoff and verdict.payoff.per_step else None,
        seconds=seconds,
        findings=len(plan.findings),
        changes_from_runs=sum(change.basis == "run" for change in plan.changes),
        silent=None if original_fails else verdict.outcome != "verified" and not (plan.findings or plan.problems),
        second_apply=second_apply(project, plan),
        problems=tuple(f"{problem.file}: {problem.cause}" for problem in plan.problems),
        gpu=verdict.gpu,
        loss_deviation=verdict.agreement and verdict.agreement.largest_deviation,
        loss_tolerance=verdict.agreement and verdict.agreement.tolerances[verdict.on_gpu.losses - 1],
        reason=verdict.reason,
        report=render_text(verdict, Paint()),
    )


def _number(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 1):g}"


def _alarm(value: bool | None) -> str:
    return {True: "YES", False: "no", None: "-"}[value]


COLUMNS: dict[str, Callable[[Row], str]] = {
    "verdict     ": lambda row: row.verdict,
    "changed on CPU": lambda row: _alarm(row.changed_on_cpu),
    "silent": lambda row: _alarm(row.silent),
    "second apply": lambda row: _number(row.second_apply),
    "lines added": lambda row: _number(row.lines_added),
    "findings": lambda row: _number(row.findings),
    "idle moves": lambda row: "-" if row.moves_run is None else f"{len(row.idle_moves)} of {row.moves_run}",
    "transfers a step": lambda row: _number(row.transfers),
    "seconds": lambda row: _number(row.seconds),
    "set_default_device": lambda row: row.default_device or "-",
}
RUN_COLUMNS: dict[str, Callable[[Row], str]] = {
    "apply --verify": COLUMNS["verdict     "],
    "changed on CPU": COLUMNS["changed on CPU"],
    "lines added": COLUMNS["lines added"],
    "changes from runs": lambda row: _number(row.changes_from_runs),
    "second apply": COLUMNS["second apply"],
    "idle moves": COLUMNS["idle moves"],
    "transfers a step": COLUMNS["transfers a step"],
    "seconds": COLUMNS["seconds"],
}


def summary(rows: Sequence[Row]) -> str:
    def median(field: str) -> str:
        values = [value for row in rows if (value := getattr(row, field)) is not None]
        return _number(statistics.median(values) if values else None)

    text = (
        f"{sum(row.verdict == 'verified' for row in rows)} of {len(rows)} verified, "
        f"{sum(bool(row.changed_on_cpu) for row in rows)} changed on the CPU. Medians: {median('lines_added')} lines "
        f"added, {median('transfers')} transfers a step"
    )
    text += "." if median("seconds") == "-" else f", {median('seconds')} s."
    text += (
        f" {sum(bool(row.silent) for row in rows)} silent, {sum(bool(row.second_apply) for row in rows)} changed by a "
        f"second apply. Idle moves: {sum(len(row.idle_moves) for row in rows)} of "
        f"{sum(row.moves_run or 0 for row in rows)} that ran."
    )
    if any(row.default_device for row in rows):
        text += f" With set_default_device, {sum(row.default_device == 'runs' for row in rows)} run."
    if with_runs := [row.with_runs for row in rows if row.with_runs]:
        text += f"\nWith apply --verify: {summary(with_runs)}"
    return text


def explain(row: Row, label: str, in_full: bool) -> Iterator[str]:
    if row.reason:
        yield row.report if in_full and row.report else f"    {label}{row.reason[:300]}"
    yield from (f"    {label}{problem}" for problem in row.problems)
    yield from (f"    {label}idle: {move}" for move in row.idle_moves)


def _launcher(args: argparse.Namespace) -> AbstractContextManager[Launcher | None]:
    if args.other_kernels:
        return nullcontext(launch_with_other_kernels)
    return WarmLauncher(args.python) if args.source.is_dir() and not args.cold else nullcontext()


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a manifest, or a folder of cases that each have a main.py")
    parser.add_argument("ids", nargs="*", help="only these programs; globs are allowed")
    parser.add_argument("--trees", type=Path, help="the folder that holds the manifest's programs")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has what they need")
    parser.add_argument("--gpu", choices=("auto", "real", "emulated"), default="auto")
    parser.add_argument("--json", type=Path, help="also write the rows to this file")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_common_arguments(parser)
    parser.add_argument("--baseline", action="store_true", help='add a column for set_default_device("cuda")')
    parser.add_argument("--apply-verify", action="store_true", help="add columns for `apply --verify`")
    parser.add_argument("--target", choices=TARGETS, default="cuda")
    parser.add_argument("--fast", action="store_true", help="add the rules for speed")
    parser.add_argument("--other-kernels", action="store_true", help="let the emulated GPU round differently (x86)")
    parser.add_argument("--why", action="count", default=0, help="name each failure and idle move; twice, in full")
    parser.add_argument("--cold", action="store_true", help="import torch anew for each case of a folder, as users do")
    parser.add_argument(
        "--check", action="store_true", help="exit with 1 if a program without findings is not verified"
    )
    parser.add_argument("--quick", action="store_true", help="skip the original's GPU run, which decides nothing")
    parser.add_argument("--jobs", "-j", type=int, default=1, help="programs at a time, each one run at a time")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each run")
    args = parser.parse_intermixed_args()
    try:
        programs = load_programs(args.source, args.trees, args.ids)
    except UsageError as error:
        parser.error(str(error))
    programs = [replace(each, choice=RuleChoice(target=args.target, fast=args.fast)) for each in programs]
    jobs = 1 if args.jobs > 1 else None
    options = VerifyOptions(
        args.gpu, timeout=args.timeout, original_on_gpu=not args.quick, jobs=jobs, target=args.target
    )
    hidden = ["set_default_device"] * (not args.baseline) + ["seconds"] * args.apply_verify
    columns = [(title, cell) for title, cell in COLUMNS.items() if title not in hidden]
    if args.apply_verify:
        columns += [(title, lambda row, cell=cell: cell(row.with_runs)) for title, cell in RUN_COLUMNS.items()]
    titles = [title for title, _ in columns]
    take = measure_with_runs if args.apply_verify else measure
    width = max(len("program"), *(len(program.id) for program in programs))
    print(f"| {'program':<{width}} | {' | '.join(titles)} |")
    print(f"|{'|'.join('-' * (size + 2) for size in (width, *map(len, titles)))}|", flush=True)
    rows = []
    with _launcher(args) as launcher, ThreadPoolExecutor(args.jobs) as pool:
        run = pool.map if args.jobs > 1 else map
        for row in run(lambda program: take(program, args.python, options, args.baseline, launcher), programs):
            rows.append(row)
            cells = (cell(row).ljust(len(title)) for title, cell in columns)
            print(f"| {row.id:<{width}} | {' | '.join(cells)} |", flush=True)
            for one in filter(None, (row, row.with_runs)) if args.why else ():
                for line in explain(one, "" if one is row else "apply --verify: ", args.why > 1):
                    print(line, flush=True)
            if args.json:
                args.json.write_text(json.dumps([asdict(row) for row in rows], indent=2) + "\n")
    print(f"\n{summary(rows)}")
    return int(args.check and any(row.verdict != "verified" and not row.findings for row in rows))


if __name__ == "__main__":
    sys.exit(main())
