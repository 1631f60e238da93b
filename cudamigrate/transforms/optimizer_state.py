"""Move a module before it builds an optimizer that allocates its state at once."""

from cudamigrate.analysis.api import layers
from cudamigrate.analysis.flow.frames import Phase
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work


def run(work: Work) -> None:
    analysis = work.analysis
    for call, name in work.facts.optimizers:
        frame, file = call.frame, call.frame.file
        if name not in layers.STATE_AT_CONSTRUCTION or frame.phase is not Phase.BUILD or file not in analysis.porting:
            continue
        owner = frame.function.owner if frame.function else None
        if owner is not None and owner.self_value in analysis.devices.moved:
            continue
        reason = f"{name} allocates its state when it is built, which is before the module is moved"
        device = analysis.namer.name(call.node, frame)
        if device is None or owner is None or not owner.is_module:
            work.finding(file, call.node, reason, "build the optimizer after moving the module")
            continue
        with work.change(file, call.node, reason) as draft:
            move = f"{next(iter(frame.parameters))}.to({draft.device(device)})"
            draft.edits += draft.editor.before(file.statement(call.node), move)


RULE = Rule(
    name="optimizer-state",
    summary="Move a module before its constructor builds Adagrad.",
    explanation="""\
Most optimizers allocate their state at the first step, so a module may build one and be moved afterwards. Adagrad
allocates at once, and its state would stay on the host.
""",
    before="""\
import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(2, 1)
        self.optimizer = torch.optim.Adagrad(self.parameters())

    def forward(self, x):
        return self.linear(x)


net = Net()
net(torch.ones(2)).backward()
net.optimizer.step()
""",
    after="""\
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(2, 1)
        self.to(device)
        self.optimizer = torch.optim.Adagrad(self.parameters())

    def forward(self, x):
        return self.linear(x)


net = Net()
net(torch.ones(2)).backward()
net.optimizer.step()
""",
    run=run,
)
