"""`verify --time`. No test has a GPU: its side is played by a CPU run with a clock of the program's own."""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from cudamigrate.reports.terminal import Paint
from cudamigrate.verification.rendering.as_json import render_json
from cudamigrate.verification.rendering.text import render_text
from cudamigrate.verification.rendering.timing import timing_lines
from cudamigrate.verification.running.environment import at_full_speed, repeatable_environment
from cudamigrate.verification.running.record import Interval, RunRecord
from cudamigrate.verification.timing import measure
from cudamigrate.verification.timing.costs import COSTS
from cudamigrate.verification.timing.estimate import estimate
from cudamigrate.verification.timing.figures import Spread
from cudamigrate.verification.timing.measure import Lap, Race, take_laps
from cudamigrate.verification.timing.report import with_timing
from cudamigrate.verify import VerifyOptions, verify

from .programs import ORIGINAL, PORT, as_files, both, edit, kinds, versions, write

CLOCKED = """
    import time
    now = 0.0
    time.perf_counter = lambda: now
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())@
    for step in range(STEPS):
        now += 1000 if step < 3 else EACH
        model(torch.ones(2)@).sum().backward()
"""


def clocked(steps, each):
    """Its first three steps are slow by its own clock."""
    return versions(edit(CLOCKED, "STEPS", str(steps), "EACH", str(each)))


def counted(waits=0, **totals):
    step = Interval(Counter(totals), Counter({("synchronisations", None): waits}), ends_step=True)
    return RunRecord(intervals=[Interval(Counter(gpu_operations=10**9), Counter(), ends_step=True), step, step])


def test_a_tiny_program_is_told_to_stay_on_the_cpu(verifier):
    with verifier(ORIGINAL) as opened:
        verdict = with_timing(opened, as_files(PORT), opened.verify(as_files(PORT)))
    text, timing = render_text(verdict, Paint()), json.loads(render_json(verdict))["timing"]
    assert verdict.outcome == "verified"
    assert "an estimate from these counts, not a measurement" in text
    assert "by this estimate, this program should stay on the CPU" in text
    assert (timing["basis"], timing["faster"], timing["per_step"], timing["samples"]) == ("estimate", "cpu", True, 0)
    assert timing["ratio"]["low"] < timing["ratio"]["middle"] < timing["ratio"]["high"] < 1


def test_the_emulated_run_counts_bytes_and_what_is_held_at_one_time(verifier):
    port = versions("""
        weight = torch.ones(250, 100)@.requires_grad_()
        for step in range(8):
            (torch.ones(1000, 250)@ @ weight).sum().backward()
    """)[1]
    with verifier(port) as opened:
        record = opened.start({}, passes=("timing.memory",)).result()
    step = record.intervals[2].totals
    assert (step["transfer_bytes"], step["gpu_graph_product_flops"], step["gpu_graph_operations"]) == (10**6, 5e7, 2)
    assert 1.5e6 <= record.peak_bytes < 2e6  # One batch, its product and the weights, and not eight batches.


def test_the_estimate_follows_the_counts():
    large = {"gpu_operations": 50, "gpu_flops": 1e10, "gpu_product_flops": 1e10}
    assert estimate(counted(**large)).faster == "gpu"
    assert estimate(counted(**large, waits=10**6)).faster == "cpu"
    assert estimate(counted(**large, transfer_bytes=10**11)).faster == "cpu"
    assert estimate(counted(gpu_operations=50, gpu_flops=3e7, gpu_product_flops=3e7)).faster == "either"
    trained = estimate(counted(**large, gpu_graph_operations=50, gpu_graph_flops=1e10, gpu_graph_product_flops=1e10))
    assert trained.cpu_seconds.middle == pytest.approx(3 * estimate(counted(**large)).cpu_seconds.middle, rel=0.01)


def test_a_port_that_fails_is_not_timed(verifier):
    with verifier(ORIGINAL) as opened:
        broken = as_files(edit(PORT, "randn(16, 4).to(device)", "randn(16, 4)"))
        verdict = with_timing(opened, broken, opened.verify(broken))
    assert (verdict.outcome, verdict.timing, kinds(verdict.notes)[-1]) == ("failed", None, "not-timed")


