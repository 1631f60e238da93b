"""Break each correct port in one place at a time, and count the mutants that `verify` refuses.

    python benchmarks/mutations.py corpus --gpu emulated

A mutant has one of the migration's changes undone, or one piece of damage. Those that verify are printed with their
difference from the port: each is harmless, or a hole in `verify`. The wrong ports of `endings.py` are tried too.
"""

import argparse
import ast
import difflib
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from endings import ENDINGS, versions
from projects import Program, add_common_arguments, load_programs
from rounding import TOO_HIGH
from warm import WarmLauncher

from cudamigrate.errors import UsageError
from cudamigrate.planning.plan import Plan
from cudamigrate.planning.project import plan_project
from cudamigrate.verification.running.process import Launcher
from cudamigrate.verify import Tree, VerifyOptions

DEVICE = '"cuda" if __import__("torch").cuda.is_available() else "cpu"'
Damage = Callable[[ast.AST], tuple[ast.AST, str] | None]
"""For a node that it applies to, gives the part to replace and the new text."""


def _called(node: ast.AST) -> str | None:
    return getattr(node.func, "attr", getattr(node.func, "id", None)) if isinstance(node, ast.Call) else None


def _keyword(node: ast.AST, name: str) -> ast.expr | None:
    return next((keyword.value for keyword in getattr(node, "keywords", ()) if keyword.arg == name), None)


def learning_rate(node: ast.AST) -> tuple[ast.AST, str] | None:
    rate = _keyword(node, "lr")
    return rate and (rate, f"({ast.unparse(rate)}) * 1.00002")


def rate_on_gpu(node: ast.AST) -> tuple[ast.AST, str] | None:
    rate = _keyword(node, "lr")
    return rate and (rate, f"({ast.unparse(rate)}) * {TOO_HIGH}")


def hidden_gpu(node: ast.AST) -> tuple[ast.AST, str] | None:
    if isinstance(node, ast.Assign) and "cuda.is_available()" in ast.unparse(node.value) and not node.col_offset:
        return node, f"__import__('os').environ['CUDA_VISIBLE_DEVICES'] = ''; {ast.unparse(node)}"
    return None


def persistent_buffer(node: ast.AST) -> tuple[ast.AST, str] | None:
    persistent = _keyword(node, "persistent")
    return persistent and (persistent, "True")


def non_leaf(node: ast.AST) -> tuple[ast.AST, str] | None:
    wanted = getattr(_keyword(node, "requires_grad"), "value", _called(node) in ("Parameter", "requires_grad_"))
    return (node, f"{ast.unparse(node)}.cpu().to({DEVICE})") if wanted is True else None


def factory_on_gpu(node: ast.AST) -> tuple[ast.AST, str] | None:
    factory = getattr(node.func, "value", None) if _called(node) == "to" and len(node.args) == 1 else None
    if _called(factory) not in ("rand", "randn", "randint", "randperm"):
        return None
    return node, f"{ast.unparse(factory)[:-1]}, device={ast.unparse(node.args[0])})"


def losing(method: str) -> Damage:
    return lambda node: (node, "pass") if isinstance(node, ast.Expr) and _called(node.value) == method else None


DAMAGES: dict[str, Damage] = {
    "learning rate off by 0.002%": learning_rate,
    "learning rate off by 1% on the GPU": rate_on_gpu,
    "GPU hidden by the program": hidden_gpu,
    "non-leaf parameter": non_leaf,
    "persistent buffer": persistent_buffer,
    "random factory on the GPU": factory_on_gpu,
    "lost eval()": losing("eval"),
    "lost zero_grad()": losing("zero_grad"),
}


def mutants(plan: Plan, original: Tree) -> Iterator[tuple[str, Tree]]:
    for undone in plan.changes:
        yield "change undone", original.with_files(plan.render(one for one in plan.changes if one is not undone))
    port = original.with_files(plan.render())
    for name in (name for name in port.source_names if name.endswith(".py") and port.source(name)):
        data = port.source(name).text.encode()
        lines = data.splitlines(keepends=True)
        for node in ast.walk(ast.parse(data)):
            for kind, damage in DAMAGES.items():
                if found := damage(node):
                    part, text = found
                    start = len(b"".join(lines[: part.lineno - 1])) + part.col_offset
                    end = len(b"".join(lines[: part.end_lineno - 1])) + part.end_col_offset
                    yield kind, port.with_files({name: data[:start] + text.encode() + data[end:]})


