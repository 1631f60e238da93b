"""Tell the functions of PyTorch that iterate over a loader where its batches must go."""

from cudamigrate.analysis.syntax import dotted
from cudamigrate.transforms import move_model
from cudamigrate.transforms.editing import shapes
from cudamigrate.transforms.editing.editor import Uneditable
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work


def run(work: Work) -> None:
    view = work.view
    for call in view.calls_to("torch.optim.swa_utils.update_bn"):
        model = call.argument(1, "model")
        if model is None or call.argument(2, "device") is not None or call.double_stars or call.stars:
            continue
        known = view.originals_in(model)  # None are known of a model that comes from a file.
        is_moved = any(map(view.module_on_device, known)) if known else view.is_ported(call.frame.file)
        if call.frame.live and not is_moved:
            continue
        with work.change(call.frame.file, call.node, "`update_bn` takes the batches from the loader itself") as draft:
            device, name = view.device_at(call.node, call.frame), dotted(call.argument_node(1, "model"))
            if not call.written or (device is None and name is None):
                raise Uneditable("the model's device cannot be named here")
            code = draft.device(device) if device else f"next({name}.parameters()).device"
            draft.edits += draft.editor.alter(call.node, shapes.with_argument(f"device={code}"))


RULE = Rule(
    name="device-argument",
    summary="Give `update_bn` the device of its model.",
    explanation="""\
`swa_utils.update_bn` has a loop over the loader inside it, so no line of the program can move those batches. It moves
them itself if it is given a `device`.
""",
    before="""\
import torch
from torch.optim.swa_utils import update_bn

model = torch.nn.BatchNorm1d(2)
update_bn([torch.ones(4, 2)], model)
""",
    after="""\
import torch
from torch.optim.swa_utils import update_bn

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

model = torch.nn.BatchNorm1d(2)
update_bn([torch.ones(4, 2)], model, device=device)
""",
    run=run,
    needs=(move_model.RULE,),
)
