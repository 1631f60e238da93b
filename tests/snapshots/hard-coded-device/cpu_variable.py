import torch

dev = torch.device('cpu')
model = torch.nn.Linear(2, 1).to(dev)
model(torch.ones(2, device=dev)).backward()
