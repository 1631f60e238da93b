"""Compare the emulated GPU with a CUDA build of torch on PyTorch's own OpInfo samples.

    python benchmarks/opinfo.py record --gpu real cuda.jsonl        # or --gpu standin
    python benchmarks/opinfo.py record --gpu emulated emulated.jsonl
    python benchmarks/opinfo.py compare cuda.jsonl emulated.jsonl

Each sample runs with all its tensors on the GPU, and then with one at a time left on the host. Record both sides
with the same version of torch, so that the samples are the same. OpInfo needs `expecttest`; this script needs fork.
"""

from __future__ import annotations

import argparse
import collections
import json
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from probes import start_gpu

ALL_ON_GPU = -1
CRASHED = "crashed"


def outcome(function: Any, sample: Any, host: int) -> str:
    """The devices of the results, or the error, with the sample's tensor number `host` left behind."""
    import torch
    from torch.utils._pytree import tree_leaves, tree_map_only

    numbers = iter(range(sys.maxsize))

    def place(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.clone() if next(numbers) == host else tensor.to("cuda")

    try:
        args, kwargs = tree_map_only(torch.Tensor, place, ((sample.input, *sample.args), sample.kwargs))
        if kwargs.get("device") is not None:
            kwargs["device"] = "cuda"
        results = tree_leaves(function(*args, **kwargs))
        return " ".join(sorted({leaf.device.type for leaf in results if isinstance(leaf, torch.Tensor)})) or "ok"
    except Exception as error:
        return f"raises:{type(error).__name__}: {str(error)[:240]}"


def spread(samples: list[Any], limit: int) -> list[Any]:
    return samples if len(samples) <= limit else [samples[index * len(samples) // limit] for index in range(limit)]


def cases(op: Any, options: argparse.Namespace) -> Iterator[tuple[str, Any, Any, int]]:
    import torch
    from torch.utils._pytree import tree_leaves

    supported = op.supported_dtypes("cpu")
    usual = [dtype for dtype in (torch.float32, torch.int64, torch.complex64) if dtype in supported][:1]
    others = [dtype for dtype in (torch.int64, torch.uint8, torch.bool, torch.float16) if dtype in supported]
    for dtype in dict.fromkeys(usual + others):
        torch.manual_seed(0)
        samples = spread(list(op.sample_inputs("cpu", dtype)), options.samples if dtype in usual else 2)
        for number, sample in enumerate(samples):
            tensors = [x for x in tree_leaves((sample.input, sample.args, sample.kwargs)) if torch.is_tensor(x)]
            hosts = range(min(len(tensors), 6)) if len(tensors) > 1 and dtype in usual else []
            for variant, function in (("", op.op), ("_", op.inplace_variant)):
                if function is not None and not (variant and (sample.broadcasts_input or not hosts)):
                    for host in (ALL_ON_GPU, *hosts):
                        yield f"{op.full_name}{variant} {str(dtype)[6:]} {number}", function, sample, host


def record_op(op: Any, options: argparse.Namespace, out: TextIO, is_available: Any) -> None:
    """Runs in a child process: a kernel that is given a host pointer, or values that mean nothing, may crash."""
    import torch

    signal.alarm(60)
    todo = list(cases(op, options))
    torch.cuda.is_available = is_available
    start_gpu(options.gpu)
    for sample_id, function, sample, host in todo:
        for result in (CRASHED, None):  # The second line replaces the first, if there is a second.
            line = {"sample": sample_id, "host": host, "outcome": result or outcome(function, sample, host)}
            print(json.dumps(line), file=out, flush=True)


def record(options: argparse.Namespace) -> int:
    warnings.simplefilter("ignore")
    # Hide the GPU until the samples are made: some depend on it, and a child cannot use its parent's driver.
    import torch

    is_available, torch.cuda.is_available = torch.cuda.is_available, lambda: False
    try:
        from torch.testing._internal.common_methods_invocations import op_db
    except ImportError as error:
        print(f"OpInfo cannot be imported ({error}); pip install expecttest", file=sys.stderr)
        return 2
    with options.file.open("w", encoding="utf-8") as out:
        for op in op_db:
            if not re.search(options.only, op.full_name) or op.name.startswith("jiterator"):
                continue
            child = os.fork()
            if child == 0:
                status = 0
                try:
                    record_op(op, options, out, is_available)
                except SystemExit:
                    status = 3
                except Exception as error:
                    print(f"{op.full_name}: no samples ({error!r:.100})", file=sys.stderr)
                os._exit(status)
            if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3:
                return 3
    return 0


def read(path: Path) -> dict[tuple[str, int], str]:
    lines = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return {(line["sample"], line["host"]): line["outcome"] for line in lines}


def verdict(result: str) -> str:
    return "raises" if result.startswith("raises:") else result


def gist(result: str) -> str:
    """The type and the opening words of an error."""
    return " ".join(result.split()[:12])


def compare(options: argparse.Namespace) -> int:
    cuda, emulated = read(options.cuda), read(options.emulated)
    counts: collections.Counter[str] = collections.Counter()
    differing: dict[str, list[str]] = collections.defaultdict(list)
    for (sample, host), expected in cuda.items():
        actual = emulated.get((sample, host))
        baseline = cuda[sample, ALL_ON_GPU]
        # The only error of an all-GPU call that says anything about CUDA is a missing kernel.
        lacks_kernel = host == ALL_ON_GPU and re.search("not implemented for|Could not run", baseline)
        if actual is None or expected == CRASHED or (verdict(baseline) in ("raises", CRASHED) and not lacks_kernel):
            counts["left out"] += 1
            continue
        group = "all on the GPU" if host == ALL_ON_GPU else "one on the host"
        counts[group] += 1
        if verdict(actual) == verdict(expected):
            counts[f"{group}: same outcome"] += 1
        else:
            differing[sample.split()[0]].append(f"{sample} host={host}: CUDA {expected[:150]!r}, got {actual[:90]!r}")
        if verdict(actual) == verdict(expected) == "raises":
            counts["errors"] += 1
            counts["errors: same opening words"] += gist(actual) == gist(expected)
    for lines in differing.values():
        print(f"{len(lines):3} x {lines[0]}")
    for total, part in (
        ("one on the host", "same outcome"),
        ("all on the GPU", "same outcome"),
        ("errors", "same opening words"),
    ):
        agreeing = counts[f"{total}: {part}"]
        print(f"{total}: {part} in {agreeing} of {counts[total]} ({agreeing / max(counts[total], 1):.2%})")
    print(f"left out, because CUDA fails or crashes on the sample for another reason: {counts['left out']}")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    recorder = commands.add_parser("record", help="run the samples and write their outcomes")
    recorder.add_argument("file", type=Path)
    recorder.add_argument("--gpu", choices=["emulated", "standin", "real"], required=True)
    recorder.add_argument("--only", default="", metavar="REGEX", help="operators to run")
    recorder.add_argument("--samples", type=int, default=12, help="at most this many for each operator")
    recorder.set_defaults(run=record)
    comparer = commands.add_parser("compare", help="report the agreement of two records")
    comparer.add_argument("cuda", type=Path)
    comparer.add_argument("emulated", type=Path)
    comparer.set_defaults(run=compare)
    options = parser.parse_args()
    try:
        return options.run(options)
    except (OSError, json.JSONDecodeError, KeyError, re.error) as error:
        parser.error(repr(error))


if __name__ == "__main__":
    sys.exit(main())
