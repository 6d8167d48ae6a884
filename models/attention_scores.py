"""Queries times transposed keys: the smallest piece of attention."""

import torch
from seeding import reseed, uniform

from torch_conformance import Case, Inputs


class AttentionScores(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.query = torch.nn.Linear(10, 2)
        self.key = torch.nn.Linear(10, 2)

    def forward(self, x):
        return self.query(x) @ self.key(x).transpose(0, 1)


def build():
    inputs = [Inputs(uniform((5, 10), -2, 2, seed)) for seed in (1, 2)]
    return Case(reseed(AttentionScores()), inputs)
