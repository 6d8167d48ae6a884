"""Sizes and tables that are fixed at export, whichever exporter is watching."""

from typing import Any

import torch
from torch import Tensor


def sizes(tensor: Tensor) -> list[int]:
    """The shape as numbers: under torch.jit.trace, `shape` holds traced tensors."""
    return [int(size) for size in tensor.shape]


def constant(values: Any, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """A list or NumPy array as one constant of the graph, where torch's factories would be ops."""
    return torch.tensor(values, dtype=dtype or like.dtype, device=like.device)
