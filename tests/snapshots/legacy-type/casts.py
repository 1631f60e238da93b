import torch

model = torch.nn.Linear(2, 3)
scores = model(torch.ones(4, 2))
best = scores.argmax(1).type(torch.LongTensor)
precise = scores.type(torch.DoubleTensor)
keep = (scores > 0).type("torch.FloatTensor")
torch.nn.functional.cross_entropy(precise * keep + scores, best).backward()
