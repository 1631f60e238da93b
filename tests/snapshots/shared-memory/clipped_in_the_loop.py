import torch

model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
weights = model.weight.data.numpy()
for step in range(3):
    model(torch.ones(2)).square().backward()
    optimizer.step()
    weights[weights < 0] = 0
