from torch import nn


class Shallow(nn.Linear):
    def __init__(self):
        super().__init__(2, 1)


class Deep(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(2, 2), Shallow())


def build(name):
    return {"shallow": Shallow, "deep": Deep}[name]()
