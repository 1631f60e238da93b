import torch
import torch.multiprocessing as mp


class Worker(mp.Process):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def run(self):
        self.model(torch.ones(2)).sum().backward()


model = torch.nn.Linear(2, 1)
model.share_memory()
Worker(model).start()
