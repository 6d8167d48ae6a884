"""Forms of the ops that read or write by index."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_conformance.recipes.forms.tools import (
    Op,
    as_rows,
    as_tensor,
    between,
    counting_type,
    extreme,
    first_true,
    from_rows,
    is_integer,
    joined,
    name_of,
    named,
    nan_unless,
    past_zero_weights,
    positions,
)


def take_rows(table: Tensor, index: Tensor) -> Tensor:
    """The simplest lookup, which the most backends have. Few can look up booleans."""
    if table.dtype == torch.bool:
        return table.float().index_select(0, index.reshape(-1)) > 0.5
    return table.index_select(0, index.reshape(-1))


def is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _unless_outside(index: Tensor, size: Any, rows: Tensor, count: Any) -> Tensor:
    """An index outside its dimension would give a neighbour's row. It gives one past the last."""
    past = as_tensor(count, rows)
    rows = torch.where(index < as_tensor(size, index), rows, past)
    return torch.where(index < as_tensor(0, index), past, rows)


def _all_inside(index: Tensor, size: Any) -> Tensor:
    """1 if every index is in a dimension of this size, and else 0."""
    inside = torch.logical_and(index >= as_tensor(0, index), index < as_tensor(size, index))
    return inside.float().reshape(1, -1).amin(1, keepdim=True)


