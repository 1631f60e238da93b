"""An edit needs a value that must take it. What stays unknown and reaches the device is a finding."""

import textwrap

import pytest

from .porting import describe

HEAD = """\
import operator, pickle
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

torch.manual_seed(0)
"""
UNSEEN = 'unseen = operator.attrgetter("{}")(torch)\n'
"""A function of which the analysis knows nothing, as it knows nothing of most libraries."""


def program(code):
    return HEAD + textwrap.dedent(code).lstrip("\n")


PORTS = {
    "a list of views in a batch": (
        """
        data = pickle.loads(pickle.dumps([([torch.ones(2), torch.ones(2)], 0)] * 4))
        model = nn.Linear(2, 1)
        for views, _ in DataLoader(data, 2):
            model(torch.cat(views)).sum().backward()
        """,
        "model(torch.cat(views).to(device))",
    ),
    "strings among the values of an unknown batch": (
        """
        data = pickle.loads(pickle.dumps([{"x": torch.ones(2), "name": "a"}] * 4))
        model = nn.Linear(2, 1)
        for batch in DataLoader(data, 2):
            for key, value in batch.items():
                if key == "x":
                    model(value).sum().backward()
        """,
        "model(value.to(device))",
    ),
    "a float beside a tensor": (
        """
        model = nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
        loss = model(torch.ones(2)).sum()
        loss.backward()
        for value in {"loss": loss.detach(), "momentum": optimizer.param_groups[0]["momentum"]}.values():
            print(np.asarray(value))
        """,
        "loss.detach().cpu()",
    ),
    "a function that may fall off its end": (
        """
        def score(out):
            if out.numel() > 1:
                return out.sum().detach()

        model = nn.Linear(2, 1)
        print(np.asarray(score(model(torch.ones(2)))), np.asarray(score(model(torch.ones(2, 2)))))
        """,
        "out.sum().detach().cpu()",
    ),
    "a packed sequence": (
        """
        def run(rnn, packed):
            return rnn(packed, torch.zeros(1, 2, 3))[1]

        run(nn.GRU(4, 3), nn.utils.rnn.pack_padded_sequence(torch.ones(5, 2, 4), [5, 3])).sum().backward()
        """,
        "torch.zeros(1, 2, 3, device=device)",
    ),
    "an estimator or a net": (
        """
        class Mean:
            def __init__(self, *sizes):
                pass

        for make in (Mean, nn.Linear):
            model = make(2, 1)
            if make is not Mean:
                model(torch.ones(2)).backward()
        """,
        "model = model.to(device) if isinstance(model, torch.nn.Module) else model",
    ),
    "a helper that loads a model for one caller and a tuple for another": (
        """
        def load(path):
            return torch.load(path, weights_only=False)

        torch.save(nn.Linear(2, 1), "model.pt")
        torch.save((3, "ok"), "meta.pt")
        model = load("model.pt")
        print(load("meta.pt"))
        model(torch.ones(2)).backward()
        """,
        'load("model.pt").to(device)',
    ),
    "a helper that unpickles a tensor for one caller and a list for another": (
        """
        def load(data):
            value = pickle.loads(data)
            return value

        x = load(pickle.dumps(torch.ones(2)))
        print(load(pickle.dumps(["a"])))
        nn.Linear(2, 1)(x).backward()
        """,
        "x = load(pickle.dumps(torch.ones(2))).to(device)",
    ),
    "an unknown value that is a tensor in one branch": (
        """
        model = nn.Linear(2, 1)
        for kind, data in (("text", pickle.dumps("a")), ("input", pickle.dumps(torch.ones(2)))):
            value = pickle.loads(data)
            if kind == "input":
                model(value).backward()
        """,
        "model(value.to(device))",
    ),
    "a model on meta": (
        """
        def build():
            return nn.Linear(2, 1)

        with torch.device("meta"):
            print(nn.Linear(2, 2)(torch.empty(2)).shape)
            model = build()
        model.load_state_dict({"weight": torch.ones(1, 2), "bias": torch.ones(1)}, assign=True)
        model(torch.ones(2)).backward()
        """,
        "assign=True)\nmodel.to(device)",
    ),
    "weights that are computed when they are read": (
        """
        class Sampler(nn.Module):
            def __init__(self):
                super().__init__()
                self.fc = nn.Linear(4, 3)

            def forward(self, n):
                return self.fc(torch.randn(n, 4))

        model = Sampler()
        nn.utils.parametrizations.spectral_norm(model.fc)
        for step in range(2):
            model(8).square().mean().backward()
        """,
        "next(self.parameters()).device",
    ),
    "a generic class": (
        """
        from typing import AnyStr, Generic

        class Net(nn.Linear, Generic[AnyStr]):
            pass

        Net[str](2, 1)(torch.ones(2)).backward()
        """,
        "Net[str](2, 1).to(device)",
    ),
    "a model that only its use shows": (
        UNSEEN.format("nn.Linear")
        + textwrap.dedent("""
        model = unseen(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        out = model(torch.ones(3, 2))
        (out - torch.ones(3, 1)).sum().backward()
        print(out.detach().numpy())
        """),
        "model = unseen(2, 1).to(device)",
    ),
    "what unseen code makes of a tensor on the device": (
        UNSEEN.format("tanh")
        + textwrap.dedent("""
        first, second = nn.Linear(2, 2), nn.Linear(2, 1)
        hidden = unseen(first(torch.ones(2)))
        second(hidden.float()).backward()
        bent = unseen(first.bias.detach())
        print(np.asarray(bent))
        """),
        "second(hidden.float()).backward()",
    ),
    "a model that goes to the host to be saved": (
        """
        model = nn.Linear(2, 1)
        for step in range(2):
            model(torch.ones(2)).backward()
            torch.save(model.cpu().state_dict(), "last.pt")
        """,
        '"last.pt")\n    model.to(device)',
    ),
    "a tuple of tensors from a loader": (
        textwrap.dedent("""
        def collate(samples):
            return tuple(zip(*samples))

        rnn = nn.LSTM(2, 2)
        for state in DataLoader([(torch.ones(1, 2),)] * 2, 2, collate_fn=lambda rows: collate(rows)[0]):
            rnn(torch.ones(3, 2), state)[0].sum().backward()
        """),
        "tuple(t.to(device) for t in state)",
    ),
    "the fields of a dict batch": (
        """
        rows = [{"a": torch.ones(2), "b": torch.ones(2), "y": torch.ones(1), "id": "x"}] * 4
        model = nn.Bilinear(2, 2, 1)
        for batch in DataLoader(rows, 2):
            a = batch["a"]
            b = batch["b"]
            (model(a, b) - batch["y"]).sum().backward()
            print(batch["id"])
        """,
        '    batch = {k: v.to(device) if torch.is_tensor(v) else v for k, v in batch.items()}\n    a = batch["a"]\n',
    ),
    "many names in a batch": (
        """
        model = nn.Linear(2, 2)
        for anchors, positives, negatives, weights, margins in DataLoader([(torch.ones(2), 1, 2, 3, 4)] * 4, 2):
            (model(anchors) * positives * negatives * weights * margins).sum().backward()
        """,
        "t.to(device) for t in (anchors, positives, negatives, weights, margins)",
    ),
    "the device in the project's settings": (
        """
        class Settings:
            def __init__(self):
                self.device = "cuda" if torch.cuda.is_available() else "cpu"

        def train(cfg):
            nn.Linear(2, 1)(torch.ones(2)).backward()

        train(Settings())
        """,
        "nn.Linear(2, 1).to(cfg.device)(torch.ones(2, device=cfg.device))",
    ),
    "a class with a tensor to follow": (
        """
        class Jitter:
            def __init__(self, centre):
                self.centre = centre

            def sample(self):
                return self.centre + torch.ones(2)

        model = nn.Linear(2, 2)
        model(Jitter(model.bias).sample()).sum().backward()
        """,
        "torch.ones(2, device=self.centre.device)",
    ),
    "parentheses and copies that are there already": (
        """
        model = nn.Linear(2, 2)
        a, b = model(torch.ones(2)).detach(), model.bias.detach()
        print(np.asarray((a - b)), a.to("cpu").numpy(), b.to(torch.device("cpu")).detach().numpy())
        """,
        'print(np.asarray((a - b).cpu()), a.to("cpu").numpy(), b.to(torch.device("cpu")).detach().numpy())',
    ),
}


