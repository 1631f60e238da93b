import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader


def collate(rows):
    words, labels = zip(*rows)
    return {"words": pad_sequence(words), "lengths": torch.tensor([len(w) for w in words])}, torch.tensor(labels)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.rnn = nn.Embedding(9, 3), nn.GRU(3, 2)

    def forward(self, batch):
        lengths, order = batch["lengths"].sort(descending=True)
        out, _ = self.rnn(pack_padded_sequence(self.embed(batch["words"][:, order]), lengths))
        out, sizes = pad_packed_sequence(out)
        last = out.gather(0, (sizes - 1).view(1, -1, 1).expand(1, -1, 2))[0]
        return (last + out.sum(0) / lengths.unsqueeze(1))[order.argsort()]


net = Net()
for batch, labels in DataLoader([(torch.arange(n), n % 2) for n in range(1, 5)], 2, collate_fn=collate):
    F.cross_entropy(net(batch), labels).backward()
