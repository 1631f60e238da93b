import torch

model = torch.nn.Linear(2, 3)
scores = model(torch.ones(4, 2))
(scores @ scores.T).sum().backward()
wins = (scores > 0).long().float()
print(wins @ wins.T)
links = torch.tensor([[0, 1], [1, 1]])
print(links @ links, torch.histogram(torch.arange(4.0), bins=2).hist)
