import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from models import ClipNet


def train(model, loader, optimizer):
    xent = nn.CrossEntropyLoss().cuda()
    model.train()
    for clips, ids in loader:
        clips, ids = clips.cuda(), ids.cuda()
        logits, embedding = model(clips)
        loss = xent(logits, ids) + 0.05 * embedding.pow(2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print("loss {:.6f}".format(loss.item()))


def main():
    torch.manual_seed(1)
    ids = torch.arange(24) % 4
    clips = torch.randn(24, 5, 3, 8, 8) + ids.view(-1, 1, 1, 1, 1) * 0.5
    loader = DataLoader(TensorDataset(clips, ids), batch_size=6, shuffle=True)
    model = ClipNet(num_ids=4)
    model = nn.DataParallel(model).cuda()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(2):
        train(model, loader, optimizer)


if __name__ == "__main__":
    main()
