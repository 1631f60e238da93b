import torch
from torch.nn.utils.rnn import pack_padded_sequence

embed, gru = torch.nn.Embedding(5, 3), torch.nn.GRU(3, 4, batch_first=True)
tokens = torch.tensor([[1, 2, 3], [4, 1, 0]])
lengths = (tokens != 0).sum(1)
_, state = gru(pack_padded_sequence(embed(tokens), lengths, batch_first=True))
state.sum().backward()
