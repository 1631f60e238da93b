"""The tolerance for a real GPU, tried with a CPU run into which other rounding noise is injected."""

import pytest

from cudamigrate.verification.compare import compare
from cudamigrate.verification.printed import Slack
from cudamigrate.verification.tolerance import NOISE_LEVELS, Tolerance

from .programs import ORIGINAL, as_files, edit

LONG = edit(ORIGINAL, "range(10)", "range(24)", "SGD", "Adam")
CHAOTIC = """\
import torch
x = torch.tensor([0.3])
for _ in range(60):
    x = x.detach().requires_grad_()
    x = (3.99 * x * (1 - x)).sum()
    x.backward()
"""


def measured(opened):
    plain = opened.baseline().record
    disturbed = [opened.run({}, "none", noise=level) for level in NOISE_LEVELS]
    slack = Slack()
    for record in disturbed:
        slack.learn(plain.stdout, record.stdout, from_noise=True)
    tolerance = Tolerance.measure(plain, disturbed)
    return tolerance, lambda other: compare(plain, other, same_ending=True, tolerance=tolerance, slack=slack)


def test_rounding_passes_and_a_small_change_does_not(verifier):
    with verifier(LONG) as opened:
        tolerance, against = measured(opened)
        noisy = [against(opened.run({}, "none", noise=level)) for level in (1.0, 2.0, 3.0)]
        changed = against(opened.run(as_files(edit(LONG, "lr=0.05", "lr=0.0501")), "none", noise=1.0))
    assert [(result.differences, result.losses) for result in noisy] == [([], 24)] * 3
    assert all(result.largest_loss_deviation > 0 for result in noisy)
    assert tolerance.widest < 1e-3
    assert changed.numerical.step == 2


def test_a_chaotic_program_is_compared_while_that_means_something(verifier):
    with verifier(CHAOTIC, steps=None) as opened:
        tolerance, against = measured(opened)
        result = against(opened.run({}, "none", noise=1.5))
    assert 5 < tolerance.horizon < 40
    assert result.differences == []
    assert result.too_sensitive > 0
    assert tolerance.at_step(1) == pytest.approx(0, abs=1e-3)
