"""Views, each with the way to write it back, and at places that may follow the data."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_conformance.recipes.forms.tools import aten, call, name_of
from torch_conformance.recipes.python_code.flow import numbers
from torch_conformance.recipes.python_code.flow.program import RESIZED, CannotFollow, flat
from torch_conformance.recipes.python_code.flow.recorder import Recorder
from torch_conformance.recipes.python_code.flow.run import EagerError

_SAME = ("alias", "detach", "lift_fresh")
_RESHAPES = ("view", "_unsafe_view", "_reshape_alias", "unsqueeze", "squeeze")


def is_symbolic(r: Recorder, *values: Any) -> bool:
    return any(not isinstance(r.run.expr(one), int | None) for one in flat(values))


def follows_data(r: Recorder, *values: Any) -> bool:
    """Whether a number among them does, or a size of a tensor."""
    leaves = (one.shape if isinstance(one, Tensor) else one for one in flat(values))
    return numbers.follows_data([r.run.expr(one) for one in flat(list(leaves))])


def along(vector: Tensor, dim: int, rank: int) -> Tensor:
    for _ in range(rank - 1 - dim % rank):
        vector = vector.unsqueeze(-1)
    return vector


def taken(r: Recorder, op: Any, args: Sequence[Any]) -> Any:
    """The results of an op that returns views of its first operand."""
    name, x = name_of(op), args[0]
    if name in ("unbind", "split", "split_with_sizes"):
        return _parts(x, name, *args[1:])
    if name in ("slice", "select"):
        return _slice(r, x, *args[1:]) if name == "slice" else _select(r, x, *args[1:])
    if name == "as_strided":
        return _strided(r, x, *args[1:])

    def put(new: Tensor) -> Tensor:
        if name in ("t", "transpose"):
            return call(op, [new, *args[1:]])  # type: ignore[no-any-return]
        if name == "permute":
            return new.permute(sorted(range(x.dim()), key=lambda at: args[1][at] % x.dim()))
        if name == "diagonal":
            return torch.diagonal_scatter(x, new, *args[1:])
        if name in (*_SAME, *_RESHAPES, "expand") and op is not aten.view.dtype:
            return new.reshape(x.shape)
        raise CannotFollow(f"the model writes through {name}")

    if name in _RESHAPES and name != "unsqueeze" and op is not aten.view.dtype:
        if name == "squeeze":
            dims = [dim % max(x.dim(), 1) for dim in flat(args[1:] or list(range(x.dim())))]
            shape = [size for dim, size in enumerate(x.shape) if dim not in dims or size != 1]
        else:
            shape = list(args[1])
        return r.view(x, lambda: _reshaped(r, op, args, shape), put)
    return r.view(x, lambda: r.emit(op, args), put)


def _reshaped(r: Recorder, op: Any, args: Sequence[Any], shape: list[Any]) -> Tensor:
    x = args[0]
    if not is_symbolic(r, x.shape, shape):
        return r.emit(aten.reshape.default, [x, shape], r.unseen(call, op, args))  # type: ignore[no-any-return]
    free = [at for at, size in enumerate(shape) if isinstance(size, int) and size == -1]
    for at in free:
        shape = [
            *shape[:at],
            x.numel() // math.prod(shape[:at] + shape[at + 1 :]),
            *shape[at + 1 :],
        ]
    # Where the sizes are the inputs' own, the exporter makes that check.
    if follows_data(r, x, shape):
        torch._check(math.prod(shape) == x.numel())
    return r.emit(aten.reshape.default, [x, shape], r.empty(shape, x))  # type: ignore[no-any-return]


def _parts(x: Tensor, name: str, *args: Any) -> list[Tensor]:
    dim = args[-1]
    if name == "unbind":
        return [x.select(dim, at) for at in range(int(x.shape[dim]))]
    sizes = args[0]
    if name == "split":
        sizes = [sizes] * max(int((x.shape[dim] + sizes - 1) // sizes), 1)
    ends = [sum(sizes[:at]) for at in range(len(sizes) + 1)]
    return [aten.slice(x, dim, start, end) for start, end in itertools.pairwise(ends)]


def _from_front(r: Recorder, place: Any, size: Any) -> Any:
    low, high = r.run.ends(place)
    if low >= 0 or high < 0:
        return place if low >= 0 else place + size
    return place + size * torch.sym_min(torch.sym_max(-place, 0), 1)


def _within(r: Recorder, value: Any, most: Any = None) -> Any:
    value = value if r.run.ends(value)[0] >= 0 else torch.sym_max(value, 0)
    if most is None or statically_known_true(value <= most):
        return value
    return most if statically_known_true(most <= value) else torch.sym_min(value, most)


def _by_index(r: Recorder, x: Tensor, dim: int, *places: Any) -> bool:
    """On one side of a branch on a size, a place may lie outside what the other side has."""
    given = [x.shape[dim], *places]
    is_unsure = r.run.has_asked_about_sizes or r.run.rolling is not None
    return follows_data(r, given) or (is_unsure and is_symbolic(r, given))


def _slice(r: Recorder, x: Tensor, dim: int, start: Any, end: Any, step: Any) -> Tensor:
    dim, size, given = dim % x.dim(), x.shape[dim], (dim, start, end, step)
    end = None if isinstance(end, int) and end >= 1 << 62 else end
    first = _within(r, _from_front(r, 0 if start is None else start, size))
    last = size if end is None else _within(r, _from_front(r, end, size), size)
    first, last = r.named_size(first, x), r.named_size(last, x) if end is not None else last
    count = r.named_size(_within(r, (last - first + step - 1) // step), x)
    shape = [*x.shape[:dim], count, *x.shape[dim + 1 :]]
    is_front = r.run.expr(first) == 0 and r.run.expr(step) == 1
    is_whole = is_front and r.run.expr(count) == r.run.expr(size)
    by_index = _by_index(r, x, dim, start, end, step)

    def make() -> Tensor:
        strides = [one * step if at == dim else one for at, one in enumerate(x.stride())]
        if is_whole:
            return r.emit(aten.alias.default, [x])  # type: ignore[no-any-return]
        if not is_symbolic(r, size, *given):
            return r.emit(aten.slice.Tensor, [x, *given])  # type: ignore[no-any-return]
        made: Tensor = r.unseen(torch.empty_strided, shape, strides, dtype=x.dtype, device=x.device)
        if not by_index:
            r.emit(aten.slice.Tensor, [x, *given], made)
        elif is_front:
            r.emit(RESIZED, [x], made)
        else:
            places = torch.arange(count, device=x.device) * step + first
            r.emit(aten.index_select.default, [x, dim, places], made)
        return made

    def put(new: Tensor) -> Tensor:
        if is_whole:
            return new
        if not by_index:
            return r.emit(aten.slice_scatter.default, [x, new, *given], r.empty(x.shape, x))  # type: ignore[no-any-return]
        places = torch.arange(size, device=x.device) - first
        inside = torch.logical_and(places >= 0, places < last - first)
        if r.run.expr(step) != 1:
            inside, places = torch.logical_and(inside, places % step == 0), places // step
        new = new.index_select(dim, places.clamp(0, count - 1))
        return torch.where(along(inside, dim, x.dim()), new, x)

    return r.view(x, make, put)


def _select(r: Recorder, x: Tensor, dim: int, index: Any) -> Tensor:
    dim = dim % x.dim()
    if not _by_index(r, x, dim, index):
        return r.view(
            x,
            lambda: r.emit(aten.select.int, [x, dim, index]),
            lambda new: r.emit(
                aten.select_scatter.default, [x, new, dim, index], r.empty(x.shape, x)
            ),
        )
    place = _from_front(r, index, x.shape[dim])
    beyond = numbers.ends_of(r.run.expr(place - x.shape[dim]), r.run.survey.ends, keep_dynamic=True)
    if r.run.ends(place)[0] < 0 or r.run.ends(beyond[1])[1] >= 0:
        if r.run.rolling:
            torch._check((place >= 0) & (place < x.shape[dim]))
        elif place < 0 or place >= x.shape[dim]:
            raise EagerError("index out of range")

    def make() -> Tensor:
        row = x.index_select(dim, torch.full((1,), place, dtype=torch.int64, device=x.device))
        return row.reshape([*x.shape[:dim], *x.shape[dim + 1 :]])

    def put(new: Tensor) -> Tensor:
        is_there = torch.arange(x.shape[dim], device=x.device) == place
        return torch.where(along(is_there, dim, x.dim()), new.unsqueeze(dim), x)

    return r.view(x, make, put)


def _strided(r: Recorder, x: Tensor, shape: Any, strides: Any, offset: Any) -> Tensor:
    """A replay has other strides, so the memory that it reads is laid out first."""
    root = r.root_of(x)
    if is_symbolic(r, root.shape, shape, strides, offset):
        raise CannotFollow("as_strided reads a tensor whose size is not fixed")
    order = sorted(range(root.dim()), key=lambda dim: -root.stride()[dim])
    offset = (x.storage_offset() if offset is None else offset) - root.storage_offset()

    def make() -> Tensor:
        if not (memory := root.permute(order)).is_contiguous():
            raise CannotFollow("as_strided reads a tensor that has gaps")
        return r.emit(aten.as_strided.default, [memory.reshape(-1).clone(), shape, strides, offset])  # type: ignore[no-any-return]

    def put(new: Tensor) -> Tensor:
        raise CannotFollow("the model writes through as_strided")

    return r.view(root, make, put)
