"""Programs that were once migrated wrongly."""

import pytest


def test_the_word_cuda_is_not_always_a_device(assert_ports):
    migrated = assert_ports("""
        import torch

        def encode(word):
            letters = torch.zeros(len(word), 26)
            letters[0][ord(word[0]) - ord("a")] = 1
            return letters

        model = torch.nn.Linear(26, 1)
        model(encode("cuda")).sum().backward()
    """)
    assert 'encode("cuda")' in migrated


def test_a_star_import_gives_layers_with_names_in_capitals(assert_ports):
    assert "GRU(3, 4).to(device)" in assert_ports("""
        import torch
        from torch.nn import *

        model = GRU(3, 4)
        model(torch.ones(5, 2, 3))[0].sum().backward()
    """)


def test_a_star_import_gives_the_initialisers(assert_ports):
    assert "init.uniform_(weight)\nmodel.to(device)" in assert_ports("""
        import torch
        from torch.nn import *

        model = Linear(2, 1)
        for weight in model.parameters():
            init.uniform_(weight)
        model(torch.ones(2)).backward()
    """)


def test_a_later_star_import_of_the_project_wins_over_torchs(assert_ports):
    main = """
        import torch
        from torch.nn import *
        from shapes import *

        pair = Pair(torch.ones(2), torch.ones(1))
        (Linear(2, 1)(pair.x) - pair.y).backward()
    """
    assert_ports({"main.py": main, "shapes.py": "import collections\nPair = collections.namedtuple('Pair', 'x y')\n"})


def test_torch_is_bound_by_two_imports(assert_ports):
    assert "x = x.to(device)" in assert_ports("""
        import torch.utils.data
        import torch
        from torch.utils.data import TensorDataset

        def main():
            inputs = torch.stack([torch.rand(2) for i in range(4)])
            model = torch.nn.Linear(2, 1)
            for (x,) in torch.utils.data.DataLoader(TensorDataset(inputs), 2):
                model(x).sum().backward()

        main()
    """)


def test_programs_that_share_no_code_rename_their_attributes_apart(lab):
    program = """
        import sys
        import torch

        class Net(torch.nn.Linear):
            def __init__(self):
                super().__init__(2, 1)
                self.cuda = False
    """
    both = 'text = """\nimport first\nimport second\n"""\n'  # joins the files, but only for a search of their text
    plan = lab.plan({"first.py": program, "second.py": program, "notes.py": both}, select=["shadowed-method"])
    assert [change.files for change in plan.changes] == [{"first.py"}, {"second.py"}]


def test_a_tensor_that_is_written_to_is_never_copied_first(lab):
    migrated = lab.migrated("""
        import torch

        model = torch.nn.Linear(2, 2)
        model(torch.ones(2)).sum().backward()
        kept = torch.zeros(2)  # cudamigrate: host
        for target in (kept, model.bias):
            target.data = model(torch.ones(2)).detach()
    """)
    assert "    target.data = " in migrated


def test_the_tensors_of_tensorflow_are_left_alone(lab):
    main = "import torch\nimport records\n\ntorch.nn.Linear(2, 1)(torch.ones(2)).backward()\n"
    records = "import tensorflow as tf\n\n\ndef name_of(record):\n    return record.numpy().decode()\n"
    assert {change.file for change in lab.plan({"main.py": main, "records.py": records}).changes} == {"main.py"}


def test_a_shape_that_torch_computes_is_no_tensor(assert_ports):
    migrated = assert_ports("""
        import torch

        model = torch.nn.Linear(2, 2)
        out = model(torch.ones(3, 2))
        shape = torch.broadcast_shapes((3, 1), torch.Size([2]))
        (out * torch.broadcast_to(out, shape)).sum().backward()
    """)
    assert "shape = torch.broadcast_shapes((3, 1), torch.Size([2]))\n" in migrated


def test_a_loop_that_trains_is_no_part_of_the_set_up_though_it_draws_weights(lab):
    migrated = lab.migrated("""
        import torch
        import unknown

        model = torch.nn.Linear(2, 2)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for step in range(3):
            torch.nn.init.normal_(model.bias)
            unknown.loss(model).backward()
            optimizer.step()
    """)
    assert "torch.nn.Linear(2, 2).to(device)" in migrated


def test_what_a_loop_assigns_after_a_branch_is_seen_after_the_loop(lab):
    lab.assert_ports("""
        import torch

        model = torch.nn.Linear(2, 1)
        total = torch.tensor(0.0)
        for step in range(3):
            if step:
                print(step)
            total = total + model(torch.ones(2)).sum()
        total.backward()
        print(total.detach().numpy())
    """)


def test_a_subclass_of_tensor_whose_methods_need_its_attributes_is_verified(lab):
    lab.assert_ports("""
        import torch

        class Named(torch.Tensor):
            def to(self, *args, **kwargs):
                moved = super().to(*args, **kwargs)
                moved.label = self.label
                return moved

        model = torch.nn.Linear(2, 1)
        x = torch.ones(2).as_subclass(Named).requires_grad_()
        print(torch.autograd.grad(model(x).sum(), x)[0].sum().item())
    """)


def test_a_model_in_a_list_gets_its_new_weights_on_the_host(lab):
    lab.assert_ports("""
        import torch

        models = [torch.nn.Linear(2, 1), torch.nn.Linear(2, 1)]
        for i in (0, 1, 0):
            models[i].reset_parameters()
            models[i](torch.ones(2)).sum().backward()
    """)


