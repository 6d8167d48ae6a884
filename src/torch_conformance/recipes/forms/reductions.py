"""Forms of reductions, scans, sorting and counting."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_conformance.recipes.forms.tools import (
    Op,
    as_rows,
    as_tensor,
    call,
    counting_type,
    filled,
    first_true,
    from_rows,
    is_dynamic,
    is_integer,
    is_nan,
    looked_up,
    most_of,
    name_of,
    named,
    positions,
    scale_of,
)

_LARGEST_SIZE = 1 << 31


def _reduced_dims(x: Tensor, dim: Any) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim
    return sorted({one % max(x.dim(), 1) for one in dims}) if dims else list(range(x.dim()))


def any_by_maximum(op: Op, x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    if x.dim() == 0 and name_of(op).endswith("_true"):
        return x.clone()
    if x.numel() == 0 or x.dim() == 0 or dim == []:
        return NotImplemented
    flags = (x if x.dtype == torch.bool else x != as_tensor(0, x)).float()
    reduce = torch.amax if "any" in name_of(op) else torch.amin
    found = reduce(flags, _reduced_dims(x, dim), keepdim) > 0.5
    return found.to(torch.uint8) if x.dtype == torch.uint8 else found


def one_dimension_at_a_time(op: Op, *args: Any) -> Any:
    values = named(op, args)
    x, result = values["self"], call(op, args)
    dims = _reduced_dims(x, values.get("dim"))
    if len(dims) < 2 or not isinstance(result, Tensor) or "other" in values:
        return NotImplemented
    name = {"max": "amax", "min": "amin"}.get(name_of(op), name_of(op))
    x = x.to(result.dtype)
    for dim in reversed(dims):
        x = getattr(torch, name)(x, dim, keepdim=bool(values.get("keepdim")))
    return x.to(result.dtype)


def sum_by_scan(op: Op, *args: Any) -> Any:
    values, result = named(op, args), call(op, args)
    x = values["self"]
    if result.dtype != torch.int64 or x.is_floating_point() or x.numel() == 0:
        return NotImplemented
    x = x.long()
    for dim in _reduced_dims(x, values.get("dim")) if x.dim() else ():
        x = x.cumsum(dim).narrow(dim, x.shape[dim] - 1, 1)
    return x.reshape(result.shape)


def variance_by_means(op: Op, *args: Any) -> Any:
    values = named(op, args)
    x, dims = values["self"], _reduced_dims(values["self"], values.get("dim"))
    if x.is_complex() or x.dim() == 0:
        return NotImplemented
    correction = values.get("correction", values.get("unbiased"))
    count = math.prod(x.shape[dim] for dim in dims) - (1 if correction is None else correction)
    if count <= 0:
        return NotImplemented
    mean = x.mean(dims, keepdim=True)
    scale = scale_of((x - mean).abs().amax(dims, keepdim=True))
    scaled = (x - mean) / scale
    spread = (scaled * scaled).sum(dims, keepdim=bool(values.get("keepdim"))) / count
    scale = scale.reshape(spread.shape)
    spread = spread.sqrt() * scale if name_of(op).startswith("std") else spread * scale * scale
    return (spread, mean.reshape(spread.shape)) if name_of(op).endswith("mean") else spread


def _norm(x: Tensor, order: float, dims: list[int], keepdim: bool = False) -> Tensor:
    if order == 0:
        return (x != 0).to(x.dtype).sum(dims, keepdim)
    if math.isinf(order) or all(statically_known_true(x.shape[dim] == 1) for dim in dims):
        return (torch.amax if order > 0 else torch.amin)(x.abs(), dims, keepdim)
    if order in (1, 2):
        return x.abs().sum(dims, keepdim) if order == 1 else (x * x).sum(dims, keepdim).sqrt()
    return x.abs().pow(order).sum(dims, keepdim).pow(1 / order)


def norm_by_sums(op: Op, x: Tensor, order: float, dim: Any, keepdim: bool, dtype: Any) -> Any:
    if x.is_complex() or x.dim() == 0:
        return NotImplemented
    return _norm(x.to(dtype or x.dtype), order, _reduced_dims(x, dim), keepdim)


def distances_by_differences(op: Op, x: Tensor, *rest: Any) -> Any:
    if "cdist" in name_of(op):
        return _norm(x.unsqueeze(-2) - rest[0].unsqueeze(-3), rest[1], [-1])
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1, device=x.device)
    return _norm(x.index_select(0, first) - x.index_select(0, second), rest[0], [-1])


class _Product:
    """Factors, each as a moderate float and a count of large powers of two that it stands for.

    A product of two then stays in range, in whatever order they are multiplied.
    """

    def __init__(self, x: Tensor) -> None:
        self._power = 2.0 ** (512 if x.dtype == torch.float64 else 64)
        self.parts = [x]
        if x.is_floating_point():
            self.parts = self._moderate(*self._moderate(x, torch.zeros_like(x)))

    def _moderate(self, x: Tensor, count: Tensor) -> list[Tensor]:
        bound = self._power**0.5
        large, small = x.abs() > as_tensor(bound, x), x.abs() < as_tensor(1 / bound, x)
        return [self._scaled(x, small, large), count + large.to(x.dtype) - small.to(x.dtype)]

    def _scaled(self, x: Tensor, up: Tensor, down: Tensor) -> Tensor:
        return torch.where(up, x * self._power, torch.where(down, x * (1 / self._power), x))

    def times(self, one: Sequence[Tensor], other: Sequence[Tensor]) -> list[Tensor]:
        product = one[0] * other[0]
        return [product] if len(one) == 1 else self._moderate(product, one[1] + other[1])

    def value(self, parts: Sequence[Tensor]) -> Tensor:
        x = parts[0]
        # A third power takes any moderate float out of range.
        for least in (0.5, 1.5, 2.5) if len(parts) > 1 else ():
            x = self._scaled(x, parts[1] > least, parts[1] < -least)
        return x


def _scanned(parts: list[Tensor], dim: int, combine: Callable[..., Any]) -> list[Tensor]:
    size = parts[0].shape[dim]
    # Without a limit, as many steps as any size needs that an int32 can count.
    most = _LARGEST_SIZE if (most := most_of(size)) is None else most
    for step in (1 << power for power in range(max(most - 1, 0).bit_length())):
        if is_dynamic(size):
            places = positions(size, parts[0]) - step
            later = combine(parts, [looked_up(x, dim, places) for x in parts])
            exists = (places >= 0).reshape(-1, *[1] * (parts[0].dim() - 1 - dim % parts[0].dim()))
            parts = [torch.where(exists, *pair) for pair in zip(later, parts, strict=True)]
            continue
        later = combine(*([x.narrow(dim, at, size - step) for x in parts] for at in (step, 0)))
        pairs = zip(parts, later, strict=True)
        parts = [torch.cat([x.narrow(dim, 0, step), rest], dim) for x, rest in pairs]
    return parts


def scan_by_doubling(op: Op, x: Tensor, dim: int, dtype: Any = None) -> Any:
    if x.dim() == 0:
        return NotImplemented
    name = name_of(op)
    x = x.to(call(op, (x, dim, dtype)).dtype) if name in ("cumsum", "cumprod") else x
    if name == "cumprod":
        product = _Product(x)
        return product.value(_scanned(product.parts, dim, product.times))
    combine: Any = {"cumsum": torch.add, "cummax": torch.maximum, "cummin": torch.minimum}.get(
        name, torch.logaddexp
    )
    (x,) = _scanned([x], dim, lambda one, other: [combine(*one, *other)])
    return (x, None) if name in ("cummax", "cummin") else x


def product_by_halving(op: Op, *args: Any) -> Any:
    values, result = named(op, args), call(op, args)
    x, dim = values["self"].to(result.dtype), values.get("dim")
    if x.numel() == 0:
        return NotImplemented
    product = _Product(x.reshape(1, -1) if dim is None or x.dim() == 0 else as_rows(x, dim))
    parts = product.parts
    if is_dynamic(parts[0].shape[1]):
        parts = [one[:, -1:] for one in _scanned(parts, 1, product.times)]
    while (size := int(parts[0].shape[1])) > 1:
        parts = [filled(one, 1, 0, size % 2, 1 - at) for at, one in enumerate(parts)]
        half = (size + 1) // 2
        parts = product.times([one[:, :half] for one in parts], [one[:, half:] for one in parts])
    return product.value(parts).reshape(result.shape)


def _equal(x: Tensor, other: Tensor) -> Tensor:
    """As PyTorch sorts, where one NaN equals another."""
    if not x.is_floating_point():
        return x == other
    return torch.logical_or(x == other, torch.logical_and(is_nan(x), is_nan(other)))


def _greater(x: Tensor, other: Tensor) -> Tensor:
    """As PyTorch sorts, where NaN is greater than any number."""
    if not x.is_floating_point():
        return x > other
    return torch.logical_or(x > other, torch.logical_and(is_nan(x), other == other))


def argmax_by_comparison(op: Op, x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    name = name_of(op)
    if isinstance(dim, Tensor) or x.dim() == 0 or (dim is None and not name.startswith("arg")):
        return NotImplemented
    shape = op(x, dim, keepdim)[-1].shape if name in ("max", "min") else op(x, dim, keepdim).shape
    rows = x.reshape(1, -1) if dim is None else as_rows(x, dim)
    best = rows.amax(-1, keepdim=True) if name.endswith("max") else rows.amin(-1, keepdim=True)
    places = first_true(_equal(rows, best)).reshape(shape)
    return places if name.startswith("arg") else (best.reshape(shape), places)


def sort_by_counting(op: Op, *args: Any) -> Any:
    """An element's place is the number of those that go before it."""
    values = named(op, args)
    x, dim = values["self"], values["dim"]
    if x.dim() == 0 or x.dtype == torch.bool:
        return NotImplemented
    rows = as_rows(x, dim)
    size = rows.shape[1]
    mine, other = rows.unsqueeze(2), rows.unsqueeze(1)
    index = positions(size, x, counting_type(size))
    descending = values.get("descending", values.get("largest"))
    ahead = _greater(other, mine) if descending else _greater(mine, other)
    tied = torch.logical_and(_equal(other, mine), index < index.unsqueeze(1))
    place = torch.logical_or(ahead, tied).to(index.dtype).sum(2)
    chosen = place.unsqueeze(1) == index[: values.get("k", size)].unsqueeze(1)
    order = from_rows(torch.where(chosen, index, as_tensor(0, index)).sum(2).long(), x, dim)
    if name_of(op) == "argsort":
        return order
    return from_rows(torch.where(chosen, other, as_tensor(0, x)).sum(2).to(x.dtype), x, dim), order


