"""Run on the host what CUDA cannot."""

from cudamigrate.transforms.editing.moves import write_host_copy
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work


def run(work: Work) -> None:
    for copy in work.decisions.host_copies:
        if copy.border.cpu_only:
            write_host_copy(work, copy, f"{copy.border.what} takes only tensors on the host")
    for name in ("torch.quantization.quantize_dynamic", "torch.ao.quantization.quantize_dynamic"):
        for call in work.facts.calls.get(name, ()):
            models = call.args[0].values if call.args else ()
            if any(model in work.analysis.models.covered for model in models):
                reason = "dynamically quantized layers run only on the CPU, and this model is on the device"
                work.finding(
                    call.frame.file, call.node, reason, "quantize `model.cpu()`, and give it tensors on the host"
                )


RULE = Rule(
    name="cpu-only-op",
    summary="Run operations that CUDA lacks on the host.",
    explanation="""\
CUDA has no `apply_`, `histogram` or product of integer matrices. It refuses a host `torch.Generator`, and wants the
lengths of `pack_padded_sequence` on the host. A distribution made of plain numbers computes there too. Their
operands are copied to the host, which keeps every bit and the order of the draws, and `move-tensor` brings the
result back if it is needed.
""",
    before="""\
import torch

model = torch.nn.Linear(2, 5)
scores = model(torch.ones(3, 2)).detach()
print(torch.histogram(scores, bins=4))
print((scores > 0).long() @ (scores > 0).long().T)
""",
    after="""\
import torch

model = torch.nn.Linear(2, 5)
scores = model(torch.ones(3, 2)).detach()
print(torch.histogram(scores.cpu(), bins=4))
print((scores > 0).long().cpu() @ (scores > 0).long().T.cpu())
""",
    run=run,
)
