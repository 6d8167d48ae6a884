"""Forms of the ops that only move elements."""

import itertools
import math
from typing import Any

import torch
from torch import Tensor

from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.forms.indexing import take_rows
from torch_conformance.recipes.forms.tools import (
    Op,
    as_tensor,
    aten,
    call,
    filled,
    is_dynamic,
    joined,
    looked_up,
    name_of,
    positions,
    strided,
)
from torch_conformance.recipes.internals import ahead_of_time


def by_index_table(op: Op, *args: Any) -> Any:
    """Run the op once on the numbers of its operands' elements, to see where each one goes."""
    operands = tensors_of(args)
    like, starts = operands[0], [1]
    if any(x.dtype != like.dtype for x in operands) or op is aten.repeat_interleave.Tensor:
        return NotImplemented
    if any(map(is_dynamic, pytree.tree_leaves([args[1:], *(list(x.shape) for x in operands)]))):
        return _by_computed_table(op, *args)

    def numbered(x: Tensor) -> Tensor:
        shape = [int(n) for n in x.shape]
        starts.append(starts[-1] + math.prod(shape))
        return torch.arange(starts[-2], starts[-1], dtype=torch.float64).reshape(shape)

    with ahead_of_time():
        numbers = call(op, pytree.tree_map_only(Tensor, numbered, args))
        if numbers.numel() == 0:
            return NotImplemented
        # Zero is no element's number, and is what the op fills in.
        fills = bool(numbers.min() == 0)
        table = (numbers.flatten().long() - (0 if fills else 1)).to(like.device)
    elements = joined([x.reshape(-1, 1) for x in operands], 0)
    return take_rows(filled(elements, 0, int(fills), 0), table).reshape(numbers.shape)


def _by_computed_table(op: Op, x: Tensor, *rest: Any) -> Any:
    """For dynamic sizes: a view reads memory at an offset, with a stride for each dimension."""
    if not op.is_view:
        return NotImplemented
    view = op(x, *rest)
    table = as_tensor(view.storage_offset(), x, torch.int64)
    for size, stride in zip(view.shape, view.stride(), strict=True):
        table = table.unsqueeze(-1) + positions(size, x) * as_tensor(stride, table)
    return take_rows(x.reshape(-1, 1), table).reshape(view.shape)


