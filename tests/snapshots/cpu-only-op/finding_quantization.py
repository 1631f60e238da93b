import torch

model = torch.nn.Sequential(torch.nn.Linear(2, 1))
model(torch.ones(1, 2)).backward()
small = torch.quantization.quantize_dynamic(model, {torch.nn.Linear})
print(small(torch.ones(1, 2)))
