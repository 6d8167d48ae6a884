"""Anchors and the arithmetic of boxes, which are rows of left, top, right and bottom."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torch_conformance.recipes.rcnn.constants import constant


def anchor_grid(
    cell_anchors: NDArray[Any], grid: Sequence[int], padded_size: Sequence[int]
) -> NDArray[Any]:
    """One level's anchors, ordered by row, column and shape."""
    rows, columns = (
        np.arange(cells) * (pixels // cells)
        for cells, pixels in zip(grid, padded_size, strict=True)
    )
    x, y = np.meshgrid(columns, rows)
    anchors: NDArray[Any] = np.stack([x, y, x, y], -1).reshape(-1, 1, 4) + cell_anchors
    return anchors.reshape(-1, 4)


def decode(deltas: Tensor, boxes: Tensor, coder: Any, image_size: Sequence[int]) -> Tensor:
    """Move `boxes` by `deltas` as torchvision's BoxCoder does, and clip them to the image."""
    size = boxes[..., 2:] - boxes[..., :2]
    deltas = deltas / constant(coder.weights, deltas)
    centre = deltas[..., :2] * size + (boxes[..., :2] + 0.5 * size)
    half = 0.5 * deltas[..., 2:].clamp(max=coder.bbox_xform_clip).exp() * size
    height, width = image_size
    moved = torch.cat([centre - half, centre + half], -1)
    return torch.minimum(moved.relu(), constant([width, height, width, height], moved))


def large_enough(boxes: Tensor, min_size: float) -> Tensor:
    size = boxes[..., 2:] - boxes[..., :2]
    return torch.minimum(size[..., 0], size[..., 1]) >= constant([min_size], size)