class _Indexed:
    """`x[indices]` as rows of a table: the indexed dimensions are merged, and come first."""

    def __init__(self, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        dims = [dim for dim, index in enumerate(indices) if index is not None]
        self.order = [*dims, *(dim for dim in range(x.dim()) if dim not in dims)]
        self.moved = x.permute(self.order)
        self.rest = self.moved.shape[len(dims) :]
        self.table = self.moved.reshape(-1, math.prod(self.rest))
        rows, counted = None, []
        for dim in dims:
            index, size = indices[dim].long(), as_tensor(x.shape[dim], x, torch.int64)  # type: ignore[union-attr]
            index = torch.where(index < as_tensor(0, index), index + size, index)
            rows = index if rows is None else rows * size + index
            counted.append((index, x.shape[dim]))
        assert rows is not None
        for index, length in counted if len(dims) > 1 else ():
            rows = _unless_outside(index, length, rows, self.table.shape[0])
        self.rows = rows
        # Neighbouring indices leave their result in their place. Others put it first.
        lead = dims[0] if dims == list(range(dims[0], dims[-1] + 1)) else 0
        count = rows.dim()
        self.result_order = [*range(count, count + lead), *range(count)]
        self.result_order += range(count + lead, count + len(self.rest))


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def flat_lookup(op: Op, x: Tensor, *rest: Any) -> Any:
    name = name_of(op)
    if name == "gather":
        dim, index = rest[0] % max(x.dim(), 1), rest[1]
        if x.dim() == 0:
            return NotImplemented
        flat = index * as_tensor(math.prod(x.shape[dim + 1 :]), index)
        start = torch.zeros((), dtype=index.dtype, device=x.device)
        for other in (other for other in range(x.dim()) if other != dim):
            steps = positions(index.shape[other], x, index.dtype) * math.prod(x.shape[other + 1 :])
            start = start + steps.reshape(-1, *[1] * (x.dim() - 1 - other))
        rows = _unless_outside(index, x.shape[dim], flat + start, x.numel())
        return take_rows(x.reshape(-1, 1), rows).reshape(index.shape)
    if name == "embedding":
        return take_rows(x, rest[0]).reshape(*rest[0].shape, x.shape[1])
    if name == "index_select":
        if x.dim() == 0 or (x.dim() == 2 and rest[0] == 0 and x.dtype != torch.bool):
            return NotImplemented
        columns = take_rows(as_rows(x, rest[0]).T, rest[1])
        return from_rows(columns.T, x, rest[0])
    if any(map(is_mask, rest[0])):
        return NotImplemented
    indexed = _Indexed(x, rest[0])
    found = take_rows(indexed.table, indexed.rows).reshape((*indexed.rows.shape, *indexed.rest))
    return found.permute(indexed.result_order)


def lookup_by_comparison(op: Op, x: Tensor, dim: int, index: Tensor) -> Any:
    if x.dim() == 0:
        return NotImplemented
    chosen = index.reshape(-1, 1) == positions(x.shape[dim], x, index.dtype)
    picked = torch.where(chosen, as_rows(x, dim).unsqueeze(1), as_tensor(0, x)).sum(-1)
    return from_rows(nan_unless(_all_inside(index, x.shape[dim]), picked.to(x.dtype)), x, dim)


def _count_in_order(flags: Tensor) -> Tensor:
    """For each element, how many of those before it are set, if it is set itself."""
    counts = flags.reshape(-1).to(counting_type(flags.numel())).cumsum(0)
    return (counts - as_tensor(1, counts)).long()


def masked_write_by_select(op: Op, x: Tensor, where: Any, values: Tensor, add: bool = False) -> Any:
    if name_of(op) == "masked_scatter":
        x, mask = torch.broadcast_tensors(x, where)
        source = values.reshape(-1, 1)
        picked = take_rows(source, between(_count_in_order(mask), 0, source.shape[0] - 1))
        return torch.where(mask, picked.reshape(x.shape), x)
    given = [(dim, index) for dim, index in enumerate(where) if index is not None]
    if len(given) != 1 or not is_mask(given[0][1]):
        return NotImplemented
    dim, mask = given[0]
    after = x.dim() - dim - mask.dim()
    merged = x.flatten(dim, dim + mask.dim() - 1)
    if values.dim() > after and not statically_known_true(values.shape[-after - 1] == 1):
        count = values.shape[-after - 1]
        values = values.index_select(-after - 1, between(_count_in_order(mask), 0, count - 1))
    values = values.to(x.dtype)
    chosen = mask.bool().reshape(-1, *[1] * after)
    return torch.where(chosen, merged + values if add else values, merged).reshape(x.shape)


def _last_hit(hits: Tensor) -> Tensor:
    """Along the last dimension. Below zero where there is none."""
    places = positions(hits.shape[-1], hits, counting_type(hits.shape[-1]))
    return torch.where(hits, places, as_tensor(-1, places)).amax(-1)


def _combined(x: Tensor, hits: Tensor, source: Tensor, how: str, with_self: bool) -> Tensor:
    """Reduce into `x` the elements of `source` that hit it, which run along the last dimension."""
    neutral = {"prod": 1, "amax": extreme(x.dtype, largest=False)}.get(
        how, extreme(x.dtype, largest=True) if how == "amin" else 0
    )
    if x.dtype == torch.int64 and how in ("amax", "amin"):
        # The ends of int64 do not survive a backend that narrows it. Any bound of the values does.
        neutral = source.amin() if how == "amax" else source.amax()
    terms = torch.where(hits, source, as_tensor(neutral, x))
    reduce, combine = {
        "prod": (torch.prod, torch.mul),
        "amax": (torch.amax, torch.maximum),
        "amin": (torch.amin, torch.minimum),
    }.get(how, (torch.sum, torch.add))
    total = reduce(terms, -1).to(x.dtype)  # type: ignore[operator]
    total = combine(x, total) if with_self else total
    count = hits.to(counting_type(hits.shape[-1])).sum(-1)
    if how == "mean":
        divisor = (count + as_tensor(int(with_self), count)).clamp(min=1).to(x.dtype)
        total = total.div(divisor, rounding_mode="floor") if is_integer(x) else total / divisor
    return torch.where(count > as_tensor(0, count), total, x)


def _scatter(op: Op, values: dict[str, Any]) -> Tensor:
    x, index = values["self"], values["index"]
    dim = values["dim"] % x.dim()
    source = values["src" if "src" in values else "value"]
    # The index may be smaller than both tensors, and the rest of `x` then stays.
    for other in range(x.dim()):
        if other != dim and (size := index.shape[other]) != x.shape[other]:
            changed = _scatter(op, values | {"self": x.narrow(other, 0, size)})
            return joined([changed, x.narrow(other, size, x.shape[other] - size)], other)
    rows, places = as_rows(x, dim), as_rows(index, dim)
    hits = places.unsqueeze(1) == positions(x.shape[dim], x, index.dtype).unsqueeze(1)
    if isinstance(source, Tensor):
        source = as_rows(source[tuple(slice(size) for size in index.shape)], dim).unsqueeze(1)
    how = "sum" if name_of(op) == "scatter_add" else values.get("reduce")
    if how is None and not isinstance(source, Tensor):
        result = torch.where(hits.float().amax(-1) > 0.5, as_tensor(source, x), rows)
    elif how is None:
        last = _last_hit(hits).unsqueeze(-1)
        last = positions(hits.shape[-1], x, last.dtype) == last
        result = _combined(rows, last, source, "sum", with_self=False)
    else:
        how = {"add": "sum", "multiply": "prod"}.get(how, how)
        result = _combined(rows, hits, as_tensor(source, x), how, values.get("include_self", True))
    return from_rows(nan_unless(_all_inside(index, x.shape[dim]), result), x, dim)


def _put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, add: bool) -> Tensor:
    indexed = _Indexed(x, indices)
    table, rows = indexed.table, indexed.rows.reshape(-1)
    sizes = (*indexed.rows.shape, *indexed.rest)
    values = values.to(x.dtype).expand([sizes[at] for at in indexed.result_order])
    values = values.permute(_inverse(indexed.result_order)).reshape(rows.shape[0], -1)
    hits = rows == positions(table.shape[0], x).unsqueeze(1)
    if add and x.is_floating_point():
        table = table + past_zero_weights(hits.to(x.dtype).matmul, values)
    elif add:
        table = _combined(table, hits.unsqueeze(1), values.T, "sum", with_self=True)
    else:
        last = _last_hit(hits)
        table = torch.where(
            last.unsqueeze(1) >= 0, take_rows(values, last.clamp(min=0).long()), table
        )
    table = nan_unless(_all_inside(rows, table.shape[0]), table)
    return table.reshape(indexed.moved.shape).permute(_inverse(indexed.order))


