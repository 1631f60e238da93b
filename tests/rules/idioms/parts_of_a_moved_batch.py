import numpy as np
import torch
from torch import nn
import pickle

from torch.utils.data import DataLoader

rows = pickle.loads(pickle.dumps([(torch.ones(3), 0)] * 4))
model = nn.Linear(3, 2)
for images, labels in DataLoader(rows, batch_size=2):
    model(images).sum().backward()
    print(images[0].numpy(), [np.asarray(image) for image in images])
