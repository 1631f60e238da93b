import torch

model = torch.nn.GRU(2, 3, num_layers=2, dropout=0.5)
x = torch.ones(4, 1, 2)
for epoch in range(2):
    model.train()
    model(x)[0].sum().backward()
    model.eval()
    with torch.no_grad():
        print(model(x)[0].sum())
