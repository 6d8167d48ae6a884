"""Bilinear resizing as a matrix product on each side, where the size is just a number in it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from torch_conformance.recipes.rcnn.constants import constant, sizes


def resized_size(transform: Any, size: Sequence[int]) -> list[int]:
    """The height and width to which a GeneralizedRCNNTransform brings an image."""
    if transform.fixed_size is not None:
        return list(reversed(transform.fixed_size))
    scale = min(transform.min_size[-1] / min(size), transform.max_size / max(size))
    return [math.floor(pixels * scale) for pixels in size]


def resize_and_pad(image: Tensor, size: Sequence[int], padded_size: Sequence[int]) -> Tensor:
    _, height, width = sizes(image)
    if [height, width] == list(size):
        return pad(image, (0, padded_size[1] - width, 0, padded_size[0] - height))
    down = constant(_resizing_matrix(height, size[0], padded_size[0]), image)
    across = constant(_resizing_matrix(width, size[1], padded_size[1]).T, image)
    return down @ (image @ across)


def _resizing_matrix(source: int, target: int, padded: int) -> NDArray[Any]:
    # In float32, as torch's kernel: far from the origin its rounding shows.
    centres = np.arange(target, dtype=np.float32) + 0.5
    position = np.clip(np.float32(source / target) * centres - 0.5, 0, source - 1)
    weights = np.maximum(1 - np.abs(position[:, None] - np.arange(source)), 0)
    return np.pad(weights, ((0, padded - target), (0, 0)))


def paste_masks(masks: Tensor, boxes: Tensor, image_size: Sequence[int]) -> Tensor:
    """Stretch square masks `[n, side, side]` over their boxes, giving `[n, 1, height, width]`."""
    side = sizes(masks)[-1]
    # torchvision frames each mask with a pixel of zeros, and grows its box to match.
    centre = (boxes[:, 2:] + boxes[:, :2]) * 0.5
    half = (boxes[:, 2:] - boxes[:, :2]) * 0.5 * ((side + 2) / side)
    grown = torch.cat([centre - half, centre + half], 1)
    whole = (grown.relu().floor() - (-grown).relu().floor())[:, :, None]
    down = _pasting_matrix(whole[:, 1:2], whole[:, 3:], image_size[0], side)
    across = _pasting_matrix(whole[:, :1], whole[:, 2:3], image_size[1], side)
    return torch.bmm(torch.bmm(down.permute(0, 2, 1), masks), across)[:, None]


def _pasting_matrix(first: Tensor, last: Tensor, pixels: int, side: int) -> Tensor:
    """`[n, side, pixels]`: how much of each mask pixel goes into each image pixel, on one axis."""
    pixel = constant(np.arange(pixels)[None, None], first)
    position = (side + 2) / (last - first + 1) * (pixel - first + 0.5) - 0.5
    within_frame = constant(np.arange(1, side + 1)[None, :, None], first)
    return torch.relu(1 - (position - within_frame).abs())