@pytest.mark.parametrize("word", ["gpu", "cuda"])
def test_a_switch_that_is_fixed_to_the_cpu_gets_the_programs_own_word_for_the_gpu(lab, word):
    migrated = lab.assert_ports(f"""
        import torch

        def train(where):
            model, x = torch.nn.Linear(2, 1), torch.ones(2)
            if where == "{word}":
                model, x = model.cuda(), x.cuda()
            model(x).sum().backward()

        device = "cpu"
        train(device)
    """)
    assert f'device = "{word}" if torch.cuda.is_available() else "cpu"' in migrated


def test_the_device_that_a_training_function_is_given_is_opened(lab):
    migrated = lab.migrated("""
        import pyro, torch, zoo

        def fit(*, device):
            data = torch.ones(3, device=device)
            pyro.infer.SVI(zoo.model, zoo.guide, None, None).step(data)

        def remember(*, device):
            return torch.zeros(3, device=device)

        remember(device="cpu")
        fit(device="cpu")
    """)
    assert 'remember(device="cpu")' in migrated
    assert 'fit(device="cuda" if torch.cuda.is_available() else "cpu")' in migrated


def test_a_projects_own_lightning_trainer_has_the_switch_too(lab):
    migrated = lab.migrated("""
        import lightning, torch

        class Net(lightning.LightningModule):
            def training_step(self, batch):
                return (batch + torch.ones(2)).sum()

        class Trainer(lightning.Trainer):
            def __init__(self, net, **options):
                super().__init__(**options)
                self.net = net

            def train(self):
                super().fit(self.net)

        Trainer(Net(), accelerator="cpu").train()
    """)
    assert 'accelerator="auto"' in migrated
    assert "torch.ones(2, device=batch.device)" in migrated


def test_an_object_that_a_class_keeps_for_itself_is_followed(lab):
    lab.assert_ports("""
        import torch

        class Run:
            current = None

            @classmethod
            def start(cls, model):
                cls.current = cls(model)

            def __init__(self, model):
                self.model = model

            def step(self):
                self.model(torch.ones(2)).sum().backward()

        Run.start(torch.nn.Linear(2, 1))
        Run.current.step()
    """)


def test_what_may_be_a_tensor_with_a_to_of_its_own_is_not_given_a_move(lab):
    plan = lab.plan("""
        import pickle, torch

        class Named(torch.Tensor):
            def to(self, *args):
                return super().to(*args).rename(*self.labels)

        with open("batch.pkl", "rb") as file:
            x = pickle.load(file)
        torch.nn.Linear(2, 1)(x).sum().backward()
    """)
    assert [change.rule for change in plan.changes] == ["move-model"]
    assert plan.findings


def test_what_is_attached_to_a_class_or_a_function_is_followed(lab):
    lab.assert_ports("""
        import torch

        class Settings: ...

        class Shift(Settings):
            def apply(self, x):
                return x + torch.ones(2)

        def masked(x):
            if not hasattr(masked, "mask"):
                masked.mask = torch.ones(2)
            return x * masked.mask

        Settings.scale = torch.ones(2)
        (kind,) = Settings.__subclasses__()
        kind().apply(masked(torch.nn.Linear(2, 2)(torch.ones(2))) * Shift.scale).sum().backward()
    """)


def test_a_device_that_travels_in_a_dict_is_opened_once(lab):
    migrated = lab.assert_ports("""
        import torch

        def build(size, device="cpu"):
            options = {"dtype": torch.float32, "device": device}
            return torch.nn.Linear(size, 1).to(device), torch.ones(size, **options)

        settings = {"size": 2, "device": "cpu"}
        model, x = build(**settings)
        model(x).sum().backward()
    """)
    assert (migrated.count("is_available"), migrated.count(".to(")) == (1, 1)


def test_a_weight_that_is_drawn_again_between_steps_is_drawn_on_the_host(lab):
    lab.assert_ports("""
        import torch

        model = torch.nn.Sequential(torch.nn.Linear(2, 1))
        for run in range(2):
            torch.nn.init.normal_(model[0].weight)
            model[0].bias.data.uniform_()
            model(torch.ones(2)).sum().backward()
    """)


def test_what_an_unpickled_model_computes_for_workers_is_not_passed_over(lab):
    plan = lab.plan("""
        import pickle, torch
        from torch.utils.data import DataLoader, TensorDataset

        model = pickle.loads(pickle.dumps(torch.nn.Linear(2, 2)))
        with torch.no_grad():
            features = TensorDataset(model(torch.ones(4, 2)))
        print(list(DataLoader(features, num_workers=1)))
    """)
    assert [(finding.rule, finding.line) for finding in plan.findings] == [("to-host", 6)]


def test_a_loaded_model_has_its_statistics_updated_on_the_device(lab):
    lab.assert_ports("""
        import torch

        torch.save(torch.nn.BatchNorm1d(2), "whole.pt")
        model = torch.load("whole.pt", weights_only=False)
        model(torch.rand(4, 2)).square().sum().backward()
        torch.optim.swa_utils.update_bn([torch.rand(4, 2)], model)
    """)


def test_a_model_that_its_caller_moved_is_moved_again_after_it_is_assigned_host_weights(lab):
    lab.assert_ports("""
        import torch

        def restart(model):
            model.load_state_dict({"weight": torch.ones(1, 2), "bias": torch.ones(1)}, assign=True)
            model(torch.ones(2)).sum().backward()

        device = "cuda" if torch.cuda.is_available() else "cpu"
        restart(torch.nn.Linear(2, 1).to(device))
    """)