def difference(port: Tree, mutant: Tree) -> list[str]:
    shown = []
    for name in sorted({*port.overlay, *mutant.overlay}):
        old, new = (tree.source(name).text.splitlines() for tree in (port, mutant))
        changed = list(difflib.unified_diff(old, new, lineterm="", n=0))[2:]
        shown += [f"{name}: {line[0]} {line[1:].strip()}" for line in changed if not line.startswith("@@")]
    return shown


@dataclass(frozen=True)
class Result:
    program: str
    kind: str
    outcome: str
    reason: str
    difference: list[str]


def try_program(program: Program, python: str, options: VerifyOptions, launcher: Launcher) -> Iterator[Result]:
    plan = plan_project(program.root, alone=True)
    with program.verifier(python, options, launcher=launcher) as verifier:
        port = verifier.original.with_files(plan.render())
        verdict = verifier.verify(port)
        yield Result(program.id, "port", verdict.outcome, verdict.reason, [])
        for kind, mutant in mutants(plan, verifier.original) if verdict.outcome == "verified" else ():
            verdict = verifier.verify(mutant)
            yield Result(program.id, kind, verdict.outcome, verdict.reason, difference(port, mutant))


def try_endings(kind: str, python: str, options: VerifyOptions, launcher: Launcher) -> Iterator[Result]:
    for number, ending in enumerate(ENDINGS[kind], 1):
        original, *ports = versions(ending)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "main.py").write_text(original)
            program = Program(f"{kind} {number}", Path(folder), ("main.py",))
            with program.verifier(python, options, launcher=launcher) as verifier:
                right, wrong = (verifier.original.with_files({"main.py": port.encode()}) for port in ports)
                for label, port in (("port", right), (kind, wrong)):
                    verdict = verifier.verify(port)
                    yield Result(program.id, label, verdict.outcome, verdict.reason, difference(right, port))


def table(results: list[Result]) -> str:
    counts = Counter((result.kind, result.outcome) for result in results)
    rows = ["| Mutation | Mutants | Failed | Inconclusive | Verified |", "|---|---|---|---|---|"]
    for kind in ("change undone", *DAMAGES, *ENDINGS):
        numbers = [counts[kind, outcome] for outcome in ("failed", "inconclusive", "verified")]
        rows.append(f"| {kind} | {sum(numbers)} | {' | '.join(map(str, numbers))} |")
    ports = [result.outcome == "verified" for result in results if result.kind == "port"]
    refused = [result.outcome != "verified" for result in results if result.kind != "port"]
    totals = f"{sum(ports)} of {len(ports)} ports verified; {sum(refused)} of their {len(refused)} mutants refused."
    return "\n".join([*rows, "", totals])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_common_arguments(parser)
    parser.add_argument("--jobs", "-j", type=int, default=1, help="programs at a time")
    args = parser.parse_intermixed_args()
    try:
        programs = load_programs(args.source, args.trees, args.ids)
    except UsageError as error:
        parser.error(str(error))
    options, results = VerifyOptions(args.gpu, original_on_gpu=False, jobs=1), []
    with WarmLauncher(args.python) as launcher, ThreadPoolExecutor(args.jobs) as pool:
        trials = [try_program(program, args.python, options, launcher) for program in programs]
        endings = [try_endings(kind, args.python, options, launcher) for kind in ENDINGS]
        for trial in pool.map(list, (*endings, *trials)):
            for result in trial:
                results.append(result)
                if result.kind == "port" and result.outcome != "verified":
                    print(f"{result.program}: the port is not verified: {result.reason}", flush=True)
                elif result.kind != "port" and result.outcome == "verified":
                    print(f"{result.program}: survivor ({result.kind})", *result.difference, sep="\n    ", flush=True)
            if args.json:
                args.json.write_text(json.dumps([asdict(result) for result in results], indent=2) + "\n")
    print(f"\n{table(results)}")


if __name__ == "__main__":
    main()