def test_a_race_pairs_the_same_steps_and_gives_quartiles():
    slow, quick = Lap((9, 9, 2, 4, 6, 8, 10, 99), None), Lap((1, 1, 2, 2, 2, 2, 2), 3_000_000)
    timing = Race.of([slow], [quick]).as_timing()
    assert (timing.ratio, timing.samples, timing.faster) == (Spread(2, 3, 4), 5, "gpu")
    text = "\n".join(timing_lines(timing, Paint()))
    assert "3 (2 to 4) times" in text and "3 MB" in text and "estimate" not in text
    assert Race.of([slow], [Lap((), None)]) is None


def test_a_timed_run_that_fails_by_itself_shows_nothing():
    block = {"event": "block", "pid": 1, "seconds": 2.0, "peak": None, "is_last": False}
    assert Lap.of(RunRecord(status=0, other_events=[block])).blocks == (2.0,)
    assert Lap.of(RunRecord(status=1, other_events=[block])).blocks == ()
    assert Lap.of(RunRecord(status=1, other_events=[block | {"is_last": True}])).blocks == (2.0,)


def test_a_timed_run_has_the_users_threads_and_compiler(monkeypatch):
    monkeypatch.delenv("TORCHDYNAMO_DISABLE", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    environment = at_full_speed(repeatable_environment("none", 1))
    assert not {"TORCHDYNAMO_DISABLE", "OMP_NUM_THREADS"} & environment.keys()
    assert (environment["NVIDIA_TF32_OVERRIDE"], environment["MPLBACKEND"]) == ("1", "Agg")


def test_the_stopwatch_skips_the_first_steps_and_ends_the_run(verifier):
    program = clocked(10**9, 1 / 128)[0] + "    assert not torch._C._len_torch_function_stack()\n"
    with verifier(program) as opened:
        record = opened.start({}, "none", timed=True, budget=None, passes=("timing.backwards",)).result()
    assert (record.status, record.losses, Lap.of(record).blocks) == (0, [], (1 / 128,) * 12)


@pytest.mark.slow
def test_a_program_that_does_not_train_is_timed_by_its_outermost_modules(verifier):
    with verifier(edit(clocked(10, 2)[0], ".backward()", "")) as opened:
        (laps,) = take_laps(opened, ({}, "none"))
    assert [lap.blocks for lap in laps] == [(2, 2, 2)] * measure.ROUNDS


@pytest.mark.slow
@pytest.mark.parametrize(("steps", "basis"), [(20, "measured"), (5, "estimate")])
def test_a_real_gpu_is_timed_if_there_are_enough_steps(verifier, steps, basis):
    original, port = clocked(steps, 6)[0], as_files(clocked(steps, 2)[1])
    with verifier(original) as opened:
        verdict = with_timing(opened, port, replace(opened.verify(port), gpu="real"))
    assert verdict.timing.basis == basis
    assert ("not-timed" in kinds(verdict.notes)) == (basis == "estimate")
    assert (verdict.timing.ratio == Spread(3, 3, 3)) == (basis == "measured")


@pytest.mark.slow
def test_the_option_reaches_the_verdict(project):
    original, _ = both("range(10)", "range(3)")
    options = VerifyOptions("emulated", original_on_gpu=False, time=True)
    assert verify(write(project, original), [sys.executable, "main.py"], options=options).timing.faster == "cpu"


def test_the_manual_has_every_cost_with_its_source():
    manual = (Path(__file__).parents[2] / "docs" / "timing.md").read_text()
    rows = [f"| {cost.low:g} | {cost.high:g} | {cost.unit} | {cost.source} |" for cost in COSTS.values()]
    assert [row for row in rows if row not in manual] == []


@pytest.mark.slow
def test_a_run_that_takes_turns_holds_the_lock_once_it_is_timed(verifier, tmp_path):
    turn = tmp_path / "turn"
    choices = {"timed": True, "budget": None, "passes": ("timing.backwards",), "turn": str(turn)}
    holder = f"    import fcntl; fcntl.flock(open({str(turn)!r}), fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    turn.touch()
    with verifier(clocked(6, 2)[0] + holder) as opened:
        record = opened.start({}, "none", **choices).result()
    assert "BlockingIOError" in record.stderr
