"""Run every check that needs a real GPU, and record the outcomes.

    python benchmarks/real_gpu.py --out results
    python benchmarks/real_gpu.py --out results --manifest projects.jsonl --trees FOLDER

Run it with a CUDA build of torch, in an environment that has cudamigrate, or name one with --python. It writes
`summary.json` and each check's own record and log, and exits with 0 only if every check passed on a real GPU.
"""

import argparse
import datetime
import json
import platform
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKS = ("probes", "opinfo", "corpus", "libraries", "mutations", "projects", "timing")
EXAMINE = """
import importlib.util, json, torch
found = torch.cuda.is_available()
print(json.dumps({
    "torch": torch.__version__,
    "cuda": torch.version.cuda,
    "device": torch.cuda.get_device_name() if found else None,
    "computes": found and (torch.arange(4.0).cuda() * 3).sum().item() == 18,
    "has_expecttest": importlib.util.find_spec("expecttest") is not None,
}))
"""


def commands(args: argparse.Namespace, kind: str) -> dict[str, list[list[object]]]:
    out, python = args.out, args.python
    ours = ["--python", python, "--gpu", "real", "--jobs", args.jobs]
    projects = [sys.executable, HERE / "projects.py", *ours, "--why", "--check", "--quick"]
    corpus, libraries = [HERE.parent / "corpus", *args.cases], HERE.parent / "tests" / "libraries"
    listed = [args.manifest, "--trees", args.trees]
    timing = [sys.executable, HERE / "timing.py", *ours]
    return {
        "probes": [[python, HERE / "probes.py", "--gpu", kind, "--json", out / "probes.json"]],
        "opinfo": [
            [python, HERE / "opinfo.py", "record", "--gpu", kind, out / "opinfo-cuda.jsonl"],
            [python, HERE / "opinfo.py", "record", "--gpu", "emulated", out / "opinfo-emulated.jsonl"],
            [python, HERE / "opinfo.py", "compare", out / "opinfo-cuda.jsonl", out / "opinfo-emulated.jsonl"],
        ],
        "corpus": [[*projects, *corpus, "--json", out / "corpus.json"]],
        "libraries": [[*projects, libraries, "--cold", "--json", out / "libraries.json"]],
        "mutations": [[sys.executable, HERE / "mutations.py", *ours, *corpus, "--json", out / "mutations.json"]],
        "projects": [[*projects, *listed, "--json", out / "projects.json"]],
        "timing": [[*timing, *listed, "--json", out / "timing.json"]],
    }


def run_check(steps: list[list[object]], log: Path) -> dict[str, object]:
    with log.open("w") as file:
        statuses = [subprocess.run(list(map(str, step)), stdout=file, stderr=file).returncode for step in steps]
    last_line = (log.read_text().strip().splitlines() or [""])[-1]
    return {"outcome": "failed" if any(statuses) else "passed", "summary": last_line}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the records")
    parser.add_argument("--python", default=sys.executable, help="the interpreter with the CUDA build of torch")
    parser.add_argument("--manifest", type=Path, help="public programs to verify as well")
    parser.add_argument("--trees", type=Path, help="the folder that holds them")
    parser.add_argument("--jobs", "-j", type=int, default=1, help="programs at a time")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--cases", nargs="+", default=[], metavar="ID", help="only these cases of the corpus")
    args = parser.parse_args()
    if bool(args.manifest) != bool(args.trees):
        parser.error("--manifest and --trees go together")
    try:
        machine = json.loads(subprocess.run([args.python, "-c", EXAMINE], capture_output=True, check=True).stdout)
    except (OSError, subprocess.CalledProcessError):
        parser.error(f"{args.python} cannot be run, or cannot import torch")
    if machine["device"] is None:
        print(f"torch {machine['torch']} sees no GPU; nothing was checked", file=sys.stderr)
        return 3
    if not machine["computes"]:
        print(f"{machine['device']} gets a test sum wrong: it is a stand-in, and nothing below is a GPU result")
    skipped = {
        "opinfo": not machine["has_expecttest"] and "install expecttest",
        "projects": not args.trees and "no --manifest",
        "timing": not args.trees and "no --manifest",
    }
    args.out.mkdir(parents=True, exist_ok=True)
    checks = {}
    summary = {"date": str(datetime.date.today()), "system": platform.platform(), **machine, "checks": checks}
    for name, steps in commands(args, "real" if machine["computes"] else "standin").items():
        why = "not chosen" if name not in args.only else skipped.get(name)
        checks[name] = {"outcome": "skipped", "summary": why} if why else run_check(steps, args.out / f"{name}.log")
        print(f"{name}: {checks[name]['outcome']}: {checks[name]['summary']}", flush=True)
        (args.out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    if not machine["computes"]:
        return 3
    return int(any(check["outcome"] == "failed" for check in checks.values()))


if __name__ == "__main__":
    sys.exit(main())
