"""torchvision's MultiScaleRoIAlign as one gather and one matrix product."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from torch_conformance.recipes.rcnn.constants import constant, for_areas, sizes

#: What torchvision's LevelMapper adds before it rounds down.
_LEVEL_EPSILON = 1e-6


def roi_align(
    pool: Any, features: Mapping[str, Tensor], boxes: Tensor, image_size: Sequence[int]
) -> Tensor:
    """What `pool` makes of `boxes`, from one image's feature maps `[channels, height, width]`.

    `image_size` is that of the batch before padding, from which torchvision infers the strides.
    """
    maps = [level for name, level in features.items() if name in pool.featmap_names]
    channels = sizes(maps[0])[0]
    grids = [sizes(level)[1:] for level in maps]
    # torchvision keeps the scales of the first image that it saw.
    scales = pool.scales or [2.0 ** round(math.log2(rows / image_size[0])) for rows, _ in grids]
    level = _levels(pool, for_areas(boxes), scales)

    # All levels are rows of one table, so that a box needs only its level's first row.
    table = torch.cat([level_map.reshape(channels, -1) for level_map in maps], 1).permute(1, 0)
    first_rows = np.cumsum([0] + [rows * columns for rows, columns in grids[:-1]])
    first_row = constant(first_rows, level).index_select(0, level)
    geometry = constant(np.column_stack([scales, grids]), boxes).index_select(0, level)
    scale, height, width = geometry[:, :1], geometry[:, 1:2], geometry[:, 2:]

    scaled = boxes * scale
    bins_y, bins_x = pool.output_size
    reach_y, reach_x = (pixels * max(scales) for pixels in image_size)
    ratio = pool.sampling_ratio
    y, y_weights = _taps(scaled[:, 1:2], scaled[:, 3:], height, bins_y, ratio, reach_y)
    x, x_weights = _taps(scaled[:, :1], scaled[:, 2:3], width, bins_x, ratio, reach_x)

    count = sizes(boxes)[0]
    down, across = (count, bins_y, 1, -1, 1), (count, 1, bins_x, 1, -1)
    row_starts = first_row[:, None, None] + y * width.long()[:, None]
    rows = row_starts.reshape(down) + x.reshape(across)
    weights = y_weights.reshape(down) * x_weights.reshape(across)
    cells = count * bins_y * bins_x
    # Not index_select, which torch-mlir lowers to TOSA with a constant for each element picked.
    samples = embedding(rows.reshape(cells, -1), table)
    pooled = torch.bmm(weights.reshape(cells, 1, -1), samples)
    return pooled.reshape(count, bins_y, bins_x, channels).permute(0, 3, 1, 2).contiguous()


def _levels(pool: Any, boxes: Tensor, scales: Sequence[float]) -> Tensor:
    """Each box's level of the pyramid: how many of the levels' least areas it reaches."""
    finest, coarsest = (round(-math.log2(scale)) for scale in (scales[0], scales[-1]))
    if coarsest - finest >= len(scales):
        raise ValueError(f"static-rcnn needs feature maps with no stride left out, not {scales}")
    octaves = np.arange(finest + 1, coarsest + 1) - pool.canonical_level - _LEVEL_EPSILON
    # Every box reaches the first entry, which keeps the table from being empty with a single level.
    least_areas = [-1.0, *(pool.canonical_scale * 2.0**octaves) ** 2]
    size = boxes[:, 2:] - boxes[:, :2]
    reached = size[:, :1] * size[:, 1:] >= constant([least_areas], boxes)
    return (reached.float().sum(1) - 1).long()


def _taps(
    start: Tensor, end: Tensor, extent: Tensor, bins: int, sampling_ratio: int, reach: float
) -> tuple[Tensor, Tensor]:
    """Along one axis, the pixels that each bin reads and their weights: `[boxes, bins, taps]`."""
    start, end, extent = start[:, None], end[:, None], extent[:, None]
    step = (end - start).clamp(min=1) / bins
    bin_numbers = np.arange(bins)[:, None]
    if sampling_ratio > 0:
        offsets = bin_numbers + (np.arange(sampling_ratio) + 0.5) / sampling_ratio
        position = start + step * constant(offsets[None], start)
        share: Tensor | float = 1 / sampling_ratio
    else:
        # A sample for each pixel of the bin: make room for the largest box, and weigh the rest 0.
        halves = constant(np.arange(math.ceil(reach / bins))[None, None] + 0.5, start)
        samples = step.ceil()
        position = start + step * (constant(bin_numbers[None], start) + halves / samples)
        share = (halves < samples).to(start.dtype) / samples
    weight = (position <= extent).to(start.dtype) * share
    last = extent - 1
    position = torch.minimum(position, last)
    low = position.floor()
    upper_weight = weight * (position - low)
    pixels = torch.cat([low, torch.minimum(low + 1, last)], 2)
    return pixels.long(), torch.cat([weight - upper_weight, upper_weight], 2)
