"""Let code that names one device run on either."""

import ast

from cudamigrate.analysis.flow.facts import Transfer
from cudamigrate.analysis.placement.decisions import Device
from cudamigrate.analysis.syntax import dotted
from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Draft, Work

_CRASHES = "this names the GPU unconditionally, which fails on a machine without one"


def run(work: Work) -> None:
    devices = work.analysis.devices
    for transfer in devices.hard_coded:
        with work.change(transfer.call.frame.file, transfer.call.node, _CRASHES) as draft:
            _follow_the_device(work, draft, transfer)
    for node, name in devices.opened.items():
        reason = _CRASHES if name.is_gpu else "the device is fixed to the CPU"
        with work.change(name.frame.file, node, reason) as draft:
            gpu = str(node.value) if name.is_gpu else "cuda"
            choice = shapes.provided(
                f"{draft.torch}.cuda.is_available()", draft.editor.quoted("cpu"), enclose=_is_operand(draft, node)
            )
            draft.edits += draft.editor.alter(node, shapes.then(shapes.replaced_by(draft.editor.quoted(gpu)), choice))
    for attribute, frame in devices.cuda_types:
        with work.change(frame.file, attribute, _CRASHES) as draft:
            available, host_type = f"{draft.torch}.cuda.is_available()", f"{draft.torch}.{attribute.attr}"
            draft.edits += draft.editor.wrap(
                attribute, shapes.provided(available, host_type, enclose=_is_operand(draft, attribute))
            )
    for flag, file in devices.flags.items():
        with work.change(file, flag, "whether to use the GPU is fixed in the source") as draft:
            draft.edits += draft.editor.alter(flag, shapes.replaced_by(f"{draft.torch}.cuda.is_available()"))


def _is_operand(draft: Draft, node: ast.AST) -> bool:
    parent = draft.file.parent(node)
    return not isinstance(parent, ast.Call | ast.keyword | ast.Assign | ast.AnnAssign | ast.arguments | ast.Return)


def _is_place_of(device: str, moved: str) -> bool:
    """`self.to(self.weight.device)` would move nothing. A plain `self.device` is the project's own variable."""
    return (
        device.removeprefix("next(").startswith(f"{moved}.") and device.endswith(".device") and device != "self.device"
    )


def _follow_the_device(work: Work, draft: Draft, transfer: Transfer) -> None:
    call, editor = transfer.call, draft.editor
    assert isinstance(call.node, ast.Call)
    namer, moved = work.analysis.namer, dotted(getattr(call.node.func, "value", None))
    named = namer.name(call.node, call.frame)
    if named and named.code and moved and _is_place_of(named.code, moved):
        named = Device() if namer.allows_variable(call.frame) else None
    device = draft.device(named) if named else draft.needing(draft.preamble.choice())
    if transfer.form == "cuda":
        draft.edits += editor.alter(
            call.node, shapes.other_method("to", device, keep=("non_blocking", "memory_format"))
        )
    elif transfer.form == "cuda type":
        type_name = (dotted(call.node.func) or "").rpartition(".")[2]
        draft.edits += editor.alter(call.node.func, shapes.replaced_by(f"{draft.torch}.{type_name}"))
        draft.edits += editor.wrap(call.node, shapes.method("to", device))
    elif transfer.target_node is not None:
        draft.edits += editor.alter(transfer.target_node, shapes.replaced_by(device))


RULE = Rule(
    name="hard-coded-device",
    summary="Open up `.cuda()`, `'cuda'` and `'cpu'` where nothing chooses between them.",
    explanation="""\
An unconditional `.cuda()`, `device="cuda"` or `torch.cuda.FloatTensor` fails without a GPU, and a `device = "cpu"`
or `USE_CUDA = False` never uses one. Each becomes a choice by `torch.cuda.is_available()`.

Code behind a test for a GPU stays as it is, and so does a switch such as `--cuda`: a note names it.
""",
    before="""\
import torch

model = torch.nn.Linear(2, 1).cuda()
print(model(torch.ones(3, 2).cuda()))
""",
    after="""\
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

model = torch.nn.Linear(2, 1).to(device)
print(model(torch.ones(3, 2).to(device)))
""",
    run=run,
)
