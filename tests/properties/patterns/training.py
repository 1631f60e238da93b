"""Ways to make data, batch it, and look at the results."""

from .pattern import Pattern

# Bind `inputs` (12, 5, 3) and `labels` (12,).
DATA = {
    "drawn": Pattern("inputs = torch.randn(12, 5, 3)\nlabels = (inputs.sum((1, 2)) > 0).long()"),
    "from numpy": Pattern(
        "raw = np.random.rand(12, 5, 3)\ninputs = torch.from_numpy(raw).float()\n"
        "labels = torch.as_tensor(np.arange(12) % 2)"
    ),
    "legacy": Pattern("inputs = torch.Tensor(np.random.rand(12, 5, 3))\nlabels = torch.LongTensor([0, 1, 1] * 4)"),
    "stacked": Pattern(
        "inputs = torch.stack([torch.rand(5, 3) + i % 2 for i in range(12)])\nlabels = torch.arange(12) % 2"
    ),
    "loaded": Pattern(
        "inputs, labels = load()",
        definitions="def load():\n    rows = np.random.rand(12, 5, 3)\n"
        "    return torch.tensor(rows, dtype=torch.float32), torch.randint(2, (12,))",
    ),
    "named tuple": Pattern(
        "split = Split(torch.rand(12, 5, 3), torch.ones(12).long())\ninputs, labels = split.inputs, split.labels",
        definitions='Split = collections.namedtuple("Split", "inputs labels")',
    ),
    "mapped": Pattern(
        "inputs, labels = map(torch.from_numpy, (np.random.rand(12, 5, 3).astype('float32'), np.arange(12) % 2))"
    ),
    "in a dict": Pattern(
        'data = {"x": torch.randn(12, 5, 3), "y": torch.zeros(12, dtype=torch.long)}\n'
        'inputs, labels = data["x"], data["y"]'
    ),
    "normalised": Pattern(
        "inputs = torch.rand(12, 5, 3)\ninputs -= inputs.mean(0)\ninputs /= inputs.std(0)\n"
        "labels = torch.cat([torch.zeros(6), torch.ones(6)]).long()"
    ),
    "filled": Pattern(
        "inputs, labels = torch.zeros(12, 5, 3), torch.zeros(12).long()\nfor i in range(12):\n"
        "    inputs[i] = torch.from_numpy(np.random.rand(5, 3))\n    labels[i] = i % 2"
    ),
    "saved": Pattern(
        'torch.save((torch.rand(12, 5, 3), torch.arange(12) % 2), "data.pt")\ninputs, labels = torch.load("data.pt")'
    ),
    "inspected": Pattern(
        "inputs, labels = torch.rand(12, 5, 3), torch.arange(12) % 2\nprint(np.unique(labels), inputs.numpy().shape)"
    ),
}

