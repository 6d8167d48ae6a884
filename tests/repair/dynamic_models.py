"""Small models with dynamic sizes, each with one thing that a route gets wrong."""

import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

from torch_conformance import Case, Inputs

BATCH = Dim("batch", min=1, max=3)


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def _on_images(function, side=7):
    height, width = (Dim(name, min=4, max=16) for name in ("height", "width"))
    inputs = [Inputs(torch.randn(2, 4, side, 9))]
    return Case(Calling(function).eval(), inputs, dynamic={"x": {0: BATCH, 2: height, 3: width}})


def _on_sequences(function, longest=4):
    sizes = {0: BATCH, 1: Dim("length", min=1, max=longest)}
    return Case(Calling(function).eval(), [Inputs(torch.randn(2, 3, 4))], dynamic={"x": sizes})


def pooled():
    return _on_images(lambda x: F.adaptive_avg_pool2d(x, 3))


def arithmetic():
    def function(x):
        height, width = x.shape[2:]
        scale = -height % 3 + math.ceil(width / 2) + torch.sym_int(height * 0.5)
        return x * scale + torch.sym_max(height, 8), x[..., : width // 2] * 2

    return _on_images(function)


def shrunk_to_one():
    return _on_images(nn.Sequential(nn.Conv2d(4, 2, 1, stride=4), nn.BatchNorm2d(2)), side=4)


def linear():
    return _on_sequences(nn.Linear(4, 3))


def convolved():
    layer = nn.Conv1d(4, 2, 1)
    return _on_sequences(nn.Sequential(Calling(lambda x: x.mT), layer))


def windowed():
    def function(x):
        return x.reshape(-1, 2, 3, 2, 3, 2).permute(0, 2, 1, 4, 3, 5).sin().flatten(1)

    return Case(Calling(function).eval(), [Inputs(torch.randn(2, 72))], dynamic={"x": {0: BATCH}})


def unsorted():
    def function(x):
        rows = x.flatten(0, 1)
        return torch.empty_like(rows).index_copy_(0, torch.arange(rows.shape[0]), rows).sigmoid()

    return _on_sequences(function)


def scaled_by_length():
    scaled = Calling(lambda x: x * (2 if x.shape[1] % 3 else 3) + x.new_ones(x.shape))
    return _on_sequences(scaled, longest=8)


def gated():
    return _on_sequences(lambda x: torch.mul(*x.chunk(2, -1)))


def unbounded():
    return _on_sequences(nn.ReLU(), longest=None)


def recurrent():
    return _on_sequences(nn.LSTM(4, 2, batch_first=True, bidirectional=True))


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))

    def forward(self, x):
        return self.total.add_(x) * 2


def total():
    return Total().eval(), (torch.randn(3),)
