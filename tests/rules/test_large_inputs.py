"""Shapes of code that a recursive or quadratic analysis would not get through."""

import pytest
import scaling


@pytest.mark.parametrize(
    ("shape", "size", "changes"),
    [
        (scaling.call_chain, 5000, 2),
        (scaling.import_cycle, 300, 302),
        (scaling.long_file, 5000, 1002),
        (scaling.many_edits, 2000, 2001),
    ],
)
@pytest.mark.slow
def test_every_change_is_found(shape, size, changes):
    plan = scaling.plan_of(shape(size))
    assert (len(plan.changes), plan.findings, plan.problems) == (changes, (), ())
