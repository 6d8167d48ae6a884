"""Forms that do an op in fewer dimensions, by merging those that it treats alike.

Each reshapes its operands and its result. Between two such forms the reshapes are joined, so no
tensor of the high rank is left.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_conformance.core.torch_private import OpOverload, pytree
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.forms import indexing, movement
from torch_conformance.recipes.forms.generic import decompose
from torch_conformance.recipes.forms.tools import Op, aten, call, name_of, named, widened

_RESHAPES = {"view", "unsqueeze", "squeeze", "flatten", "unflatten", "contiguous", "clone", "alias"}
_ELEMENTWISE = {"_to_copy", "to", "type_as", "copy", "masked_fill", "where", "silu", "gelu", "fill"}
#: They treat alike all dimensions but those in their argument `dim` or `dims`.
_ALONG = {
    *("slice", "select", "narrow", "cat", "split", "split_with_sizes", "unbind", "chunk", "flip"),
    *(
        "slice_scatter",
        "index_select",
        "roll",
        "softmax",
        "_softmax",
        "log_softmax",
        "_log_softmax",
    ),
    *("sum", "mean", "prod", "amax", "amin", "any", "all", "var", "std", "max", "min", "cumsum"),
    *("argmax", "argmin", "sort", "topk", "cumprod", "logsumexp", "linalg_vector_norm"),
}


def _merged(x: Tensor, groups: Sequence[Sequence[int]]) -> Tensor:
    return x.reshape([math.prod(x.shape[dim] for dim in group) for group in groups])


def _runs(rank: int, key: Callable[[int], Any]) -> list[list[int]]:
    return [list(run) for _, run in itertools.groupby(range(rank), key)]


def _permute(x: Tensor, order: Sequence[int], limit: int) -> Tensor:
    order = [dim % x.dim() for dim in order if x.shape[dim] != 1]
    sizes = [x.shape[dim] for dim in sorted(order)]
    order = [sorted(order).index(dim) for dim in order]
    # Dimensions that stay neighbours move as one.
    groups = _runs(len(order), lambda dim: order.index(dim) - dim)
    x = _merged(x.reshape(sizes), groups)
    wanted = sorted(range(len(groups)), key=lambda at: order.index(groups[at][0]))
    if len(groups) <= limit:
        return x.permute(wanted)
    size_of, now = list(x.shape), list(range(len(groups)))
    for place, group in enumerate(wanted):
        if (at := now.index(group)) != place:
            blocks = (now[:place], now[place:at], [group], now[at + 1 :])
            x = x.reshape([math.prod(size_of[one] for one in block) for block in blocks])
            x, now = x.transpose(1, 2), [*blocks[0], group, *blocks[1], *blocks[3]]
    return x


def _expand(x: Tensor, shape: Sequence[int]) -> Tensor:
    sizes = [*[1] * (len(shape) - x.dim()), *x.shape]
    for dim, size in enumerate(shape):
        if sizes[dim] != size:
            x = x.reshape(math.prod(sizes[:dim]), 1, math.prod(sizes[dim + 1 :])).expand(
                -1, size, -1
            )
            sizes[dim] = size
    return x.reshape(shape)


def _elementwise(op: Op, args: Sequence[Any], shape: Sequence[int], limit: int) -> Any:
    def sizes(x: Tensor) -> list[int]:
        return [*[1] * (len(shape) - x.dim()), *x.shape]

    dims = [dim for dim, size in enumerate(shape) if size != 1]
    are_ones = [[statically_known_true(size == 1) for size in sizes(x)] for x in tensors_of(args)]
    groups = _runs(len(dims), lambda at: [ones[dims[at]] for ones in are_ones])

    def lowered(x: Tensor) -> Tensor:
        if x.dim() == 0:
            # It must go on counting as a number when types are promoted.
            return x
        if len(groups) > limit:
            return _expand(x, shape).reshape(-1)
        return x.reshape([math.prod(sizes(x)[dims[at]] for at in group) for group in groups] or [1])

    return call(op, pytree.tree_map_only(Tensor, lowered, args))


def _along(op: Op, args: Sequence[Any]) -> Any:
    values, rank = named(op, args), tensors_of(args)[0].dim()
    key = "dims" if "dims" in values else "dim"
    if values.get(key) in (None, []):
        return call(op, pytree.tree_map_only(Tensor, lambda x: x.reshape(-1), args))
    dims = {dim % rank for dim in pytree.tree_leaves(values[key])}
    if name_of(op) in ("sum", "mean", "amax", "amin") and len(dims) > 1:
        return widened(_one_by_one, op, *args)
    # A reduction treats all its dimensions alike too.
    together = "keepdim" in values
    groups = _runs(rank, lambda dim: dim in dims and (together or dim + 1))
    place = {dim: at for at, group in enumerate(groups) for dim in group}
    moved = pytree.tree_map(lambda dim: place[dim % rank], values[key])
    moved = list(dict.fromkeys(moved)) if together and isinstance(moved, list) else moved
    lowered = pytree.tree_map_only(
        Tensor, lambda x: _merged(x, groups) if x.dim() == rank else x, args
    )
    return call(op, lowered, **{key: moved})


def _one_by_one(op: Op, *args: Any) -> Any:
    values = named(op, args)
    x = values["self"]
    for dim in (dim % x.dim() for dim in values["dim"]):
        one = (values | {"self": x, "dim": [dim], "keepdim": True}).values()
        x = _along(op, list(one)).reshape((*x.shape[:dim], 1, *x.shape[dim + 1 :]))
    return x


def _pad(x: Tensor, amounts: Sequence[int], value: Any) -> Tensor:
    shape = list(x.shape)
    for at in range(len(amounts) // 2):
        dim, ends = len(shape) - 1 - at, amounts[2 * at : 2 * at + 2]
        if any(ends):
            x = x.reshape(math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :]))
            x = aten.constant_pad_nd(x, [0, 0, *ends], value)
            shape[dim] = x.shape[1]
    return x


def _lowered(limit: int, op: Op, args: Sequence[Any], result: Any) -> Any:
    name, x = name_of(op), args[0]
    if not tensors_of(args):
        # It makes a constant, which is folded.
        return result
    if name in _RESHAPES and op is not aten.view.dtype:
        return x
    if name == "permute":
        return _permute(x, args[1], limit)
    if name == "transpose":
        order = list(range(x.dim()))
        order[args[1]], order[args[2]] = order[args[2]], order[args[1]]
        return _permute(x, order, limit)
    if name == "expand":
        return _expand(x, result.shape)
    if name == "constant_pad_nd":
        return _pad(*args)
    if name == "repeat":
        return movement.repeat_by_expanding(op, *args)
    if name in ("tril", "triu"):
        return op(x.reshape(-1, *x.shape[-2:]), args[1])
    if name in ("index", "gather"):
        return indexing.flat_lookup(op, *args)
    if name.endswith("_like") and not name.startswith("rand"):
        return movement.constant_by_shape(op, *args)
    if isinstance(result, Tensor) and (torch.Tag.pointwise in op.tags or name in _ELEMENTWISE):
        return _elementwise(op, args, result.shape, limit)
    if name in _ALONG:
        return _along(op, args)
    if name == "layer_norm":
        return op(x.reshape(-1, *args[1]), *args[1:])
    return decompose(op, *args)


def _within(limit: int, op: Op, *args: Any) -> Any:
    if not isinstance(op, OpOverload) or op in (aten.reshape.default, aten.sym_size.int):
        return NotImplemented
    result = call(op, args)
    lowered = _lowered(limit, op, args, result)
    if lowered is NotImplemented:
        return NotImplemented
    pairs = zip(pytree.tree_leaves(lowered), pytree.tree_leaves(result), strict=True)
    results = [new if new is None else new.reshape(old.shape) for new, old in pairs]
    return results[0] if isinstance(result, Tensor) else results


def _exceeds(limit: int, tensors: Sequence[Tensor]) -> bool:
    return any(tensor.dim() > limit for tensor in tensors)


within_4, within_5, within_6 = (functools.partial(_within, limit) for limit in (4, 5, 6))
exceeds_4, exceeds_5, exceeds_6 = (functools.partial(_exceeds, limit) for limit in (4, 5, 6))
