"""Models so plain that a route on which both fail does not work at all."""

import torch
from torch import nn


def linear() -> tuple[nn.Module, tuple[torch.Tensor]]:
    return nn.Linear(8, 8).eval(), (torch.randn(2, 8),)


def convolution() -> tuple[nn.Module, tuple[torch.Tensor]]:
    return nn.Conv2d(3, 4, 1).eval(), (torch.randn(1, 3, 4, 4),)
