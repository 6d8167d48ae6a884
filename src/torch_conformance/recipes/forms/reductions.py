"""Forms of reductions, scans, sorting and counting."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from torch_conformance.recipes.forms.tools import (
    Op,
    as_rows,
    as_tensor,
    call,
    filled,
    from_rows,
    is_integer,
    name_of,
    named,
    positions,
)


def _reduced_dims(x: Tensor, dim: Any) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim
    return sorted({one % max(x.dim(), 1) for one in dims}) if dims else list(range(x.dim()))


def any_by_maximum(op: Op, x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    if x.numel() == 0 or x.dim() == 0 or dim == []:
        return NotImplemented
    flags = (x if x.dtype == torch.bool else x != as_tensor(0, x)).float()
    reduce = torch.amax if name_of(op) == "any" else torch.amin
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
    spread = ((x - mean) * (x - mean)).sum(dims, keepdim=bool(values.get("keepdim"))) / count
    spread = spread.sqrt() if name_of(op).startswith("std") else spread
    return (spread, mean.reshape(spread.shape)) if name_of(op).endswith("mean") else spread


def _norm(x: Tensor, order: float, dims: list[int], keepdim: bool = False) -> Tensor:
    if order == 0:
        return (x != 0).to(x.dtype).sum(dims, keepdim)
    if math.isinf(order):
        return (torch.amax if order > 0 else torch.amin)(x.abs(), dims, keepdim)
    if order in (1, 2):
        return x.abs().sum(dims, keepdim) if order == 1 else (x * x).sum(dims, keepdim).sqrt()
    return x.abs().pow(order).sum(dims, keepdim).pow(1 / order)


def norm_by_sums(op: Op, x: Tensor, order: float, dim: Any, keepdim: bool, dtype: Any) -> Any:
    if x.is_complex() or x.dim() == 0:
        return NotImplemented
    wide = x.to(torch.promote_types(dtype or x.dtype, torch.float32))
    return _norm(wide, order, _reduced_dims(x, dim), keepdim).to(dtype or x.dtype)


def distances_by_differences(op: Op, x: Tensor, *rest: Any) -> Any:
    if "cdist" in name_of(op):
        return _norm(x.unsqueeze(-2) - rest[0].unsqueeze(-3), rest[1], [-1])
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1, device=x.device)
    return _norm(x.index_select(0, first) - x.index_select(0, second), rest[0], [-1])


def scan_by_doubling(op: Op, x: Tensor, dim: int, dtype: Any = None) -> Any:
    if x.dim() == 0:
        return NotImplemented
    name = name_of(op)
    x = x.to(call(op, (x, dim, dtype)).dtype) if name in ("cumsum", "cumprod") else x
    combine: Any = {"cumsum": torch.add, "cumprod": torch.mul, "cummax": torch.maximum}.get(
        name, torch.logaddexp if name == "logcumsumexp" else torch.minimum
    )
    size = int(x.shape[dim])
    for step in (1 << power for power in range((size - 1).bit_length())):
        later = combine(x.narrow(dim, step, size - step), x.narrow(dim, 0, size - step))
        x = torch.cat([x.narrow(dim, 0, step), later], dim)
    return (x, None) if name in ("cummax", "cummin") else x


def product_by_halving(op: Op, *args: Any) -> Any:
    values, result = named(op, args), call(op, args)
    x, dim = values["self"].to(result.dtype), values.get("dim")
    if x.numel() == 0:
        return NotImplemented
    rows = x.reshape(1, -1) if dim is None or x.dim() == 0 else as_rows(x, dim)
    while (size := int(rows.shape[1])) > 1:
        rows = filled(rows, 1, 0, size % 2, 1)
        rows = rows[:, : (size + 1) // 2] * rows[:, (size + 1) // 2 :]
    return rows.reshape(result.shape)


def _first_true(flags: Tensor) -> Tensor:
    """Along the last dimension. Floats, as every backend can reduce those."""
    count = flags.shape[-1]
    return torch.where(flags, positions(count, flags, torch.float32), count - 1.0).amin(-1).long()


def argmax_by_comparison(op: Op, x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    name = name_of(op)
    if isinstance(dim, Tensor) or x.dim() == 0 or (dim is None and not name.startswith("arg")):
        return NotImplemented
    shape = op(x, dim, keepdim)[-1].shape if name in ("max", "min") else op(x, dim, keepdim).shape
    rows = x.reshape(1, -1) if dim is None else as_rows(x, dim)
    best = rows.amax(-1, keepdim=True) if name.endswith("max") else rows.amin(-1, keepdim=True)
    places = _first_true(rows == best).reshape(shape)
    return places if name.startswith("arg") else (best.reshape(shape), places)


def sort_by_counting(op: Op, *args: Any) -> Any:
    """An element's place is the number of those that go before it."""
    values = named(op, args)
    x, dim = values["self"], values["dim"]
    if x.dim() == 0 or x.dtype == torch.bool:
        return NotImplemented
    rows = as_rows(x, dim)
    size = rows.shape[1]
    mine, other, index = rows.unsqueeze(2), rows.unsqueeze(1), positions(size, x, torch.float32)
    ahead = other > mine if values.get("descending", values.get("largest")) else other < mine
    tied = torch.logical_and(other == mine, index < index.unsqueeze(1))
    place = torch.logical_or(ahead, tied).float().sum(2)
    chosen = place.unsqueeze(1) == index[: values.get("k", size)].unsqueeze(1)
    order = from_rows(torch.where(chosen, index, 0.0).sum(2).long(), x, dim)
    if name_of(op) == "argsort":
        return order
    return from_rows(torch.where(chosen, other, as_tensor(0, x)).sum(2).to(x.dtype), x, dim), order


def topk_by_maxima(op: Op, x: Tensor, k: int, dim: int, largest: bool, ordered: bool) -> Any:
    if not x.is_floating_point() or x.dim() == 0 or not 0 < k <= 8:
        return NotImplemented
    rows = as_rows(x if largest else -x, dim)
    free = torch.ones((), dtype=torch.bool, device=x.device)
    values, places = [], []
    for _ in range(k):
        values.append(rows.amax(-1, keepdim=True))
        places.append(_first_true(torch.logical_and(rows == values[-1], free)).unsqueeze(1))
        free = torch.logical_and(free, positions(rows.shape[1], x) != places[-1])
        rows = torch.where(free, rows, -math.inf)
    best = from_rows(torch.cat(values, 1), x, dim)
    return best if largest else -best, from_rows(torch.cat(places, 1), x, dim)


def search_by_counting(op: Op, *args: Any) -> Any:
    values = named(op, args)
    x, edges = values["self"], values["boundaries" if "boundaries" in values else "sorted_sequence"]
    if not isinstance(x, Tensor):
        return NotImplemented
    # A sorter changes the order of the edges, and not how many lie below a value.
    edges = edges.unsqueeze(-2) if edges.dim() > 1 else edges
    right = values["right"] or values.get("side") == "right"
    above = edges > x.unsqueeze(-1) if right else edges >= x.unsqueeze(-1)
    return torch.logical_not(above).float().sum(-1).to(call(op, args).dtype)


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
    terms = (left.unsqueeze(-1) * right.unsqueeze(-3)).unbind(-2)
    product = functools.reduce(torch.add, terms) if len(terms) <= 16 else None
    if product is None:
        product = (left.unsqueeze(-1) * right.unsqueeze(-3)).sum(-2, dtype=left.dtype)
    if name_of(op) != "addmm":
        return product
    return args[0] * as_tensor(args[3], left) + product * as_tensor(args[4], left)
