import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def train(model):
    model.to(device)
    model(torch.ones(2, device=device)).backward()


train(torch.nn.Linear(2, 1))
