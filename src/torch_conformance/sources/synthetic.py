"""Inputs for a model that brings none."""

from collections.abc import Sequence

import torch


def uniform(shape: Sequence[int], low: float, high: float, seed: int) -> torch.Tensor:
    noise = torch.rand(tuple(shape), generator=torch.Generator().manual_seed(seed))
    return low + (high - low) * noise


def pictures(shape: Sequence[int], seed: int, *, normalised: bool = True) -> torch.Tensor:
    """Blocks of colour under some noise: pooling makes any two images of pure noise alike."""
    *leading, height, width = shape
    blocks = uniform((*leading, 6, 6), 0, 0.8, seed)
    rows, columns = (torch.arange(size) * 6 // size for size in (height, width))
    values = blocks[..., rows[:, None], columns] + uniform(shape, 0, 0.2, seed + 1000)
    return 4 * values - 2 if normalised else values
