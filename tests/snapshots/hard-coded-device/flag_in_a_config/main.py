import torch
from config import USE_CUDA, WIDTH

model, x = torch.nn.Linear(WIDTH, 1), torch.ones(WIDTH)
if USE_CUDA:
    model, x = model.cuda(), x.cuda()
model(x).backward()