@pytest.mark.parametrize("name", PORTS)
def test_it_is_ported(assert_ports, name):
    code, expected = PORTS[name]
    assert expected in assert_ports(program(code))


FINDINGS = {
    "an unknown input of a model of the project's": (
        """
        import somelib

        class Net(nn.Linear):
            def forward(self, x):
                return super().forward(x * 2)

        model = Net(2, 1)
        model(torch.ones(2)).backward()
        model(somelib.sample())
        """,
        "it is not known what `somelib.sample()` gives",
    ),
    "unknown labels beside inputs that are tensors": (
        """
        import somelib

        model = nn.Linear(2, 1)
        for x, y in somelib.batches():
            (model(x) - y).sum().backward()
        """,
        "it is not known what `somelib.batches()` gives",
    ),
    "an unpickled input in a program that pickles its model": (
        """
        import pickle

        class Net(nn.Linear):
            def forward(self, x):
                return super().forward(x[:, 0])

        model = Net(2, 1)
        model(torch.ones(1, 1, 2)).backward()
        saved = pickle.dumps(model)
        model(pickle.loads(input().encode()))
        """,
        "it is not known what `pickle.loads(input().encode())` gives",
    ),
    "an optimizer of unknown weights": (
        """
        import somelib

        optimizer = torch.optim.SGD(somelib.weights(), lr=0.1)
        """,
        "it was not found where the weights of this optimizer are made",
    ),
    "a lazy layer": ("nn.LazyLinear(1)(torch.ones(2)).backward()", "a lazy layer draws its weights"),
    "a model that never leaves meta in sight": (
        """
        import somelib

        model = nn.Linear(2, 1, device="meta")
        somelib.fill(model)
        model(torch.ones(2)).backward()
        """,
        "built on the `meta` device",
    ),
}


