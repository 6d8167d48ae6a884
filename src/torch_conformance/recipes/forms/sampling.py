"""Forms of lookups, and of sampling between the pixels of an image or a volume."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torch_conformance.recipes.forms.indexing import take_rows
from torch_conformance.recipes.forms.tools import Op, as_tensor, between, call, name_of, positions

_NEAREST, _BICUBIC = 1, 2
_ZEROS, _REFLECTION = 0, 2


def lookup_in_copy(op: Op, x: Tensor, *rest: Any) -> Any:
    """A concatenation is the one copy that no compiler takes away."""
    is_vector = sum(size != 1 for size in x.shape) == 1
    if not is_vector or x.dim() > (1 if name_of(op) == "index" else 2):
        return NotImplemented
    dim = int(x.shape[0] == 1)
    if x.dim() == 2 and rest[0] % 2 != dim:
        return NotImplemented
    if name_of(op) == "index":
        [[index]] = rest
        if index.dtype in (torch.bool, torch.uint8):
            return NotImplemented
        rest = ([torch.where(index < 0, index + x.shape[0], index)],)
    return call(op, [torch.cat([x, x], dim), *rest])


def _sampled(
    x: Tensor, sample: Tensor, places: Sequence[Tensor], *, nearest: bool = False
) -> Tensor:
    """`x[sample, :, *places]` with the channels last, and zero outside the image."""
    channels, sizes = x.shape[1], x.shape[2:]
    table, total = x.movedim(1, -1).reshape(-1, channels), as_tensor(0, x)
    lows = [one.round() if nearest else one.floor() for one in places]
    for corner in itertools.product((0,) if nearest else (0, 1), repeat=len(sizes)):
        rows, weight, inside = sample, as_tensor(1, x), None
        for place, low, size, step in zip(places, lows, sizes, corner, strict=True):
            pixel = low + step
            is_inside = torch.logical_and(pixel >= as_tensor(0, x), pixel < as_tensor(size, x))
            inside = is_inside if inside is None else torch.logical_and(inside, is_inside)
            rows = rows * size + torch.where(is_inside, pixel, as_tensor(0, x)).long()
            weight = weight * (
                1 + (place - place) if nearest else place - low if step else low + 1 - place
            )
        assert inside is not None
        values = take_rows(table, rows).reshape(*rows.shape, channels)
        total = total + torch.where(inside[..., None], values, as_tensor(0, x)) * weight[..., None]
    return total


def _reflected(place: Tensor, low: float, span: Any) -> Tensor:
    period = as_tensor(span, place) * 2
    period = torch.where(period > 0, period, as_tensor(1, place))
    distance = (place - low).abs()
    distance = distance - (distance / period).floor() * period
    return torch.minimum(distance, period - distance) + low


def grid_by_lookup(op: Op, x: Tensor, grid: Tensor, mode: int, padding: int, corners: bool) -> Any:
    if mode == _BICUBIC:
        return NotImplemented
    points, places = grid.reshape(grid.shape[0], -1, grid.shape[-1]), []
    for axis, size in enumerate(x.shape[2:]):
        share = points[..., -1 - axis] + 1
        place = share / 2 * (size - 1) if corners else (share * size - 1) / 2
        if padding == _REFLECTION:
            place = _reflected(place, 0, size - 1) if corners else _reflected(place, -0.5, size)
        places.append(place if padding == _ZEROS else between(place, 0, size - 1) + (share - share))
    found = _sampled(x, positions(x.shape[0], x)[:, None], places, nearest=mode == _NEAREST)
    return found.transpose(1, 2).reshape(*x.shape[:2], *grid.shape[1:-1])


def regions_by_lookup(
    op: Op,
    x: Tensor,
    boxes: Tensor,
    scale: float,
    height: int,
    width: int,
    ratio: int,
    aligned: bool,
) -> Any:
    if ratio <= 0:
        # The number of samples then follows each box's size.
        return NotImplemented
    corners, places, kept = boxes[:, 1:] * scale - 0.5 * aligned, [], []
    for column, bins, size in ((1, height, x.shape[2]), (0, width, x.shape[3])):
        start, end = corners[:, column, None], corners[:, column + 2, None]
        extent = end - start if aligned else torch.maximum(end - start, as_tensor(1, x))
        place = start + extent / bins * ((positions(bins * ratio, x, x.dtype) + 0.5) / ratio)
        place = place.unsqueeze(1 + column)
        kept.append(torch.logical_and(place >= as_tensor(-1, x), place <= as_tensor(size, x)))
        places.append(between(place, 0, size - 1) + (place - place))
    found = _sampled(x, boxes[:, :1, None].long(), torch.broadcast_tensors(*places))
    found = found * torch.logical_and(*kept).to(x.dtype)[..., None]
    found = found.reshape(-1, ratio, width * ratio, x.shape[1]).sum(1)
    found = found.reshape(-1, ratio, x.shape[1]).sum(1) / math.pow(ratio, 2)
    return found.reshape(-1, height, width, x.shape[1]).permute(0, 3, 1, 2)
