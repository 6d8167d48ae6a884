import torch

from torch_conformance import Case, Inputs


def build():
    layer = torch.nn.Linear(4, 2)
    layer.weight.data = torch.arange(8.0).reshape(2, 4) / 8 - 0.4
    layer.bias.data = torch.tensor([0.25, -0.5])
    example = torch.linspace(-1, 1, 12).reshape(3, 4)
    return Case(layer, [Inputs(example)], dynamic={"input": {0: "batch"}})