@pytest.mark.parametrize("name", FINDINGS)
def test_it_is_reported(lab, name):
    code, expected = FINDINGS[name]
    (finding,) = lab.migrate(program(code)).findings
    assert expected in finding.reason


def test_unknown_settings_are_no_finding(lab):
    code = """
        import json, somelib

        settings = json.load(open("settings.json"))
        loss = nn.Linear(2, 1)(torch.ones(2)) * settings["weight"] / somelib.Options().temperature
        loss.backward()
    """
    assert not lab.migrate(program(code)).findings


def test_tiny_helpers_do_not_mix_their_callers(lab):
    calls = "\n".join(f"size_{n} = default(None, {n})" for n in range(12))
    code = f"""def default(value, other):
    return value if value is not None else other

{calls}
apart = default(None, torch.zeros(3))
nn.Linear(2, 1)(default(None, torch.ones(2))).backward()
"""
    assert "torch.zeros(3))" in lab.migrated(program(code))


def test_a_file_that_only_tries_out_its_own_model_is_left_alone(lab):
    code = """
        class Net(nn.Linear):
            def forward(self, x):
                return super().forward(x)

        if __name__ == "__main__":
            print(Net(2, 1)(torch.ones(2)))
    """
    plan = lab.plan({"pkg/__init__.py": "", "pkg/net.py": program(code)})
    assert not plan.changes
    assert "only tries out" in plan.notes[0].text
    assert lab.plan(program(code)).changes


def test_a_device_whose_name_says_type_is_a_device(lab):
    code = """
        device_type = torch.accelerator.current_accelerator().type
        nn.Linear(2, 1).to(device_type)(torch.ones(2, device=device_type)).backward()
    """
    assert not lab.plan(program(code)).changes


def test_a_wrapper_from_an_unknown_library_takes_its_model_along(lab):
    code = """
        import somelib

        model = somelib.wrap(nn.Linear(2, 1))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    """
    assert "somelib.wrap(nn.Linear(2, 1)).to(device)" in lab.migrated(program(code))


def test_library_code_that_names_its_device_is_left_alone(lab):
    code = """
        def area(boxes):
            return torch.tensor([1.0, 2.0]) if not len(boxes) else boxes

        class Metric(nn.Module):
            def score(self, boxes, mask):
                areas = area(boxes).to(self.device)
                return areas * mask.float() + torch.zeros(2, device=self.device)
    """
    assert ").to(self.device)\n" in lab.migrated(program(code))
    assert "torch.zeros(2, device=self.device)\n" in lab.migrated(program(code))


