import sys

sys.path.insert(0, "mixture")
import mixture
import numpy as np
import torch

mean = torch.nn.Linear(2, 2)(torch.ones(2))
mean.sum().backward()
print(np.argmax(mixture.sample(mean)))
