"""Sizes and tables that are fixed at export, whichever exporter is watching."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def sizes(tensor: Tensor) -> list[int]:
    """The shape as numbers: under torch.jit.trace, `shape` holds traced tensors."""
    return [int(size) for size in tensor.shape]


def for_areas(boxes: Tensor) -> Tensor:
    """In float16, the area of a box over 255 pixels square overflows."""
    return boxes.float() if boxes.element_size() < 4 else boxes


def constant(values: Any, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """A list or NumPy array as one constant of the graph, where torch's factories would be ops.

    Thresholds go through here too: compared with a Python float, a tensor is widened to float64
    on the way to TOSA.
    """
    dtype = dtype or like.dtype
    # Narrowed here: a float64 array would stay in the program, behind a cast.
    kind = np.float32 if dtype.is_floating_point else np.int64
    tensor = torch.from_numpy(np.array(values, kind, order="C"))
    fits = tensor.dtype == dtype and tensor.device == like.device
    return tensor if fits else tensor.to(like.device, dtype)
