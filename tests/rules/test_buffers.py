"""An attribute becomes a buffer only where nothing can tell, and a renamed one is renamed everywhere or nowhere."""

import pytest

from .porting import edit

PROGRAM = """
import copy
import torch
torch.manual_seed(0)
class Net(torch.nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.fc = torch.nn.Linear(4, 1)
        self.mask = torch.ones(4)
    def forward(self, x):
        return self.fc(x * self.mask)
model = Net()
model(torch.rand(4)).backward()
"""
MASK, METHOD, BUILD = "self.mask = torch.ones(4)", "    def forward", "model = Net()"


def first(line):
    return {MASK: f"{line}\n        {MASK}"}


def member(code):
    return {METHOD: f"    {code}\n{METHOD}"}


def then(code):
    return {"backward()\n": f"backward()\n{code}\n"}


def heir(code):
    return {BUILD: f"class Heir(Net):\n    {code}\n{BUILD}\nHeir()"}


CAN_TELL = {
    "private": {"self.mask": "self.__mask"},
    "a method's name": {"self.mask": "self.half"},
    "__dict__ filled": first("self.__dict__.update(options)"),
    "computed name": {**first("for k, v in options.items(): setattr(self, k, v)"), "Net()": "Net(mask=1)"},
    "vars": then("print(vars(model)['mask'].sum().item())"),
    "buffers under apply": then("model.apply(lambda m: print(len(list(m.buffers()))))"),
    "buffers as a value": then("listing = model.named_buffers\nprint(len(list(listing())))"),
    "_buffers": then("print(len(model._buffers))"),
    "shallow copy": then("copy.copy(model).mask = torch.zeros(4)\nprint(model(torch.ones(4)).item())"),
    "averaged": then("torch.optim.swa_utils.AveragedModel(model).update_parameters(model)"),
    "symbolic trace": then("torch.fx.symbolic_trace(model)"),
    "__setattr__": member("def __setattr__(self, k, v): print(k); super().__setattr__(k, v)"),
    "__getstate__": member("def __getstate__(self): return {}"),
    "vars in a method": member("def size(self): return len(vars(self))"),
    "class attribute": member("mask = None"),
    "heir's class attribute": heir("mask = None"),
    "heir's other value": heir("def __init__(self): super().__init__(); self.mask = 1.0"),
    "heir assigns first": heir("def __init__(self): self.mask = torch.zeros(4); super().__init__()"),
    "mixin": {"(torch.nn.Module)": "", BUILD: "class Both(Net, torch.nn.Module): pass\nNet()\nmodel = Both()"},
    "assigned on any part": then("for m in model.modules():\n    m.mask = 1.0"),
    "other dtype": then("model.double()"),
    "other dtype by to": {
        "ones(4)": "ones(4).double()",
        "self.mask)": "self.mask.float())",
        **then("model.to(torch.float32)"),
    },
    "integers and type": {"ones(4)": "ones(4).long()", **then("model.type(torch.float32)")},
}
CANNOT = {
    "plain": {},
    "printed": then("print(model, getattr(model, 'ma' + 'sk').shape)"),
    "other object's vars": then("import argparse\nprint(vars(argparse.Namespace()))"),
    "same dtype": {"ones(4)": "ones(4, dtype=torch.float64)", "Net()": "Net().double()"},
    "default dtype": {"Net()": "Net().float()"},
    "integers": {"ones(4)": "ones(4).long()", "Net()": "Net().float()"},
    "harmless heir": heir("def reset(self): self.mask = torch.zeros(4)"),
}


@pytest.mark.parametrize("change", CAN_TELL.values(), ids=CAN_TELL)
def test_it_stays_plain(lab, change):
    text = lab.migrated(edit(PROGRAM, change))
    assert "register_buffer" not in text
    assert ".to(device)" in text


@pytest.mark.parametrize("change", CANNOT.values(), ids=CANNOT)
def test_it_becomes_a_buffer(lab, change):
    assert 'register_buffer("mask"' in lab.migrated(edit(PROGRAM, change)).replace("'", '"')


@pytest.mark.parametrize("name", ["computed name", "shallow copy", "mixin"])
def test_the_plain_attribute_is_placed(assert_ports, name):
    assert_ports(edit(PROGRAM, CAN_TELL[name]))


def test_an_option_that_becomes_a_tensor_is_placed(lab):
    change = {
        **CAN_TELL["computed name"],
        "torch.ones(4)": "torch.tensor(self.mask)",
        "Net()": "Net(mask=[1, 2, 3, 4])",
    }
    assert "torch.tensor(self.mask, device=device)" in lab.migrated(edit(PROGRAM, change))


def test_a_pickled_module_moves_its_attribute_at_each_use(assert_ports):
    loaded = then('torch.save(model, "m.pt")\nprint(torch.load("m.pt", weights_only=False)(torch.ones(4)).item())')
    assert "self.mask.to(" in assert_ports(edit(PROGRAM, loaded))


def test_so_does_one_that_goes_back_to_the_host(assert_ports):
    back = {"self.fc(x * self.mask)": "(self.fc(x) * self.mask).sum()", **then("model.cpu()\nmodel(torch.ones(4))")}
    assert_ports(edit(PROGRAM, {**back, **CAN_TELL["private"]}))


FLAGGED = edit(PROGRAM, {**first("self.cuda = False"), "fc(x *": "fc((x.cuda() if self.cuda else x) *"})


def test_keys_and_names_are_renamed_with_the_attribute(assert_ports):
    reads = "print(getattr(model, 'cuda'), model.__dict__['cuda'], vars(model).get('cuda'), 'cuda' in vars(model))"
    assert reads.replace("cuda", "use_cuda") in assert_ports(edit(FLAGGED, then(reads)))


@pytest.mark.parametrize(
    "change",
    [
        then("print([k for k in vars(model) if k[0] != '_'])"),
        then("for name in ['cuda']:\n    print(getattr(model, name))"),
        then("import operator\nprint(operator.attrgetter('cuda')(model))"),
        then("print('{0.cuda}'.format(model))"),
        then("torch.save(model, 'm.pt')\ntorch.load('m.pt', weights_only=False).eval()"),
        first("self.__dict__.update(options)"),
        member("cuda = True"),
    ],
)
def test_a_spelling_that_cannot_be_renamed_stops_the_renaming(lab, change):
    plan = lab.migrate(edit(FLAGGED, change))
    assert "use_cuda" not in (plan.root / "main.py").read_text()
    assert "shadowed-method" in {finding.rule for finding in plan.findings}


def test_a_list_of_tensors_in_a_module_that_is_loaded_whole_is_moved_where_it_is_used(lab):
    lab.assert_ports("""
        import torch

        class Net(torch.nn.Linear):
            def __init__(self):
                super().__init__(2, 2)
                self.offsets = [torch.ones(2), torch.rand(2)]

            def forward(self, x):
                for offset in self.offsets:
                    x = super().forward(x) + offset
                return x

        torch.save(Net(), "whole.pt")
        torch.load("whole.pt", weights_only=False)(torch.ones(2)).sum().backward()
    """)
