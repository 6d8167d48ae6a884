import torch


class Branch(torch.nn.Module):
    def forward(self, x):
        return x + 1 if x.sum() > 0 else x * 3


def linear():
    return torch.nn.Linear(4, 2), (torch.randn(3, 4),)


def branch():
    return Branch(), (torch.rand(4),)


def unchanged(module):
    return module