def dense_scatter(op: Op, *args: Any) -> Any:
    values, name = named(op, args), name_of(op)
    x = values["self"]
    if x.dim() == 0 or x.numel() == 0:
        return NotImplemented
    if name.startswith("scatter"):
        return _scatter(op, values) if values["index"].numel() else x
    if name.endswith("index_put"):
        if any(map(is_mask, values["indices"])):
            return NotImplemented
        return _put(x, values["indices"], values["values"], values["accumulate"])
    indices = [*[None] * (values["dim"] % x.dim()), values["index"].reshape(-1)]
    source = as_tensor(values.get("source", values.get("value")), x)
    if values.get("alpha", 1) != 1:
        source = source * as_tensor(values["alpha"], x)
    return _put(x, indices, source, name == "index_add")


def dense_bags(op: Op, table: Tensor, index: Tensor, offsets: Tensor, *rest: Any) -> Any:
    """`[bags, indices]` says which index is in which bag."""
    _, mode, _, weights, has_last, skipped = (*rest, None)[:6]
    if index.dim() != 1:
        return NotImplemented
    count = index.shape[0]
    starts = offsets[:-1] if has_last else offsets
    # For a maximum, PyTorch runs the last bag to the end whatever the last offset says.
    last = offsets[-1:] if has_last and mode != 2 else offsets.new_full((1,), count)
    ends = joined([starts[1:], last], 0)
    place = positions(count, table, offsets.dtype)
    inside = torch.logical_and(place >= starts.unsqueeze(1), place < ends.unsqueeze(1))
    if skipped is not None and (skipped >= 0 or name_of(op) == "embedding_bag"):
        inside = torch.logical_and(inside, index != as_tensor(skipped % table.shape[0], index))
    rows = take_rows(table, index)
    sizes = inside.to(table.dtype).sum(1, keepdim=True)
    if mode == 2:
        # PyTorch passes over a NaN, unless it is the first of its bag.
        first = (place == first_true(inside).unsqueeze(1)).unsqueeze(2)
        counted = torch.logical_and(inside.unsqueeze(2), torch.logical_or(first, rows == rows))
        largest = torch.where(counted, rows, -math.inf).amax(1)
        return torch.where(sizes > 0.5, largest, 0.0), None, None, None
    rows = rows if weights is None else rows * weights.unsqueeze(1)
    total = past_zero_weights(inside.to(table.dtype).matmul, rows)
    return (total / sizes.clamp(min=1.0) if mode == 1 else total), None, None, None


def dense_grouped_matmul(op: Op, x: Tensor, weights: Tensor, ends: Any, *rest: Any) -> Any:
    if ends is None or (x.dim(), weights.dim()) != (2, 3) or any(one is not None for one in rest):
        return NotImplemented
    place = positions(x.shape[0], x, ends.dtype)
    starts = joined([ends.new_zeros(1), ends[:-1]], 0)
    inside = torch.logical_and(place >= starts.unsqueeze(1), place < ends.unsqueeze(1))
    return torch.where(inside.unsqueeze(2), x.unsqueeze(0) @ weights, 0.0).sum(0)
