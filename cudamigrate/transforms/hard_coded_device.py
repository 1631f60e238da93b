"""Let code that names one device run on either."""

import ast

from cudamigrate.analysis.queries import (
    Device,
    DeviceName,
    Transfer,
    View,
)
from cudamigrate.analysis.syntax import dotted, line_of
from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.shadowed_method import can_move
from cudamigrate.transforms.target import CUDA
from cudamigrate.transforms.work import Draft, Work

_CRASHES = "this names the GPU unconditionally, which fails on a machine without one"


def run(work: Work) -> None:
    view = work.view
    for transfer in view.fixed_moves:
        call = transfer.call
        modules = view.modules_in(call.receiver) if call.receiver and view.is_gpu_method(transfer) else ()
        if can_move(work, call.frame.file, call.node, modules):
            with work.change(call.frame.file, call.node, _CRASHES) as draft:
                _follow_the_device(view, draft, transfer)
    for name in view.fixed_names:
        node, reason = name.node, _CRASHES if name.is_gpu else "the device is fixed to the CPU"
        with work.change(name.frame.file, node, reason) as draft:
            draft.edits += draft.editor.alter(node, shapes.replaced_by(_opened(draft, name, view.word_for_gpu(name))))
    for attribute, file in view.fixed_types.items():
        with work.change(file, attribute, _CRASHES) as draft:
            available, host_type = CUDA.is_available(draft.torch), f"{draft.torch}.{attribute.attr}"
            draft.uses_target = True
            draft.edits += draft.editor.wrap(
                attribute, shapes.provided(available, host_type, enclose=_is_operand(draft, attribute))
            )
    for flag, file in view.fixed_flags.items():
        with work.change(file, flag, "whether to use the GPU is fixed in the source") as draft:
            draft.edits += draft.editor.alter(flag, shapes.replaced_by(draft.is_available()))
    if work.target.misses_cuda:
        _report_guarded_moves(work)


def _report_guarded_moves(work: Work) -> None:
    """The first of each file. Its guard is the program's own, and asks for CUDA."""
    moves = (each for each in work.view.own_moves if each not in work.view.fixed_moves and each.call.frame.live)
    calls = [each.call for each in moves if work.view.is_gpu_method(each) or work.view.is_gpu_constructor(each)]
    for file, call in {call.frame.file: call for call in sorted(calls, key=lambda c: -line_of(c.node))}.items():
        reason = f"the moves of this file name CUDA, so they never reach {work.target.title}"
        work.finding(file, call.node, reason, "choose a device once, and write `.to(device)` for each of them")


def _opened(draft: Draft, name: DeviceName, own_word: str | None) -> str:
    """The choice that takes a name's place. A card that the program names stays its first choice."""
    target, quoted, text = draft.preamble.target, draft.editor.quoted, str(name.node.value)
    choice = draft.device(None)
    if own_word is not None:
        choice = f"{quoted(own_word)} if {CUDA.is_available(draft.torch)} else {quoted(text)}"
    elif text.startswith("cuda:") and target.device_type:
        choice = choice.replace(quoted("cuda"), quoted(text), 1)
    elif text.startswith("cuda:") and text != "cuda:0":
        choice = f"{quoted(text)} if {CUDA.is_available(draft.torch)} else {choice}"
    return f"({choice})" if _is_operand(draft, name.node) else choice


def _is_operand(draft: Draft, node: ast.AST) -> bool:
    parent = draft.file.parent(node)
    return not isinstance(parent, ast.Call | ast.keyword | ast.Assign | ast.AnnAssign | ast.arguments | ast.Return)


def _is_place_of(device: str, moved: str) -> bool:
    """`self.to(self.weight.device)` would move nothing. A plain `self.device` is the project's own variable."""
    return (
        device.removeprefix("next(").startswith(f"{moved}.") and device.endswith(".device") and device != "self.device"
    )


def _follow_the_device(view: View, draft: Draft, transfer: Transfer) -> None:
    call, editor = transfer.call, draft.editor
    assert isinstance(call.node, ast.Call)
    moved = dotted(getattr(call.node.func, "value", None))
    named = view.device_at(call.node, call.frame)
    if named and named.code and moved and _is_place_of(named.code, moved):
        named = Device() if view.allows_device_variable(call.frame) else None
    device = draft.device(named)
    if view.is_gpu_method(transfer):
        draft.edits += editor.alter(
            call.node, shapes.other_method("to", device, keep=("non_blocking", "memory_format"))
        )
    elif view.is_gpu_constructor(transfer):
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
or `USE_CUDA = False` never uses one. Each becomes a choice by `torch.cuda.is_available()`. So does the `"cpu"` on
which a program falls back when it has asked only for `mps` or `xpu`, and the one in `fit(device="cpu")` where that
function trains. A program that tests for `"gpu"` and only ever says `"cpu"` gets its own word in the choice.

Code behind a test for a GPU stays as it is, and so does a switch such as `--cuda`: a note names it. For Apple's GPUs a
`.cuda()` there is a finding.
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
