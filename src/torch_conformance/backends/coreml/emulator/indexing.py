"""Kernels that pick, place and order elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_conformance.backends.coreml.emulator.kernels import Array, InvalidOperands, kernel

_COMBINE = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


def _checked(indices: Array, size: int, validate_indices: Array | None) -> Array:
    """`validate_indices` came with iOS 17, which also stopped counting from the end."""
    lowest = -size if validate_indices is None else 0
    if (wrong := indices[(indices < lowest) | (indices >= size)]).size:
        raise InvalidOperands(f"index {wrong.flat[0]} is out of bounds for size {size}")
    return indices


def _scattered(data: Array, where: tuple[Any, ...], updates: Array, mode: str) -> Array:
    result = data.copy()
    if mode == "update":
        result[where] = updates
    else:
        _COMBINE[mode].at(result, where, updates)
    return result


def _along(data: Array, indices: Array, axis: Array, validate: Array | None) -> tuple[Array, ...]:
    where = list(np.indices(indices.shape, sparse=True))
    where[axis] = _checked(indices, data.shape[axis], validate)
    return tuple(where)


def _points(data: Array, indices: Array, validate: Array | None) -> tuple[Array, ...]:
    columns = enumerate(np.moveaxis(indices, -1, 0))
    return tuple(_checked(np.asarray(at), data.shape[axis], validate) for axis, at in columns)


@kernel
def gather(
    x: Array,
    indices: Array,
    axis: Array,
    batch_dims: Array | int = 0,
    validate_indices: Array | None = None,
) -> Array:
    along = int(axis) % x.ndim
    if batch_dims == 0:
        return np.take(x, _checked(indices, x.shape[along], validate_indices), along)
    rest = (np.array(along - 1), batch_dims - 1, validate_indices)
    return np.stack([gather(rows, picks, *rest) for rows, picks in zip(x, indices, strict=True)])


@kernel
def gather_along_axis(
    x: Array, indices: Array, axis: Array, validate_indices: Array | None = None
) -> Array:
    return np.asarray(x[_along(x, indices, axis, validate_indices)])


@kernel
def gather_nd(
    x: Array, indices: Array, batch_dims: Array | int = 0, validate_indices: Array | None = None
) -> Array:
    if batch_dims == 0:
        return np.asarray(x[_points(x, indices, validate_indices)])
    pairs = zip(x, indices, strict=True)
    return np.stack([gather_nd(*pair, batch_dims - 1, validate_indices) for pair in pairs])


@kernel
def scatter(
    data: Array,
    indices: Array,
    updates: Array,
    axis: Array,
    mode: str,
    validate_indices: Array | None = None,
) -> Array:
    before = [slice(None)] * (int(axis) % data.ndim)
    where = (*before, _checked(indices, data.shape[axis], validate_indices))
    return _scattered(data, where, updates, mode)


@kernel
def scatter_along_axis(
    data: Array,
    indices: Array,
    updates: Array,
    axis: Array,
    mode: str,
    validate_indices: Array | None = None,
) -> Array:
    return _scattered(data, _along(data, indices, axis, validate_indices), updates, mode)


@kernel
def scatter_nd(
    data: Array, indices: Array, updates: Array, mode: str, validate_indices: Array | None = None
) -> Array:
    return _scattered(data, _points(data, indices, validate_indices), updates, mode)


def _slices(
    begin: Array,
    end: Array,
    stride: Array | None = None,
    begin_mask: Array | None = None,
    end_mask: Array | None = None,
    squeeze_mask: Array | None = None,
) -> tuple[int | slice, ...]:
    def on_axis(axis: int) -> int | slice:
        if squeeze_mask is not None and squeeze_mask[axis]:
            return 0 if begin_mask is not None and begin_mask[axis] else int(begin[axis])
        return slice(
            None if begin_mask is not None and begin_mask[axis] else begin[axis],
            None if end_mask is not None and end_mask[axis] else end[axis],
            None if stride is None else stride[axis],
        )

    return tuple(map(on_axis, range(len(begin))))


@kernel
def slice_by_index(x: Array, **bounds: Array) -> Array:
    return np.asarray(x[_slices(**bounds)])


@kernel
def slice_update(x: Array, update: Array, **bounds: Array) -> Array:
    where = _slices(**bounds)
    return _scattered(x, where, update.reshape(x[where].shape), "update")


@kernel
def slice_by_size(x: Array, begin: Array, size: Array) -> Array:
    from_begin = x[tuple(slice(start, None) for start in begin)]
    return np.asarray(from_begin[tuple(slice(None if count == -1 else count) for count in size)])


@kernel
def squeeze(x: Array, axes: Array | None = None) -> Array:
    return x.squeeze(None if axes is None else tuple(a for a in axes if x.shape[a] == 1))


@kernel
def concat(values: Sequence[Array], axis: Array, interleave: Array) -> Array:
    parts = [np.atleast_1d(value) for value in values]
    joined: Array = np.concatenate(parts, int(axis))
    if not interleave:
        return joined
    return np.reshape(np.stack(parts, int(axis) % joined.ndim + 1), joined.shape)


@kernel
def range_1d(start: Array, end: Array, step: Array) -> Array:
    return np.arange(start.item(), end.item(), step.item())


@kernel
def cumsum(x: Array, axis: Array, exclusive: Array, reverse: Array) -> Array:
    x = np.moveaxis(x, int(axis), 0)[:: -1 if reverse else 1]
    sums = x.cumsum(0)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[:: -1 if reverse else 1], 0, int(axis))


@kernel
def band_part(x: Array, lower: Array, upper: Array) -> Array:
    x = x if lower < 0 else np.triu(x, -int(lower))
    return x if upper < 0 else np.tril(x, int(upper))


@kernel
def one_hot(
    indices: Array, one_hot_vector_size: Array, axis: Array, on_value: Array, off_value: Array
) -> Array:
    hot = indices[..., None] == np.arange(one_hot_vector_size.item())
    return np.moveaxis(np.where(hot, on_value, off_value), -1, int(axis))


@kernel
def argsort(x: Array, axis: Array, ascending: Array) -> Array:
    # Core ML promises no order among equals. This is the one that torch gives on the CPU.
    return np.argsort(x if ascending else -x.astype(np.float64), int(axis), kind="stable")


@kernel
def topk(
    x: Array,
    k: Array,
    axis: Array,
    ascending: Array,
    sort: Array | bool = True,
    return_indices: Array | bool = True,
    output_indices_dtype: str = "int32",
) -> tuple[Array, ...]:
    indices = argsort(x, axis, ascending).take(np.arange(k.item()), int(axis))
    values = np.take_along_axis(x, indices, int(axis))
    return (values, indices) if return_indices else (values,)
