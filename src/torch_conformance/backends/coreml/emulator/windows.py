"""Kernels for convolution and pooling."""

import math
from typing import Any

import numpy as np
import torch

from torch_conformance.backends.coreml.emulator.kernels import Array, kernel

Padding = list[tuple[int, int]]


def _padding(x: Array, window: Array, strides: Array, pad_type: str, pad: Array | None) -> Padding:
    """How much goes before and after each spatial axis."""
    if pad_type == "custom" and pad is not None:
        return [(before, after) for before, after in pad.reshape(-1, 2).tolist()]
    if pad_type == "valid":
        return [(0, 0)] * len(window)
    totals = [
        max(0, int((math.ceil(size / stride) - 1) * stride + extent - size))
        for size, extent, stride in zip(x.shape[2:], window, strides, strict=True)
    ]
    halves = [(total // 2, total - total // 2) for total in totals]
    return {"same": halves, "same_lower": [(more, less) for less, more in halves]}[pad_type]


def _padded(x: Array, padding: Padding, value: float = 0) -> Array:
    return np.pad(x, [(0, 0), (0, 0), *padding], constant_values=value)


def _convolution(
    x: Array, weight: Array, strides: Array, dilations: Array, groups: Array, *, transposed: bool
) -> Array:
    none = [0] * (x.ndim - 2)
    operands = (torch.tensor(x), torch.tensor(weight), None)
    return torch.convolution(
        *operands, strides.tolist(), none, dilations.tolist(), transposed, none, int(groups)
    ).numpy()


def _with_bias(y: Array, bias: Array | None) -> Array:
    return y if bias is None else y + bias.reshape(-1, *[1] * (y.ndim - 2))


@kernel
def conv(
    x: Array,
    weight: Array,
    strides: Array,
    pad_type: str,
    dilations: Array,
    groups: Array,
    pad: Array | None = None,
    bias: Array | None = None,
) -> Array:
    window = (np.array(weight.shape[2:]) - 1) * dilations + 1
    x = _padded(x, _padding(x, window, strides, pad_type, pad))
    return _with_bias(_convolution(x, weight, strides, dilations, groups, transposed=False), bias)


@kernel
def conv_transpose(
    x: Array,
    weight: Array,
    strides: Array,
    pad_type: str,
    dilations: Array,
    groups: Array,
    pad: Array,
    bias: Array | None = None,
    output_shape: Array | None = None,
) -> Array:
    if pad_type not in ("valid", "custom"):
        raise NotImplementedError(f"pad_type {pad_type}")
    y = _convolution(x, weight, strides, dilations, groups, transposed=True)
    before, after = (pad * (pad_type == "custom")).reshape(-1, 2).T
    sizes = y.shape[2:] - before - after if output_shape is None else output_shape[2:]
    y = _padded(y, [(0, int(extra)) for extra in np.maximum(before + sizes - y.shape[2:], 0)])
    kept = [slice(start, start + size) for start, size in zip(before, sizes, strict=True)]
    return _with_bias(y[:, :, *kept], bias)


def _windows(
    x: Array,
    *,
    padding_value: float,
    beyond_value: float,
    kernel_sizes: Array,
    strides: Array,
    pad_type: str,
    pad: Array,
    ceil_mode: Array,
) -> Array:
    """The elements of each pooling window, along a new last axis.

    With `ceil_mode` the last window may reach beyond the padding, and finds `beyond_value` there.
    """
    padding = _padding(x, kernel_sizes, strides, pad_type.lower(), pad)
    beyond = []
    for size, window, stride, (before, after) in zip(
        x.shape[2:], kernel_sizes, strides, padding, strict=True
    ):
        room = size + before + after - window
        last_start = math.ceil(room / stride) * stride
        starts_in_padding = before > 0 and last_start >= size + before
        beyond.append((0, int(last_start - room) if ceil_mode and not starts_in_padding else 0))
    x = _padded(_padded(x, padding, padding_value), beyond, beyond_value)
    axes: Any = tuple(range(2, x.ndim))
    view = np.lib.stride_tricks.sliding_window_view(x, kernel_sizes.tolist(), axes)
    view = view[:, :, *(slice(None, None, stride) for stride in strides)]
    return view.reshape(*view.shape[: x.ndim], math.prod(kernel_sizes.tolist()))


@kernel
def max_pool(x: Array, **window: Any) -> Array:
    return np.asarray(_windows(x, padding_value=-np.inf, beyond_value=-np.inf, **window).max(-1))


@kernel
def avg_pool(x: Array, exclude_padding_from_average: Array, **window: Any) -> Array:
    sums = _windows(x, padding_value=0, beyond_value=0, **window).sum(-1)
    counted = 0 if exclude_padding_from_average else 1
    ones = np.ones_like(x[:1, :1])
    counts = _windows(ones, padding_value=counted, beyond_value=0, **window).sum(-1)
    return np.asarray(sums / counts)
