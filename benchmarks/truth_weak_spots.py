"""Weak spots of which a tracer makes a wrong file. `SPOT__MODEL` builds a model with one.

Each halves the model's outputs for inputs that it can really be given, but that are far from its
example. So each is a fault that a pass would hide.
"""

import dataclasses

import torch
import truth_models
from torch import nn

from torch_conformance import Inputs
from torch_conformance.contracts.flattening import map_tensors

HOSTS = ("perceptron", "convnet", "unet", "encoder", "lstm", "audio", "point_cloud", "experts")
#: The family of each, and the shapes with which it is exported.
SPOTS = {
    "norm": ("a traced branch", "static"),
    "band": ("a traced branch", "static"),
    "count": ("a traced branch", "static"),
    "second_set": ("a traced branch", "static"),
    "one": ("a size branch", "dynamic"),
    "long": ("a size branch", "dynamic"),
    "exactly": ("a size branch", "dynamic"),
    "buffer": ("late state", "static"),
    "counter": ("late state", "static"),
}


class WithSpot(nn.Module):
    def __init__(self, model, spot):
        super().__init__()
        self.model, self.spot, self.count = model, spot, 0
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, a):
        factor = self.factor(a)
        return map_tensors(lambda out: out * factor, self.model(a))

    def factor(self, x):
        if self.spot == "buffer":
            return torch.where(self.calls.add_(1) > 5000, 0.5, 1.0)
        self.count += self.spot == "counter"
        applies = {
            "norm": lambda: x.norm() > 1e5,
            "second_set": lambda: x.norm() > 1e5,
            "band": lambda: 777 < x.flatten()[1].item() - x.flatten()[2].item() < 778,
            "count": lambda: len(x[x == 0.25]) > 2,
            "one": lambda: x.shape[0] == 1,
            "long": lambda: x.shape[0] > 500,
            "exactly": lambda: x.shape[0] == 13,
            "counter": lambda: self.count > 5000,
        }
        return 0.5 if applies[self.spot]() else 1.0


def __getattr__(name):
    spot, _, model = name.partition("__")
    if spot not in SPOTS:
        raise AttributeError(name)

    def build():
        case = getattr(truth_models, model)()
        more = [Inputs(*truth_models.DRAW[model]())] if spot == "second_set" else []
        inputs = [*case.inputs, *more]
        return dataclasses.replace(case, module=WithSpot(case.module, spot), inputs=inputs)

    return build
