"""Every program of the corpus, with all rules."""

import csv
from pathlib import Path

import pytest

from .porting import CORPUS, describe

SNAPSHOTS = Path(__file__).parents[1] / "snapshots" / "corpus"
PROGRAMS = sorted(path.parent.name for path in CORPUS.glob("*/main.py"))
SWITCHES = {"seed-cuda-attribute": ("--cuda",)}
FINDINGS = {"plain-container": ("unregistered-layer",), "trap-strict-checkpoint": ("unregistered-layer",)}


def test_the_index_and_the_snapshots_list_every_program():
    with (CORPUS / "index.tsv").open() as file:
        assert sorted(row["id"] for row in csv.DictReader(file, delimiter="\t")) == PROGRAMS
    assert sorted(path.stem for path in SNAPSHOTS.iterdir()) == PROGRAMS


@pytest.mark.parametrize("name", PROGRAMS)
def test_snapshot(lab, snapshot, name):
    snapshot.snapshot_dir = SNAPSHOTS
    snapshot.assert_match(describe(lab.migrate(CORPUS / name)), f"{name}.txt")


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "deterministic-mode"])
def test_migrated_it_is_verified(assert_ports, name):
    assert_ports(CORPUS / name, findings=FINDINGS.get(name, ()), gpu_arguments=SWITCHES.get(name, ()))


def test_deterministic_mode_ends_in_a_finding_whose_remedy_works(lab, assert_ports):
    program = (CORPUS / "deterministic-mode/main.py").read_text()
    plan = lab.plan(program)
    (finding,) = plan.findings
    assert "AdaptiveAvgPool2d" in program.splitlines()[finding.line - 1]
    with lab.verifier(program) as verifier:
        verdict = verifier.verify(plan.render())
    assert verdict.same_on_cpu
    assert verdict.outcome == "failed"
    assert "does not have a deterministic implementation" in verdict.faults[0].message
    assert "warn_only=True" in finding.remedy
    assert_ports(program.replace("algorithms(True)", "algorithms(True, warn_only=True)"))
