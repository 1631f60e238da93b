import heapq

import torch

LOSSES = {}


def register(function):
    LOSSES[function.__name__] = function
    return function


@register
def shifted(out):
    return (out + torch.ones(2)).sum()


class Task:
    by_name = {}
    all = []

    def __init_subclass__(cls):
        Task.all.append(cls)

    @classmethod
    def named(cls, name):
        def add(task):
            cls.by_name[name] = task
            return task

        return add

    def penalty(self, kind, out):
        return getattr(self, f"penalty_{kind}")(out)

    def penalty_scaled(self, out):
        return (out * torch.full((2,), 0.5)).sum()


@Task.named("ones")
class Ones(Task):
    def batch(self):
        return torch.ones(2)


class Zeros(Task):
    def batch(self):
        return torch.zeros(2)

    def fresh(self):
        return type(self)()


model = torch.nn.Linear(2, 2)
waiting = []
heapq.heappush(waiting, (0, torch.arange(2.0)))
LOSSES["shifted"](model(Task.by_name["ones"]().batch())).backward()
for kind in Task.all:
    kind().penalty("scaled", model(kind().batch())).backward()
(model(Zeros().fresh().batch()) * heapq.heappop(waiting)[1]).sum().backward()