def topk_by_maxima(op: Op, x: Tensor, k: int, dim: int, largest: bool, ordered: bool) -> Any:
    if not x.is_floating_point() or x.dim() == 0 or not 0 < k <= 8:
        return NotImplemented
    rows = as_rows(x, dim)
    size, missing = rows.shape[1], is_nan(rows)
    # A NaN is the greatest value: it counts as infinity, and is taken before or after a real one.
    keys = torch.where(missing, math.inf, rows) * (1.0 if largest else -1.0)
    index = positions(size, x, counting_type(2 * size))
    late, never = as_tensor(size, index), as_tensor(2 * size, index)
    turns = torch.where(missing, *((index, index + late) if largest else (index + late, index)))
    values, places = [], []
    for _ in range(k):
        waiting = torch.where(keys == keys.amax(-1, keepdim=True), turns, never)
        taken = waiting == waiting.amin(-1, keepdim=True)
        values.append(torch.where(taken, rows, as_tensor(0, x)).sum(-1, keepdim=True))
        places.append(torch.where(taken, index, as_tensor(0, index)).sum(-1, keepdim=True))
        keys, turns = torch.where(taken, -math.inf, keys), torch.where(taken, never, turns)
    return from_rows(torch.cat(values, 1), x, dim), from_rows(torch.cat(places, 1).long(), x, dim)


