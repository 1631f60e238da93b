import torch
from torch import nn

model = nn.Linear(2, 1)
model(torch.ones(2)).backward()
torch.save(model, 'whole.pt')
torch.save({'weights': model.state_dict()}, 'state.pt')
with open('state.pt', 'rb') as file:
    model.load_state_dict(torch.load(file)['weights'])
twin = torch.load(
    'whole.pt',
    weights_only=False,
)
twin(torch.ones(2)).backward()
