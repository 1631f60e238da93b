import numpy as np
import torch
from torch import nn


class Trace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        square = x.detach().numpy() @ x.detach().numpy()
        ctx.save_for_backward(torch.from_numpy(square).to(torch.get_default_dtype()))
        return torch.as_tensor(np.trace(square))

    @staticmethod
    def backward(ctx, gradient):
        (square,) = ctx.saved_tensors
        return gradient * square.t()


model = nn.Linear(2, 2)
scores = model(torch.ones(2, 2))
Trace.apply(scores).backward()
lengths = np.linalg.norm(scores.detach(), axis=-1, keepdims=True)
print(scores.detach() / (lengths + 1e-9) * np.log1p(lengths))
