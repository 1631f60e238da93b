from multiprocessing import Pool

import torch


def simulate(seed):
    return [seed * 0.5, 1.0]


with Pool(2) as pool:
    rows = pool.map(simulate, range(4))
torch.nn.Linear(2, 1)(torch.tensor(rows)).sum().backward()
