import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
import scipy.sparse as sp


def to_sparse(matrix):
    matrix = matrix.tocoo().astype(np.float32)
    indices = torch.from_numpy(np.vstack((matrix.row, matrix.col)).astype(np.int64))
    return torch.sparse_coo_tensor(indices, torch.from_numpy(matrix.data), torch.Size(matrix.shape))


def load():
    graph = dict()
    graph["adjacency"] = to_sparse(sp.eye(4))
    graph["features"] = torch.FloatTensor(np.eye(4))
    return graph, torch.LongTensor([0, 1, 0, 1]), torch.LongTensor(range(3))


class Convolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.FloatTensor(4, 2))
        self.weight.data.uniform_(-1, 1)

    def forward(self, adjacency, features):
        return torch.spmm(adjacency, torch.mm(features, self.weight))


graph, labels, known = load()
out = Convolution()(**graph)
F.nll_loss(out[known], labels[known]).backward()
print(out.max(1)[1].type_as(labels).eq(labels).double().sum())
