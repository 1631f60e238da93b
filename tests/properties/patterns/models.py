"""Ways to write and build a model."""

from .pattern import Pattern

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
    "packed": Pattern(
        "lengths = torch.tensor([5 - i % 2 for i in range(len(x))])\n"
        "packed = nn.utils.rnn.pack_padded_sequence(x, lengths, True, False)\n"
        "h = self.rnn(packed)[1][0] / lengths[:, None]",
        "self.rnn = nn.RNN(3, 4)",
    ),
    "attention": Pattern(
        "mask = torch.triu(torch.ones(5, 5), 1).bool()\nz = self.body(x.transpose(0, 1))\n"
        "h = self.attend(z, z, z, attn_mask=mask)[0][-1]",
        "self.body, self.attend = nn.Linear(3, 4), nn.MultiheadAttention(4, 2)",
    ),
    "kept state": Pattern(
        "self.hidden = self.rnn(x[0][:, None], self.hidden.detach())[1]\nh = self.hidden[0] * x[:, 0, :1]",
        "self.rnn = nn.GRU(3, 4)\nself.hidden = torch.zeros(1, 1, 4)",
    ),
    "grown": Pattern(
        "steps = torch.empty(0, len(x), 4)\nfor t in range(5):\n"
        "    steps = torch.cat([steps, self.body(x[:, t])[None]])\nh = steps.mean(0)",
        "self.body = nn.Linear(3, 4)",
    ),
    "by name": Pattern('h = getattr(self, "body")(x[:, 0])', 'self.add_module("body", nn.Linear(3, 4))'),
    "module dict": Pattern(
        'h = self.parts["a"](x[:, 0]) + self.parts["b"](x[:, 1])',
        'self.parts = nn.ModuleDict({k: nn.Linear(3, 4) for k in "ab"})',
    ),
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
    "class attribute": Pattern(
        "h = h * Constants.GAIN", definitions="class Constants:\n    GAIN = torch.tensor([1.0, 2.0, 1.0, 2.0])"
    ),
    "default argument": Pattern("h = shifted(h)", definitions="def shifted(h, by=torch.ones(4)):\n    return h + by"),
    "plain holder": Pattern(
        "h = self.stats.normalise(h)",
        "self.stats = Stats(4)",
        "class Stats:\n    def __init__(self, n):\n        self.total = torch.zeros(n)\n\n"
        "    def normalise(self, h):\n        self.total += h.detach().mean(0)\n        return h - self.total",
    ),
    "where": Pattern("h = torch.where(h > 0, h, torch.zeros(h.shape))"),
    "distribution": Pattern("h = h + self.noise.sample(h.shape)", "self.noise = torch.distributions.Normal(0.0, 0.1)"),
    "cache": Pattern(
        "if 4 not in self.cache:\n    self.cache[4] = torch.arange(4.0)\nh = h + self.cache[4]", "self.cache = {}"
    ),
    "index": Pattern("h = h.index_select(1, self.order)", "self.order = torch.randperm(4)"),
    "round trip": Pattern("h = h * torch.from_numpy(np.sign(h.detach().numpy()))"),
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
    "lambda": Pattern("maker = lambda: Net()\nmodel = maker()"),
    "classmethod": Pattern(
        "model = Sub.create()",
        definitions="class Sub(Net):\n    @classmethod\n    def create(cls):\n        return cls()",
    ),
    "branch": Pattern("if random.random() < 2:\n    model = Net()\nelse:\n    model = None"),
    "from a list": Pattern("nets = [Net() for _ in range(2)]\nmodel = nets[1]"),
    "chained": Pattern("model = Net().float().train()"),
    "reset": Pattern("model = Net()\nmodel.head.reset_parameters()"),
    "new head": Pattern("model = Net()\nmodel.head = nn.Linear(4, 2)"),
    "weights set": Pattern(
        "model = Net()\nmodel.head.weight.data = torch.ones(2, 4) * 0.1\nmodel.head.bias.data.copy_(torch.rand(2))"
    ),
    "parallel": Pattern("model = nn.DataParallel(Net())"),
}
