"""Programs built on other libraries. Planning imports none of them; docs/libraries.md says how to run them."""

import subprocess
import sys
from pathlib import Path

import pytest

from cudamigrate import UsageError
from cudamigrate.transforms import all_rules

from .porting import describe

TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize("name", sorted(path.parent.name for path in TESTS.glob("libraries/*/main.py")))
def test_snapshot(lab, snapshot, name):
    snapshot.snapshot_dir = TESTS / "snapshots" / "libraries"
    snapshot.assert_match(describe(lab.migrate(TESTS / "libraries" / name)), f"{name}.txt")


def test_a_project_describes_its_own_library(lab):
    settings = """
        [tool.cudamigrate.library]
        models = ["zoo.build_*"]
        batches = ["zoo.data.next_batch"]
        computes = ["zoo.ops.*"]
        makes-tensors = ["zoo.data.target"]
        needs-host = ["zoo.charts.*"]
    """
    program = """
        import torch, zoo

        net = zoo.build_tiny()
        out = zoo.ops.blend(net(zoo.data.next_batch()), zoo.data.target())
        zoo.charts.draw(out)
    """
    assert lab.migrated({"main.py": program, "pyproject.toml": settings}).splitlines()[-3:] == [
        "net = zoo.build_tiny().to(device)",
        "out = zoo.ops.blend(net(zoo.data.next_batch().to(device)), zoo.data.target().to(device))",
        "zoo.charts.draw(out.cpu())",
    ]


@pytest.mark.parametrize("table", ['modles = ["a.b"]', 'models = "a.b"', 'models = ["build"]', "models = [1]"])
def test_a_bad_description_is_refused(lab, table):
    with pytest.raises(UsageError, match="must be a table of models, batches"):
        lab.plan({"main.py": "import torch", "pyproject.toml": f"[tool.cudamigrate.library]\n{table}\n"})


@pytest.mark.parametrize("form", ["text", "json", "sarif", "github"])
def test_a_pin_in_a_config_is_reported_in_every_format(lab, form):
    rule = all_rules()["config-device"]
    root = lab.lay_out({"main.py": rule.before, "config.yaml": "lr: 0.1\r\ndevice: cpu\r\n"})
    command = [sys.executable, "-m", "cudamigrate", "check", root, "--format", form]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "config.yaml" in done.stdout) == (1, True), done.stderr


def test_an_object_of_an_unknown_library_lives_where_its_tensors_do(lab):
    migrated = lab.migrated("""
        import splines, torch

        model = torch.nn.Linear(2, 1)
        curve = splines.Cubic(torch.ones(4, 2))
        start = model(torch.ones(2))
        splines.follow(curve, start).sum().backward()
    """)
    assert "splines.Cubic(torch.ones(4, 2, device=device))" in migrated


def test_a_config_names_a_model_that_no_file_imports(lab):
    main = """
        import hydra, torch

        @hydra.main(config_path="conf", config_name="config")
        def main(cfg):
            hydra.utils.instantiate(cfg.model)(torch.ones(2)).sum().backward()

        main()
    """
    net = """
        import torch

        class Net(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x) + torch.arange(len(x))
    """
    config = "_target_: nets.small.Net\nin_features: 2\nout_features: 2\n"
    plan = lab.migrate(
        {"main.py": main, "nets/small.py": net, "conf/model/small.yaml": config, "bad.yaml": "_target_: ["}
    )
    assert "torch.arange(len(x), device=x.device)" in (plan.root / "nets/small.py").read_text()
    assert not plan.findings


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.parent.name for path in TESTS.glob("libraries/*/main.py")))
def test_with_the_real_library_it_is_verified(lab, name):
    command = [sys.executable, "-m", "cudamigrate", "verify", ".", "--gpu", "emulated", "--", sys.executable, "main.py"]
    done = subprocess.run(command, cwd=lab.lay_out(TESTS / "libraries" / name), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_model_that_a_moved_models_method_gives_gets_its_inputs_moved(lab):
    migrated = lab.migrated("""
        import ensembles, torch

        family = ensembles.Family(4)
        optimizer = torch.optim.SGD(family.parameters(), lr=0.1)
        with family.borrow() as member:
            member(torch.ones(4)).sum().backward()
        best = family.pick()
        print(best(torch.zeros(4)))
    """)
    assert "member(torch.ones(4, device=device))" in migrated
    assert "best(torch.zeros(4, device=device))" in migrated
    assert migrated.count(".to(device)") == 1


def test_an_object_that_an_unknown_library_builds_around_a_model_takes_tensors_on_its_device(lab):
    migrated = lab.migrated("""
        import explainers, torch

        model = torch.nn.Linear(2, 1)
        model(torch.ones(2)).sum().backward()
        explainer = explainers.Gradients(model)
        print(explainer.attribute(torch.zeros(2)))
    """)
    assert "explainer.attribute(torch.zeros(2, device=device))" in migrated
