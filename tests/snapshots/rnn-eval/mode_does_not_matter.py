import torch

model = torch.nn.LSTM(2, 3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(2):
    model.eval()
    out, _ = model(torch.ones(4, 1, 2))
    model.train()
    out.square().mean().backward()
    optimizer.step()
