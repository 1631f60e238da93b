import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = torch.nn.Linear(2, 1).to(device)
history = torch.zeros(3)
for step in range(3):
    y = model(torch.ones(2, device=device))
    loss = (y - torch.ones_like(y) + y.new_zeros(1)).sum() * torch.tensor(0.5)
    loss.backward()
    history[step] = loss.item()
print(history.numpy())
