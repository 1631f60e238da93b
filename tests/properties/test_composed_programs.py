"""Programs composed from many patterns keep their losses, run on the emulated GPU, and are stable."""

import pytest

from .patterns import TABLES
from .programs import choices, compose, seeds, show

ENOUGH_FOR_EVERY_PATTERN = max(map(len, TABLES.values()))


@pytest.mark.parametrize("seed", seeds(ENOUGH_FOR_EVERY_PATTERN))
@pytest.mark.slow
def test_migrated_it_is_verified(assert_ports, seed):
    print(show(seed))
    assert_ports(compose(seed))


def test_the_first_seeds_use_every_pattern():
    chosen = [choices(seed) for seed in range(ENOUGH_FOR_EVERY_PATTERN)]
    assert {kind: {each[kind] for each in chosen} for kind in TABLES} == {kind: set(TABLES[kind]) for kind in TABLES}
