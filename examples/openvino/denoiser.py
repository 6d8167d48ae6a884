"""A model with an op that OpenVINO has no conversion rule for."""

import torch
from torch import nn


def build():
    model = nn.Sequential(nn.Conv1d(1, 8, 5), nn.Softshrink(0.2), nn.ConvTranspose1d(8, 1, 5))
    return model.eval(), (torch.randn(2, 1, 32),)
