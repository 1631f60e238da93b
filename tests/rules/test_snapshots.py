"""Each rule alone, on the programs in its folder of tests/snapshots. The README there says how to add one."""

from pathlib import Path

import pytest

from cudamigrate.transforms import all_rules

from .porting import alone, among_others, describe

SNAPSHOTS = Path(__file__).parents[1] / "snapshots"
CASES = sorted(
    path
    for rule in all_rules()
    for path in SNAPSHOTS.glob(f"{rule}/*")
    if path.suffix == ".py" or (path / "main.py").exists()
)
NEED_A_LIBRARY = ("plain-prior",)
"""These run with the programs of tests/libraries instead."""


def promise(case):
    """What its name says that the rule does. Updating the snapshots cannot change that."""
    word = case.name.partition("_")[0]
    return word if word in ("unchanged", "finding", "note") else "change"


def outcome(plan):
    return "finding" if plan.findings else "change" if plan.changes else "note" if plan.notes else "unchanged"


def each(cases, slow=()):
    """`slow` are the promises whose cases go to the second suite."""
    params = [pytest.param(case, marks=[pytest.mark.slow] if promise(case) in slow else []) for case in cases]
    return pytest.mark.parametrize("case", params, ids=[f"{case.parent.name}/{case.stem}" for case in cases])


@pytest.mark.parametrize("rule", all_rules())
def test_a_rule_has_a_case_to_act_on_and_one_to_leave_alone(rule):
    promises = {promise(case) for case in CASES if case.parent.name == rule}
    assert promises > {"unchanged"}


def test_no_file_is_left_over():
    folders = (folder for folder in SNAPSHOTS.glob("*/") if folder.name not in ("corpus", "idioms", "libraries"))
    present = {path for folder in folders for path in folder.glob("*") if path.name != "__pycache__"}
    assert present - {*CASES, *(case.with_suffix(".txt") for case in CASES)} == set()


@each(CASES)
def test_snapshot(lab, snapshot, case):
    plan = lab.migrate(case, **alone(all_rules()[case.parent.name]))
    assert outcome(plan) == promise(case), describe(plan)
    snapshot.snapshot_dir = case.parent
    snapshot.assert_match(describe(plan), f"{case.stem}.txt")


@each(
    [case for case in CASES if promise(case) != "finding" and case.parent.name not in NEED_A_LIBRARY],
    slow=("unchanged",),
)
def test_with_all_rules_it_is_verified(assert_ports, case):
    rule = all_rules()[case.parent.name]
    draws = "device" if rule.draws_on_device else "host"
    assert_ports(case, choices=among_others(rule), target=rule.targets[0], random_draws=draws)


@each([case for case in CASES if promise(case) == "finding"])
def test_with_all_rules_the_finding_stays(lab, case):
    rule = all_rules()[case.parent.name]
    assert rule.name in {finding.rule for finding in lab.migrate(case, **among_others(rule)).findings}