# Open a loop that binds `x` and `y`.
BATCHES = {
    "whole": Pattern("for step in range(2):\n    x, y = inputs, labels"),
    "slices": Pattern("for at in range(0, 12, 6):\n    x = inputs[at : at + 6]\n    y = labels[at : at + 6]"),
    "shuffled": Pattern("for rows in torch.randperm(12).split(6):\n    x, y = inputs[rows], labels[rows]"),
    "zipped": Pattern("for x, y in zip(inputs.chunk(2), labels.chunk(2)):"),
    "loader": Pattern("for x, y in loader:", "loader = DataLoader(TensorDataset(inputs, labels), 6, shuffle=True)"),
    "enumerated": Pattern(
        "for step, batch in enumerate(loader):\n    x, y = batch[0], batch[1]",
        "loader = DataLoader(list(zip(inputs, labels)), batch_size=6)",
    ),
    "dicts from workers": Pattern(
        'for batch in loader:\n    x, y = batch["x"], batch["y"]\n    print(batch["name"][0])',
        "loader = DataLoader(Rows(inputs, labels), batch_size=6, num_workers=1)",
        "class Rows(Dataset):\n    def __init__(self, inputs, labels):\n"
        "        self.inputs, self.labels = inputs, labels\n\n"
        "    def __len__(self):\n        return len(self.labels)\n\n    def __getitem__(self, i):\n"
        '        return {"x": self.inputs[i] + torch.ones(3), "y": self.labels[i], "name": str(i)}',
    ),
    "collated": Pattern(
        "for x, y in loader:",
        "loader = DataLoader(TensorDataset(inputs, labels), batch_size=6, collate_fn=collate)",
        "def collate(rows):\n    xs, ys = zip(*rows)\n    return torch.stack(xs), torch.tensor([int(y) for y in ys])",
    ),
    "next": Pattern(
        "for step in range(2):\n    x, y = next(stream)", "stream = iter(DataLoader(TensorDataset(inputs, labels), 6))"
    ),
    "generator": Pattern(
        "for x, y in halves(inputs, labels):",
        definitions="def halves(xs, ys):\n    for at in (0, 6):\n        yield xs[at : at + 6], ys[at : at + 6]",
    ),
    "replay": Pattern(
        "for step in range(2):\n    xs, ys = zip(*random.sample(memory, 6))\n"
        "    x, y = torch.stack(xs), torch.stack(ys)",
        "memory = collections.deque(maxlen=20)\nfor pair in zip(inputs, labels):\n    memory.append(pair)",
    ),
    "numpy rows": Pattern(
        "for step in range(2):\n    rows = np.random.choice(12, 6)\n    x, y = inputs[rows], labels[rows]"
    ),
    "subset": Pattern(
        "for x, y in loader:",
        "part, _ = torch.utils.data.random_split(TensorDataset(inputs, labels), [8, 4])\n"
        "loader = DataLoader(part, batch_size=4)",
    ),
    "phases": Pattern(
        'for x, y in loaders["train"]:',
        'loaders = {name: DataLoader(TensorDataset(inputs, labels), 6) for name in ("train", "test")}',
    ),
    "variables": Pattern(
        "for data in loader:\n    x, y = data\n    x, y = torch.autograd.Variable(x), torch.autograd.Variable(y)",
        "loader = DataLoader(TensorDataset(inputs, labels), 6, pin_memory=True)",
    ),
    "iterator class": Pattern(
        "for x, y in Batches(inputs, labels):",
        definitions="class Batches:\n    def __init__(self, *tensors):\n        self.tensors = tensors\n\n"
        "    def __iter__(self):\n        for at in (0, 6):\n"
        "            yield tuple(t[at : at + 6] for t in self.tensors)",
    ),
    "transitions": Pattern(
        "for step in range(2):\n    batch = Transition(*zip(*random.sample(memory, 6)))\n"
        "    x, y = torch.cat(batch.x), torch.cat(batch.y)",
        "memory = [Transition(x[None], y[None]) for x, y in zip(inputs, labels)]",
        'Transition = collections.namedtuple("Transition", ("x", "y"))',
    ),
    "via numpy": Pattern(
        "for at in (0, 6):\n    x = torch.FloatTensor(inputs.numpy()[at : at + 6])\n"
        "    y = torch.LongTensor(labels.tolist()[at : at + 6])"
    ),
}

