"""Tensors beside NumPy arrays: the memory that they share, and arithmetic between the two."""

import pytest

HEAD = """
import random
import numpy as np
import torch
torch.manual_seed(0), np.random.seed(0), random.seed(0)
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
def train(x):
    optimizer.zero_grad()
    (model(x) * torch.arange(4)).square().mean().backward()
    optimizer.step()
"""
WRITES = [
    "a *= 0.5",
    "a[1:] += 1",
    "a[0][1] = 3",
    "a.T[0] = 1",
    "a.flat[2] = 2",
    "a.reshape(-1)[3] = 0",
    "row = a[2]; row -= 1",
    "a.sort()",
    "a[3].fill(0.5)",
    "np.copyto(a, a[::-1].copy())",
    "np.add.at(a, [0], 1)",
    "np.multiply(a, 0.5, out=a)",
    "np.clip(a, -1, 1, a)",
    "np.fill_diagonal(a, 0)",
    "np.random.shuffle(a)",
    "np.random.default_rng(0).shuffle(a)",
    "random.shuffle(a)",
    "halve(a)",
]
HALVE = "def halve(values):\n    for row in values:\n        row /= 2\n"
WEIGHT = "a = model.weight.detach().numpy()\nx = torch.rand(4, 4)\n"
SHARING = {
    "weight": WEIGHT,
    "from_numpy": "a = np.random.rand(4, 4).astype('float32')\nx = torch.from_numpy(a).float()\n",
    "as_tensor": "a = np.ones((4, 4), np.float32)\nx = torch.as_tensor(a)[:2]\n",
    "numpy": "x = torch.rand(4, 4)\na = x.numpy()\n",
    "asarray of a result": "x = model(torch.rand(4, 4)).detach()\na = np.asarray(x)\n",
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_by_any_spelling_reaches_the_weight(lab, write):
    text = lab.migrated(f"{HEAD}{HALVE}{WEIGHT}{write}\ntrain(x)\n")
    assert f"{write}\nmodel.weight.data.copy_(torch.from_numpy(a))\n" in text


@pytest.mark.parametrize("sharing", SHARING.values(), ids=SHARING)
def test_the_tensor_follows_the_array(assert_ports, sharing):
    assert_ports(HEAD + HALVE + sharing + "".join(f"train(x)\n{write}\n" for write in WRITES) + "train(x)\n")


@pytest.mark.parametrize("sharing", SHARING.values(), ids=SHARING)
def test_the_array_follows_the_tensor(assert_ports, sharing):
    changes = ("x.mul_(2)", "x[0] = 1", "x += 1", "torch.neg(x, out=x)")
    assert_ports(HEAD + sharing + "".join(f"train(x)\n{change}\ntrain(torch.tensor(a))\n" for change in changes))


PORTED = {
    "gradient": """
for step in range(2):
    model(torch.ones(4)).square().sum().backward()
    for p in model.parameters():
        g = p.grad.numpy()
        g *= 0.1
    optimizer.step()
""",
    "arrays without a name": """
def centre(table):
    table -= table.mean()
x = model(torch.rand(2, 4)).detach()
model.weight.data.numpy()[0, 1] = 0
centre(model.bias.detach().numpy())
for row in np.asarray(x):
    row -= row.max()
train(x)
""",
    "global in a function": """
a = model.bias.data.numpy()
def step():
    train(torch.ones(4))
    a[a < 0] = 0
step(), step()
""",
    "attribute": """
class Masked(torch.nn.Module):
    def __init__(self, mask):
        super().__init__()
        self.fc, self.n = torch.nn.Linear(4, 1), 0
        self.mask = torch.from_numpy(mask)
    def forward(self, x):
        return self.fc(x * self.mask)
mask = np.ones(4, "float32")
net = Masked(mask)
for i in range(3):
    net(torch.ones(4)).backward()
    mask[i] = 0
""",
    "kept in a list": """
state, seen = np.zeros(4, "float32"), []
for i in range(3):
    state += 1
    seen.append(torch.from_numpy(state))
    train(seen[0])
""",
}


@pytest.mark.parametrize("code", PORTED.values(), ids=PORTED)
def test_other_ways_to_share(assert_ports, code):
    assert_ports(f"{HEAD}{code}train(torch.ones(4))\n")


REPORTED = {
    "history": "h = []\nfor i in range(2):\n    train(torch.ones(4))\n    h.append(model.bias.data.numpy())\nprint(h)",
    "other shape": "a = model.weight.data.numpy().ravel()\na[0] = 1\ntrain(torch.ones(4))",
    "weight replaced": f"{WEIGHT}model.weight.data = model.weight.data + 1\na *= 2\ntrain(x)",
    "model cast": f"{WEIGHT}model.double()\na *= 2\ntrain(x.double())",
    "both in one call": f"{WEIGHT}def both(v):\n    v *= 2\n    train(x)\nboth(a)",
    "stale gradient": "train(torch.ones(4))\ng = model.bias.grad.numpy()\noptimizer.zero_grad()\ng *= 2",
}


@pytest.mark.parametrize("code", REPORTED.values(), ids=REPORTED)
def test_without_a_safe_copy_it_is_reported(lab, code):
    plan = lab.migrate(f"{HEAD}{code}\n")
    assert [finding.rule for finding in plan.findings] == ["shared-memory"]
    assert "shared-memory" not in {change.rule for change in plan.changes}


def test_a_change_that_the_other_side_never_sees_needs_nothing(lab):
    code = """
results = []
for i in range(3):
    a = np.zeros(4, "float32")
    a += i
    out = model(torch.from_numpy(a)).detach()
    out += 1
    train(out)
    print(model.weight.detach().numpy().sum())
    p = out.numpy()
    p[p > 0] = 1
    results.append(p)
    copied = model.bias.detach().numpy()[np.array([0, 1])]
    copied *= 2
print(np.array(results))
"""
    plan = lab.migrate(HEAD + code)
    assert not plan.findings
    assert "shared-memory" not in {change.rule for change in plan.changes}


def test_arithmetic_keeps_numpys_values_and_dtypes(assert_ports):
    code = """
def scale(t, k):
    return t * k
def check(t):
    print(t.dtype)
    train(t.float())
ints, rows = np.arange(1, 5), np.random.rand(2, 4)
t = model(torch.ones(4)).detach()
check(t * 0.9 + ints)
check(t * np.flip(0.9 ** ints))
check(t - (ints > 2))
check(t * np.broadcast_to(np.float32(2), (4,)))
check(ints / t)
check(t @ np.eye(4))
check(t.argsort() * rows[0])
check(t.argsort() == ints)
check(scale(t, ints) + scale(t, 2))
before = t
t += ints * 2
check(t)
check(before)
"""
    assert_ports(HEAD + code)


def test_a_tuple_that_goes_to_the_host_stays_a_tuple(lab):
    migrated = lab.assert_ports("""
        import numpy as np, torch

        model = torch.nn.Linear(2, 2)
        out = model(torch.ones(2))
        first, second = out.argmax(0, keepdim=True), out.argmin(0, keepdim=True)
        place = first, second
        (out[place[0]] - out[place[1]]).backward()
        print(np.ravel_multi_index(place, (2, 2)), np.stack((first, second)))
    """)
    assert "tuple(t.cpu() for t in place)" in migrated
    assert "np.stack((first.cpu(), second.cpu()))" in migrated


def test_what_a_solver_hands_on_to_its_function_stays_on_the_device(lab):
    migrated = lab.assert_ports("""
        import numpy as np, scipy.optimize, torch

        model = torch.nn.Linear(2, 1)

        def cost(guess, start, scale):
            x = torch.tensor(guess, dtype=torch.float32, requires_grad=True)
            loss = (model(x + start) * scale).square().sum()
            loss.backward()
            return loss.item(), x.grad.double().numpy()

        args = torch.ones(2), torch.ones(1)
        scipy.optimize.minimize(cost, np.zeros(2), args=args, jac=True, options={"maxiter": 2})
    """)
    assert "args=args," in migrated
