"""Make a constant of one number on the device."""

import ast

from cudamigrate.analysis.queries import Cargo, Move
from cudamigrate.transforms import move_model
from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work


def run(work: Work) -> None:
    for move in work.view.moves:
        if takes(work, move) and isinstance(node := move.cell.node, ast.Call):
            with work.change(move.file, node, "this number would be uploaded in every call") as draft:
                number = move.file.code(getattr(node.args[0], "elts", node.args)[0])
                code = f"{draft.torch}.full((1,), {number}, device={draft.device(move.device)})"
                draft.edits += draft.editor.alter(node, shapes.replaced_by(code))


def takes(work: Work, move: Move) -> bool:
    """Whether this rule makes the move. It is of `Tensor([0.5])` or `tensor([0.5])`, in a function."""
    birth, node = move.birth, move.cell.node
    if birth is None or birth.function not in ("Tensor", "tensor") or move.cargo is not Cargo.TENSOR or move.after:
        return False
    if birth.call.frame.function is None or len(move.chain) > 1:
        return False
    match node:
        case ast.Call(_, [ast.List([ast.Constant(float()) | ast.UnaryOp(ast.USub(), ast.Constant(float()))])], []):
            return work.allows(RULE.name, move.file, node)
    return False


RULE = Rule(
    name="device-fills",
    summary="Fill a constant of one number on the device, rather than upload it.",
    explanation="""\
An upload from ordinary memory makes the host wait, however small it is. `torch.full` sends its number along with the
kernel instead, and gives the same tensor.
""",
    before="""\
import torch


def penalty(out):
    return out.square() * torch.Tensor([0.5])


penalty(torch.nn.Linear(4, 1)(torch.ones(4))).backward()
""",
    after="""\
import torch


def penalty(out):
    return out.square() * torch.full((1,), 0.5, device=out.device)


penalty(torch.nn.Linear(4, 1)(torch.ones(4))).backward()
""",
    run=run,
    needs=(move_model.RULE,),
)
