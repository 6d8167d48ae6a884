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


def sounds(count: int, samples: int, rate: int, seed: int) -> torch.Tensor:
    """Roughly a voice: a wavering pitch with overtones, in syllables, over a little noise."""
    time = torch.arange(samples) / rate
    pitch = uniform((count, 1, 1), 100, 240, seed)
    phase = 2 * torch.pi * pitch * (time + 0.01 * (7 * time).sin())
    overtones = torch.arange(1, 13)[:, None]
    voice = (
        uniform((count, 12, 1), 0, 0.3, seed + 1000) * (overtones * phase).sin() / overtones
    ).sum(1)
    return voice * (10 * time).sin().abs() + uniform((count, samples), -0.01, 0.01, seed + 2000)
