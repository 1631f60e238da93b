"""Whichever changes a reviewer accepts, the program stays the same on the CPU."""

import random

import pytest
from rules.porting import CORPUS, describe, losses

from .programs import compose, seeds, show

# Those whose changes do more on the CPU than a move that does nothing.
DELICATE = [
    "seed-ddpg-eval-toggle",
    "seed-cuda-attribute",
    "rnn-double-backward",
    "shared-memory",
    "leaf-move",
    "legacy-type",
    "trap-device-name",
]


def behaviour(record):
    states = [(model.name, model.state) for model in record.models]
    return record.status, losses(record), record.stdout, states, record.weights


def assert_subsets_change_nothing(lab, program, seed):
    """A random part of the changes, then the rest: so each is tried once, and once left out."""
    plan = lab.plan(program)
    draw = random.Random(seed)
    changes = draw.sample(plan.changes, len(plan.changes))
    cut = draw.randrange(1, max(2, len(changes)))
    with lab.verifier(program) as verifier:
        original = verifier.baseline().record
        assert original.finished
        assert original.losses
        for subset in filter(None, (changes[:cut], changes[cut:])):
            part = plan.only(subset)
            record = verifier.run(part.render(), "none")
            assert behaviour(record) == behaviour(original), f"{describe(part)}\n{record.stderr}"
    assert changes


@pytest.mark.parametrize("seed", seeds(10))
def test_part_of_a_composed_programs_plan(lab, seed):
    print(show(seed))
    assert_subsets_change_nothing(lab, compose(seed), seed)


@pytest.mark.parametrize("seed", seeds(len(DELICATE)))
def test_part_of_a_corpus_programs_plan(lab, seed):
    assert_subsets_change_nothing(lab, CORPUS / DELICATE[seed % len(DELICATE)], seed)