def padding_by_concatenation(op: Op, x: Tensor, amounts: Any, *rest: Any) -> Any:
    name = name_of(op)
    mode, value = rest if name == "pad" else (name.partition("_")[0], (*rest, 0)[0])
    for at in range(len(amounts) // 2):
        dim, before, after = x.dim() - 1 - at, amounts[2 * at], amounts[2 * at + 1]
        size = x.shape[dim]
        if mode == "constant":
            x = filled(x, dim, before, after, value or 0)
        elif is_dynamic(before) or is_dynamic(after):
            places = positions(before + size + after, x) - as_tensor(before, x, torch.int64)
            if mode == "circular":
                places = places + ((places < 0).long() - (places >= size).long()) * size
            elif "reflect" in mode:
                last = as_tensor(size - 1, places)
                places = last - (last - places.abs()).abs()
            x = looked_up(x, dim, places)
        elif mode == "circular" and min(before, after) >= 0:
            x = joined([x.narrow(dim, size - before, before), x, x.narrow(dim, 0, after)], dim)
        elif mode == "circular":
            return NotImplemented
        else:
            middle = filled(x, dim, min(before, 0), min(after, 0))
            left = _border(x, dim, torch.arange(-max(before, 0), 0), mode)
            right = _border(x, dim, torch.arange(max(after, 0)) + size, mode)
            x = joined([left, middle, right], dim)
    return x


def _border(x: Tensor, dim: int, places: Tensor, mode: str) -> Tensor:
    last = x.shape[dim] - 1
    if places.shape[0] == 0:
        return x.narrow(dim, 0, 0)
    inside = last - (last - places.abs()).abs() if "reflect" in mode else places.clamp(0, last)
    return x.index_select(dim, inside.to(x.device))


def by_slices(op: Op, x: Any, *rest: Any) -> Any:
    name = name_of(op)
    if name == "cat":
        kept = [part for part in x if part.numel() != 0]
        dtype = op(x, *rest).dtype
        return (
            joined([one.to(dtype) for one in kept], *rest)
            if 0 < len(kept) < len(x)
            else NotImplemented
        )
    if name == "roll":
        shape, (shifts, dims) = x.shape, rest
        x = x if dims else x.reshape(-1)
        for shift, dim in zip(shifts, dims or [0], strict=True):
            if is_dynamic(x.shape[dim]) or is_dynamic(shift):
                size = as_tensor(x.shape[dim], x, torch.int64)
                places = positions(x.shape[dim], x) + as_tensor(-shift % x.shape[dim], size)
                x = x.index_select(dim, torch.where(places < size, places, places - size))
                continue
            cut = -shift % x.shape[dim]
            x = joined([x.narrow(dim, cut, x.shape[dim] - cut), x.narrow(dim, 0, cut)], dim)
        return x.reshape(shape)
    if name == "split_with_sizes":
        starts = itertools.accumulate(rest[0], initial=0)
        return [aten.slice(x, rest[1], *ends) for ends in itertools.pairwise(starts)]
    if name == "flip":
        for dim in rest[0] if x.dim() else ():
            x = x.index_select(dim, x.shape[dim] - 1 - positions(x.shape[dim], x))
        return x
    if name == "unfold":
        dim, size, step = rest
        count = (x.shape[dim] - size) // step + 1
        taps = [strided(x, dim, tap, count, step) for tap in range(size)] if size <= 16 else []
        return torch.stack(taps, -1) if taps else NotImplemented
    if name == "select_scatter":
        source, dim, start = rest
        source, start = source.unsqueeze(dim), start % x.shape[dim]
    else:
        source, dim, start, _, step = rest
        if step != 1:
            return NotImplemented
        start = x.shape[dim] - aten.slice(x, dim, start).shape[dim]
    end = start + source.shape[dim]
    return joined(
        [x.narrow(dim, 0, start), source.to(x.dtype), x.narrow(dim, end, x.shape[dim] - end)], dim
    )


def repeat_by_expanding(op: Op, x: Tensor, repeats: Any, dim: Any = None, *rest: Any) -> Any:
    if op is aten.repeat_interleave.self_int:
        x, dim = (x.reshape(-1), 0) if dim is None else (x, dim % x.dim())
        return _repeated(x, dim, repeats, each=True)
    if op is not aten.repeat.default:
        return NotImplemented
    x = x.reshape((*[1] * (len(repeats) - x.dim()), *x.shape))
    for dim, count in enumerate(repeats):
        x = x if count == 1 else _repeated(x, dim, count, each=False)
    return x


def _repeated(x: Tensor, dim: int, count: int, *, each: bool) -> Tensor:
    before = math.prod(x.shape[: dim + each])
    shape = (*x.shape[:dim], x.shape[dim] * count, *x.shape[dim + 1 :])
    return (
        x.reshape(before, 1, math.prod(x.shape[dim + each :])).expand(-1, count, -1).reshape(shape)
    )


def triangle_by_mask(op: Op, x: Tensor, diagonal: int) -> Any:
    offset = positions(x.shape[-1], x) - positions(x.shape[-2], x).unsqueeze(1)
    keep = offset <= diagonal if name_of(op) == "tril" else offset >= diagonal
    return (
        torch.logical_and(keep, x)
        if x.dtype == torch.bool
        else torch.where(keep, x, as_tensor(0, x))
    )


def copy_by_expanding(op: Op, x: Tensor, source: Any, *rest: Any) -> Any:
    return as_tensor(source, x).expand(x.shape)


def constant_by_shape(op: Op, *args: Any) -> Any:
    """Only the shape of the operand is read, so the result is a constant."""
    result = call(op, args)
    value = (
        args[1 if name_of(op) == "full_like" else 2]
        if "full" in name_of(op)
        else "ones" in name_of(op)
    )
    return torch.full(result.shape, value, dtype=result.dtype, device=result.device)
