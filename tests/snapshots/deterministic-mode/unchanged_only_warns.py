import torch

torch.use_deterministic_algorithms(True, warn_only=True)
model = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 3), torch.nn.AdaptiveAvgPool2d(2))
model(torch.ones(1, 1, 9, 9)).sum().backward()
