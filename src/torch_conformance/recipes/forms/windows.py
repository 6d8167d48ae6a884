"""Forms of pooling and convolution."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from torch_conformance.recipes.forms.tools import (
    Op,
    as_tensor,
    aten,
    axis_count,
    call,
    extreme,
    filled,
    is_nan,
    joined,
    named,
    per_axis,
    positions,
    strided,
)


def _taps(
    x: Tensor, dim: int, count: int, window: Sequence[int], value: Any = 0
) -> Iterator[Tensor]:
    """For each place in a window, what `count` windows along `dim` have there."""
    size, stride, padding, dilation = window
    span = (count - 1) * stride + (size - 1) * dilation + 1
    beyond = span - padding - x.shape[dim]
    # Where it depends on a dynamic size, the most that any size needs.
    x = filled(
        x, dim, padding, max(beyond, 0) if isinstance(beyond, int) else padding + stride, value
    )
    return (strided(x, dim, tap * dilation, count, stride) for tap in range(size))


def _pool_windows(op: Op, values: dict[str, Any]) -> dict[int, tuple[int, ...]]:
    """By dimension, counted from the end: the size, stride, padding and dilation."""
    axes, size = axis_count(op), values["kernel_size"]
    settings = (size, values["stride"] or size, values["padding"], values.get("dilation", 1))
    return dict(enumerate(zip(*(per_axis(one, axes) for one in settings), strict=True), -axes))


def max_pool_by_slices(op: Op, *args: Any) -> Any:
    values, result = named(op, args), call(op, args)
    x, windows = values["self"], _pool_windows(op, values)
    lowest = extreme(x.dtype, largest=False)
    if isinstance(result, Tensor):
        for dim, window in windows.items():
            x = functools.reduce(torch.maximum, _taps(x, dim, result.shape[dim], window, lowest))
        return x
    grid = x.shape[-len(windows) :]
    place = positions(math.prod(grid), x).reshape(grid)
    # The last dimension first, so that of equal values the first in memory wins, as in PyTorch.
    for dim, window in reversed(windows.items()):
        count = result[0].shape[dim]
        taps = zip(
            _taps(x, dim, count, window, lowest), _taps(place, dim, count, window, -1), strict=True
        )
        x, place = next(taps)
        for tap, where in taps:
            better = torch.logical_or(tap > x, place < as_tensor(0, place))
            better = torch.logical_or(better, is_nan(tap)) if x.is_floating_point() else better
            x, place = torch.maximum(x, tap), torch.where(better, where, place)
    return x, place.expand(x.shape)


def average_pool_by_slices(op: Op, *args: Any) -> Any:
    values, result = named(op, args), call(op, args)
    x = values["self"]
    if not x.is_floating_point():
        return NotImplemented
    divisor = torch.ones((), dtype=x.dtype, device=x.device)
    for dim, window in _pool_windows(op, values).items():
        size, stride, padding, _ = window
        counted = padding if values["count_include_pad"] else 0
        starts = positions(result.shape[dim], x) * stride - padding
        widths = (starts + size).clamp(max=x.shape[dim] + counted) - starts.clamp(min=-counted)
        divisor = divisor.unsqueeze(-1) * widths
        x = functools.reduce(torch.add, _taps(x, dim, result.shape[dim], window))
    return x / (values.get("divisor_override") or divisor)


def _spread(x: Tensor, dim: int, stride: int) -> Tensor:
    """Put `stride - 1` zeros between neighbours."""
    if stride == 1:
        return x
    size, shape = x.shape[dim], list(x.shape)
    shape[dim] = size * stride
    blocks = filled(x.reshape(math.prod(x.shape[: dim + 1]), 1, -1), 1, 0, stride - 1)
    return blocks.reshape(shape).narrow(dim, 0, (size - 1) * stride + 1)


def fold_by_sums(op: Op, x: Tensor, sizes: Any, *settings: Any) -> Any:
    kernel, dilation, padding, stride = (per_axis(one, 2) for one in settings)
    reach = [(k - 1) * d for k, d in zip(kernel, dilation, strict=True)]
    counts = [(sizes[at] + 2 * padding[at] - reach[at] - 1) // stride[at] + 1 for at in (0, 1)]
    patches = x.reshape(-1, kernel[0] * kernel[1], *counts)
    terms = []
    for number, tap in enumerate(itertools.product(*map(range, kernel))):
        term = patches[:, number]
        for at in (0, 1):
            term = _spread(term, at + 1, stride[at])
            before = tap[at] * dilation[at]
            term = filled(
                term, at + 1, before, sizes[at] + 2 * padding[at] - before - term.shape[at + 1]
            )
        terms.append(term)
    total = functools.reduce(torch.add, terms)
    inside = total.narrow(1, padding[0], sizes[0]).narrow(2, padding[1], sizes[1])
    return inside.reshape(*x.shape[:-2], -1, *sizes)


class _Convolution:
    """The arguments of `aten.convolution`, with a number for every axis."""

    def __init__(self, args: Sequence[Any]) -> None:
        self.x, self.weight, self.bias = args[:3]
        self.axes = self.weight.dim() - 2
        self.stride, self.padding, self.dilation = (per_axis(one, self.axes) for one in args[3:6])
        self.transposed, self.groups = args[6], args[8]
        self.output_padding = per_axis(args[7], self.axes)

    def run(self, **changes: Any) -> Tensor:
        names = ["x", "weight", "bias", "stride", "padding", "dilation", "transposed"]
        names += ["output_padding", "groups"]
        result: Tensor = aten.convolution(*((vars(self) | changes)[name] for name in names))
        return result


def transposed_as_plain(op: Op, *args: Any) -> Any:
    conv = _Convolution(args)
    if not conv.transposed:
        return NotImplemented
    x, kernel = conv.x, conv.weight.shape[2:]
    for at, size in enumerate(kernel):
        border = conv.dilation[at] * (size - 1) - conv.padding[at]
        x = filled(
            _spread(x, at + 2, conv.stride[at]), at + 2, border, border + conv.output_padding[at]
        )
    weight = conv.weight.reshape(conv.groups, -1, conv.weight.shape[1], math.prod(kernel))
    weight = weight.flip(-1).transpose(1, 2).reshape(-1, weight.shape[1], *kernel)
    zeros, ones = [0] * conv.axes, [1] * conv.axes
    return conv.run(
        x=x, weight=weight, stride=ones, padding=zeros, transposed=False, output_padding=zeros
    )


def convolution_in_2d(op: Op, *args: Any) -> Any:
    conv = _Convolution(args)
    if conv.axes == 2 or conv.transposed:
        return NotImplemented
    if conv.axes == 1:
        settings = {"stride": 1, "padding": 0, "dilation": 1, "output_padding": 0}
        changes = {name: [first, *vars(conv)[name]] for name, first in settings.items()}
        return conv.run(x=conv.x.unsqueeze(2), weight=conv.weight.unsqueeze(2), **changes).squeeze(
            2
        )
    depth = conv.run().shape[2]
    window = (conv.weight.shape[2], conv.stride[0], conv.padding[0], conv.dilation[0])
    flat = {
        name: vars(conv)[name][1:] for name in ("stride", "padding", "dilation", "output_padding")
    }
    planes = [
        conv.run(
            x=tap.transpose(1, 2).flatten(0, 1),
            weight=conv.weight[:, :, at],
            bias=None if at else conv.bias,
            **flat,
        )
        for at, tap in enumerate(_taps(conv.x, 2, depth, window))
    ]
    return functools.reduce(torch.add, planes).unflatten(0, (-1, depth)).transpose(1, 2)


def convolution_by_group(op: Op, *args: Any) -> Any:
    conv = _Convolution(args)
    if not 1 < conv.groups <= 32:
        return NotImplemented
    biases = [None] * conv.groups if conv.bias is None else conv.bias.chunk(conv.groups)
    parts = zip(conv.x.chunk(conv.groups, 1), conv.weight.chunk(conv.groups), biases, strict=True)
    return torch.cat([conv.run(x=x, weight=w, bias=b, groups=1) for x, w, b in parts], 1)


def convolution_by_matmul(op: Op, *args: Any) -> Any:
    conv = _Convolution(args)
    if conv.transposed:
        return NotImplemented
    shape, taps = conv.run().shape, [conv.x]
    for at in range(conv.axes):
        window = (conv.weight.shape[at + 2], conv.stride[at], conv.padding[at], conv.dilation[at])
        taps = [tap for x in taps for tap in _taps(x, at + 2, shape[at + 2], window)]
    places = math.prod(shape[2:])
    patches = joined([tap.reshape(-1, 1, places) for tap in taps], 1)
    weight = conv.weight.reshape(conv.groups, shape[1] // conv.groups, -1)
    result = (weight @ patches.reshape(shape[0], conv.groups, -1, places)).reshape(shape)
    return result if conv.bias is None else result + conv.bias.reshape(-1, *[1] * conv.axes)
