"""Ways to write each part of a training program. Any choice of one from each table fits together.

A model maps (rows, 5, 3) to (rows, 2). The code is written with `torch.`, `nn.`, `F.` and `np.`; `programs.py`
respells and splits it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pattern:
    use: str
    """What goes where the pattern is needed."""
    setup: str = ""
    """What must run before that: in the constructor for a part of the model, else before the training loop."""
    definitions: str = ""
    """Functions and classes, which may live in another file."""


# Turn `x` into `h` of shape (rows, 4).
ENCODERS = {
    "dense": Pattern("h = F.relu(self.body(x.flatten(1)))", "self.body = nn.Linear(15, 4)"),
    "dropout": Pattern(
        "h = self.body(x.mean(1))", "self.body = nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.3), nn.Tanh())"
    ),
    "conv": Pattern(
        "h = self.norm(self.conv(x.transpose(1, 2))).amax(2)",
        "self.conv, self.norm = nn.Conv1d(3, 4, 2), nn.BatchNorm1d(4)",
    ),
    "lstm": Pattern(
        "state = (torch.zeros(1, len(x), 4), torch.zeros(1, len(x), 4))\nh = self.lstm(x, state)[0][:, -1]",
        "self.lstm = nn.LSTM(3, 4, batch_first=True)",
    ),
    "state from a helper": Pattern(
        "_, last = self.gru(x, blank_state(x.size(0)))\nh = last[0]",
        "self.gru = nn.GRU(3, 4, batch_first=True)",
        "def blank_state(rows):\n    return torch.autograd.Variable(torch.zeros(1, rows, 4))",
    ),
    "cell": Pattern(
        "h = torch.randn(x.shape[0], 4)\nfor t in range(5):\n    h = self.cell(x[:, t], h)",
        "self.cell = nn.GRUCell(3, 4)",
    ),
    "filled output": Pattern(
        "steps = torch.empty(5, len(x), 4)\nfor t in range(5):\n    steps[t] = self.body(x[:, t])\nh = steps.mean(0)",
        "self.body = nn.Linear(3, 4)",
    ),
    "module list": Pattern(
        "h = sum(branch(x[:, i]) for i, branch in enumerate(self.branches))",
        "self.branches = nn.ModuleList(nn.Linear(3, 4) for _ in range(2))",
    ),
    "positions": Pattern(
        "h = (self.body(x) + self.place(torch.arange(x.size(1)))).mean(1)",
        "self.body = nn.Linear(3, 4)\nself.place = nn.Embedding(5, 4)",
    ),
    "raw weights": Pattern("h = torch.tanh(x.sum(1) @ self.w)", "self.w = nn.Parameter(torch.randn(3, 4) * 0.3)"),
}

# Change `h` with something that the model holds or makes.
STATES = {
    "none": Pattern(""),
    "attribute": Pattern("h = h * self.scale", "self.scale = torch.linspace(0.5, 1.5, 4)"),
    "buffer": Pattern("h = h + self.shift", 'self.register_buffer("shift", torch.rand(4))'),
    "running mean": Pattern(
        "self.mean = 0.9 * self.mean + 0.1 * h.detach().mean(0)\nh = h - self.mean", "self.mean = torch.zeros(4)"
    ),
    "lazy": Pattern(
        "if self.mask is None:\n    self.mask = torch.ones(h.size(1))\nh = h * self.mask", "self.mask = None"
    ),
    "list": Pattern(
        "for offset in self.offsets:\n    h = h + offset", "self.offsets = [torch.full((4,), 0.1), torch.rand(4)]"
    ),
    "dict": Pattern('h = h @ self.tables["mix"]', 'self.tables = {"mix": torch.eye(4).flip(0)}'),
    "array": Pattern("h = h * torch.from_numpy(self.gains).float()", "self.gains = np.linspace(1, 2, 4)"),
    "global": Pattern("h = h + OFFSET", definitions="OFFSET = torch.tensor([0.1, 0.2, 0.3, 0.4])"),
    "legacy noise": Pattern("h = h + torch.FloatTensor(h.size()).normal_(0, 0.1)"),
    "legacy cast": Pattern("h = h * (h > -0.5).type(torch.FloatTensor)"),
    "unregistered leaf": Pattern("h = h * self.gate", "self.gate = torch.ones(4, requires_grad=True)"),
    "helper module": Pattern(
        "h = self.centre(h)",
        "self.centre = Centre()",
        "class Centre(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.middle = torch.rand(4)\n\n    def forward(self, h):\n        return h - self.middle",
    ),
    "flag called cuda": Pattern("if self.cuda:\n    h = h * 2", "self.cuda = False"),
}

# Bind `model`.
BUILDERS = {
    "plain": Pattern("model = Net()"),
    "factory": Pattern("model = build()", definitions="def build():\n    net = Net()\n    return net"),
    "table": Pattern('model = MODELS["net"]()', definitions='MODELS = {"net": Net}'),
    "class as a value": Pattern("model = make(Net)", definitions="def make(kind, *args):\n    return kind(*args)"),
    "subclass": Pattern(
        "model = Halved()",
        definitions="class Halved(Net):\n    def forward(self, x):\n"
        "        return super().forward(x) * torch.tensor([0.5, 0.5])",
    ),
    "wrapped": Pattern("model = nn.Sequential(Net(), nn.Tanh(), nn.Linear(2, 2))"),
    "copy": Pattern("first = Net()\nmodel = copy.deepcopy(first)"),
    "initialised": Pattern("model = Net()\nfor weight in model.parameters():\n    nn.init.uniform_(weight, -0.5, 0.5)"),
    "applied": Pattern(
        "model = Net()\nmodel.apply(initialise)",
        definitions="def initialise(layer):\n    if isinstance(layer, nn.Linear):\n"
        "        layer.weight.data.normal_(0, 0.3)",
    ),
    "restored": Pattern(
        'torch.save(Net().state_dict(), "start.pt")\nmodel = Net()\nmodel.load_state_dict(torch.load("start.pt"))'
    ),
    "held": Pattern(
        "agent = Agent()\nmodel = agent.policy",
        definitions="class Agent:\n    def __init__(self):\n        self.net = Net()\n\n"
        "    @property\n    def policy(self):\n        return self.net",
    ),
}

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
}

OPTIMIZERS = {
    name: Pattern(f"optimizer = torch.optim.{name}(model.parameters(), lr=0.05)") for name in ("SGD", "Adam", "Adagrad")
}

TABLES = {
    "encoder": ENCODERS,
    "state": STATES,
    "builder": BUILDERS,
    "data": DATA,
    "batches": BATCHES,
    "loss": LOSSES,
    "report": REPORTS,
    "optimizer": OPTIMIZERS,
}