def test_one_callers_unknown_input_does_not_keep_the_others_on_the_host(lab):
    code = """
        import pickle
        import numpy as np

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.rnn = nn.LSTM(3, 4)

            def forward(self, x):
                return self.rnn(x)[0]

        def thaw(data):
            return pickle.loads(data)

        model = Net()
        model(torch.ones(2, 3)).sum().backward()
        store = np.ones((2, 3), dtype="float32")
        probe = torch.from_numpy(store)
        store[0] /= 2
        print(model(probe))
        examples = thaw(pickle.dumps(torch.ones(2, 3)))
        words = thaw(pickle.dumps({"a": 1}))
        print(model(examples), words["a"])
    """
    assert "model(torch.ones(2, 3, device=device))" in lab.migrated(program(code))


LEFT_TO_ITS_AUTHOR = {
    "moves the results": """
        def above(x: torch.Tensor, limit):
            if not isinstance(limit, torch.Tensor):
                limit = torch.tensor(limit, dtype=torch.float64)
            inside = (limit >= 0) & (limit < 255)
            return x * inside.to(x.device)
    """,
    "refuses the device": """
        def to_array(x: torch.Tensor):
            if x.device.type != "cpu":
                raise ValueError("needs a tensor on the host")
            return x.detach().numpy()
    """,
}


@pytest.mark.parametrize("name", LEFT_TO_ITS_AUTHOR)
def test_library_code_that_works_on_the_host_on_purpose_is_left_alone(lab, name):
    assert not lab.plan({"tools.py": "import torch\n" + textwrap.dedent(LEFT_TO_ITS_AUTHOR[name])}).changes


def test_a_later_move_does_not_excuse_a_tensor_that_meets_an_input_first(lab):
    program = """
        import torch
        def shifted(x: torch.Tensor, device):
            return (x + torch.ones(3)).to(device)
    """
    assert "torch.ones(3, device=" in describe(lab.plan({"tools.py": program}))


def test_what_unseen_code_gets_beside_a_model_is_not_taken_for_a_tensor(lab):
    plan = lab.plan("""
        import torch, zoo

        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        zoo.restore(model, torch.load("last.pt")["weights"])
        for batch in torch.utils.data.DataLoader(zoo.Data()):
            zoo.step(model, batch)
    """)
    assert {change.rule for change in plan.changes} == {"move-model", "checkpoint"}
    assert [finding.line for finding in plan.findings] == [7]


def test_an_entry_of_a_checkpoint_may_be_a_number(lab):
    migrated = lab.assert_ports("""
        import torch

        torch.save({"x": torch.ones(2), "mean": torch.ones(2), "std": 0.5, "top": 2}, "saved.pt")
        saved = torch.load("saved.pt")
        top = saved["top"]
        out = torch.nn.Linear(2, 2)(saved["x"])
        torch.clamp((out - saved["mean"]) / saved["std"], max=top).sum().backward()
    """)
    assert '(saved["x"].to(device))' in migrated


def test_a_batch_that_is_spread_over_arguments_is_no_tensor(lab):
    lab.assert_ports("""
        import json, torch

        model = torch.nn.Linear(2, 2)

        def loss(first, second):
            return (model(first.float()) - second.float()).sum()

        for batch in torch.utils.data.DataLoader(json.loads("[[1, 2], [3, 4]]"), batch_size=2):
            loss(*batch).backward()
    """)


def test_what_is_loaded_or_not_collated_may_be_a_list_an_array_or_a_number(lab):
    lab.assert_ports("""
        import json, numpy as np, torch

        def saved(value):
            torch.save(value, "saved.pt")

        model = torch.nn.Linear(2, 2)
        saved(0.5)
        scale = torch.load("saved.pt")
        saved({"rows": np.ones((3, 2), dtype="float32")})
        rows = torch.load("saved.pt", weights_only=False)["rows"]
        (model(torch.tensor(rows[:, :2])) * scale + torch.FloatTensor(rows[:1])).sum().backward()
        pairs = json.loads("[[1.0, 2.0], [2.0, 1.0]]")
        for pair in torch.utils.data.DataLoader(pairs, batch_size=None):
            (model(torch.ones(2)) * pair[0]).sum().backward()
        for columns in torch.utils.data.DataLoader(pairs):
            (model(torch.tensor(columns).float()) + sum(columns)).sum().backward()
    """)


def test_a_loaded_state_of_an_lstm_is_a_finding(lab):
    plan = lab.plan("""
        import torch

        state = torch.load("saved.pt")["state"]
        torch.nn.LSTM(2, 2)(torch.ones(3, 2), state)[0].sum().backward()
    """)
    assert [finding.line for finding in plan.findings] == [4]
    assert '["state"].to(' not in describe(plan)