# Turn `out` and `y` into `loss`.
LOSSES = {
    "functional": Pattern("loss = F.cross_entropy(out, y)"),
    "weighted": Pattern("loss = criterion(out, y)", "criterion = nn.CrossEntropyLoss(torch.tensor([1.0, 2.0]))"),
    "one-hot": Pattern("loss = F.mse_loss(out, torch.zeros(len(y), 2).scatter_(1, y[:, None], 1))"),
    "table": Pattern("loss = (out - torch.eye(2)[y]).abs().mean()"),
    "picked": Pattern("loss = -out.log_softmax(1)[torch.arange(len(y)), y].mean()"),
    "summed": Pattern("loss = torch.zeros(1)\nfor row, label in zip(out, y):\n    loss += (row[label] - 1) ** 2"),
    "closure": Pattern(
        "loss = criterion(out, y)",
        "criterion = smoothed(0.1)",
        "def smoothed(share):\n    floor = torch.full((2,), share)\n"
        "    return lambda out, y: -((F.one_hot(y, 2) + floor) * out.log_softmax(1)).mean()",
    ),
    "decay": Pattern(
        "loss = F.cross_entropy(out, y) + sum(p.norm() for p in model.parameters()) * torch.tensor([0.01])"
    ),
    "bce": Pattern("loss = nn.BCEWithLogitsLoss(pos_weight=torch.ones(2))(out, torch.ones(out.size()))"),
    "policy": Pattern(
        "policy = torch.distributions.Categorical(logits=out)\naction = policy.sample()\n"
        "reward = torch.tensor([float(a == b) for a, b in zip(action, y)])\n"
        "loss = -(policy.log_prob(action) * (reward - 0.5)).mean()"
    ),
    "module": Pattern(
        "loss = criterion(out, y)",
        "criterion = Focal()",
        "class Focal(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.alpha = torch.tensor([0.3, 0.7])\n\n    def forward(self, out, y):\n"
        "        return (self.alpha[y] * F.cross_entropy(out, y, reduction='none')).mean()",
    ),
    "mask": Pattern(
        "keep = torch.ones(len(y), dtype=torch.bool)\nkeep[0] = False\n"
        "loss = F.nll_loss(out[keep], y[keep]) + out.masked_fill(keep[:, None], 0).sum()"
    ),
    "gradient": Pattern(
        "(slope,) = torch.autograd.grad(out, list(model.parameters())[-1], torch.ones(out.size()), retain_graph=True)\n"
        "loss = (out * slope.mean()).square().mean()"
    ),
}

# Look at `out`, `y` and `loss` after a step.
REPORTS = {
    "item": Pattern('print(f"loss {loss.item():.3f}")'),
    "numpy": Pattern("print((out.detach().numpy().argmax(1) == y.numpy()).mean())"),
    "unmarked": Pattern("print(np.bincount(out.argmax(1), minlength=2), np.asarray(y).sum())"),
    "history": Pattern('history.append(loss.detach())\nprint("%.3f" % np.mean(history))', "history = []"),
    "helper": Pattern(
        "print(accuracy(out.data, y), accuracy(np.eye(2), [0, 1]))",
        definitions="def accuracy(scores, truth):\n    return np.mean(np.array(scores).argmax(1) == np.array(truth))",
    ),
    "counts": Pattern(
        "for truth, guess in zip(y, out.argmax(1)):\n    confusion[truth, guess] += 1\nprint(confusion.numpy())",
        "confusion = torch.zeros(2, 2)",
    ),
    "evaluation": Pattern(
        "model.eval()\nwith torch.no_grad():\n    print(model(torch.ones(2, 5, 3)).numpy().shape)\nmodel.train()"
    ),
    "meter": Pattern(
        "meter.add(loss.data)\nprint('%.3f' % meter.mean())",
        "meter = Meter()",
        "class Meter:\n    def __init__(self):\n        self.values = []\n\n    def add(self, value):\n"
        "        self.values.append(value)\n\n    def mean(self):\n        return np.array(self.values).mean()",
    ),
    "dict of lists": Pattern(
        'log["right"].extend(out.argmax(1) == y)\nprint(np.sum(log["right"]))', "log = collections.defaultdict(list)"
    ),
    "array slots": Pattern("seen[: len(y)] = out.detach()[:, 0]\nprint(seen.shape)", "seen = np.zeros(12)"),
    "array index": Pattern('print(np.array(["a", "b"])[out.argmax(1)])'),
    "gathered": Pattern(
        "guesses = torch.cat([guesses, out.argmax(1)])\nprint(guesses.numpy())", "guesses = torch.LongTensor()"
    ),
    "weights": Pattern(
        "print([p.grad.numpy().shape for p in model.parameters() if p.grad is not None])\n"
        "print({k: v.numpy().size for k, v in model.state_dict().items()})"
    ),
}

OPTIMIZERS = {
    name: Pattern(f"optimizer = torch.optim.{name}(model.parameters(), lr=0.05)") for name in ("SGD", "Adam", "Adagrad")
}