def search_by_counting(op: Op, *args: Any) -> Any:
    values = named(op, args)
    x, edges = values["self"], values["boundaries" if "boundaries" in values else "sorted_sequence"]
    if not isinstance(x, Tensor):
        return NotImplemented
    # A sorter changes the order of the edges, and not how many lie below a value.
    edges = edges.unsqueeze(-2) if edges.dim() > 1 else edges
    right = values["right"] or values.get("side") == "right"
    above = edges > x.unsqueeze(-1) if right else edges >= x.unsqueeze(-1)
    below = torch.logical_not(above).to(counting_type(edges.shape[-1]))
    return below.sum(-1).to(call(op, args).dtype)


def histogram_by_comparison(op: Op, x: Tensor, bins: int, low: float, high: float) -> Any:
    if low == high:
        return NotImplemented
    values = x.reshape(-1, 1).to(torch.promote_types(x.dtype, torch.float32))
    place = ((values - low) * bins / (high - low)).floor().clamp(max=bins - 1)
    inside = torch.logical_and(values >= low, values <= high)
    hits = torch.logical_and(place == positions(bins, x, values.dtype), inside)
    return hits.float().sum(0).to(x.dtype)


def one_hot_by_comparison(op: Op, x: Tensor, classes: int) -> Any:
    return (x.unsqueeze(-1) == positions(classes, x)).long() if classes > 0 else NotImplemented


def integer_matmul(op: Op, *args: Any) -> Any:
    left, right = args[1:3] if name_of(op) == "addmm" else args
    if not is_integer(left):
        return NotImplemented
    terms = left.unsqueeze(-1) * right.unsqueeze(-3)
    if not is_dynamic(terms.shape[-2]) and terms.shape[-2] <= 16:
        product = functools.reduce(torch.add, terms.unbind(-2))
    else:
        product = terms.sum(-2, dtype=left.dtype)
    if name_of(op) != "addmm":
        return product
    return args[0] * as_tensor(args[3], left) + product * as_tensor(args[4], left)
