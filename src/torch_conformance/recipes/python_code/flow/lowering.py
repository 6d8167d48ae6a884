"""Ops whose sizes follow the data, in terms of the few for which `padding` has a rule."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torch_conformance.recipes.forms.indexing import is_mask, masked_write_by_select
from torch_conformance.recipes.forms.layers import explicit_attention
from torch_conformance.recipes.forms.tools import (
    Form,
    aten,
    call,
    call_as,
    looked_up,
    name_of,
    named,
)
from torch_conformance.recipes.internals import FakeTensor, decomposition_of, is_composite, really
from torch_conformance.recipes.python_code.flow import padding, views
from torch_conformance.recipes.python_code.flow.program import (
    KEPT,
    CannotFollow,
    Check,
    OpTable,
    Var,
    flat,
    mapped,
    stack_of,
)
from torch_conformance.recipes.python_code.flow.recorder import Recorder
from torch_conformance.recipes.python_code.flow.run import EagerError
from torch_conformance.recipes.python_code.flow.views import follows_data, is_symbolic

_ALWAYS, _IF_PADDED = OpTable(), OpTable()
#: They call one of those that are always lowered, or read a tensor's value.
_OPENED = {"nonzero_numpy", "argwhere", "unique", "tensor_split", "_check_tensor_all"}


def lower(r: Recorder, op: Any, args: Sequence[Any]) -> Any:
    name = name_of(op)
    if name in _ALWAYS and (results := _ALWAYS[name](r, op, *args)) is not NotImplemented:
        return results
    aliases = any(one.alias_info for one in op._schema.returns) or name == "_unsafe_view"
    if aliases and not is_composite(op):
        return views.taken(r, op, args)
    is_padded = follows_data(r, args)
    form = _IF_PADDED.get(name) if is_padded else None
    if form and (results := form(r, op, *args)) is not NotImplemented:
        return results
    if padding.is_pointwise(op) and not aliases and is_symbolic(r, _shapes(args)):
        return r.emit(op, args, _pointwise_result(r, op, args))
    finds = name in _OPENED or op in (aten.where.default, aten.repeat_interleave.self_Tensor)
    if not (aliases or finds) and (not is_padded or padding.takes(op, mapped(_outline(r), args))):
        return NotImplemented
    if is_composite(op):
        return call_as(op.decompose, op, args)
    decomposition = decomposition_of(op)
    if decomposition and (results := call_as(decomposition, op, args)) is not NotImplemented:
        return results
    raise CannotFollow(f"{name} has no form for a size that follows the data")


def _shapes(args: Sequence[Any]) -> list[Any]:
    return [one.shape for one in flat(args) if isinstance(one, Tensor)]


def _pointwise_result(r: Recorder, op: Any, args: Sequence[Any]) -> Any:
    """PyTorch takes long over symbolic sizes, so it is asked only for the type."""

    def single(x: Any) -> Any:
        if isinstance(x, Tensor):
            return torch.ones([1] * x.dim(), dtype=x.dtype)
        return {torch.SymInt: 1, torch.SymFloat: 1.0, torch.SymBool: True}.get(type(x), x)

    shape: list[Any] = []
    for own in _shapes(args):
        shape = [1] * (len(own) - len(shape)) + shape
        for dim, size in enumerate(own, len(shape) - len(own)):
            if r.run.expr(shape[dim]) == 1:
                shape[dim] = size
            elif r.run.expr(size) not in (1, r.run.expr(shape[dim])):
                torch._check(size == shape[dim])
    tensors = [one for one in flat(args) if isinstance(one, Tensor)]
    like = max(tensors, key=Tensor.dim)
    with really():
        dtypes = mapped(lambda x: x.dtype, call(op, mapped(single, args)))
    return mapped(lambda dtype: r.empty(shape, like, dtype), dtypes)


def _outline(r: Recorder) -> Form:
    return lambda x: r.read(x) if isinstance(x, Tensor) else r.run.expr(x)


@_ALWAYS.add("item", "_local_scalar_dense")
def _item(r: Recorder, op: Any, x: Tensor) -> Any:
    if x.dim() and (key := ("item", r.read(x).name)) not in r.memo:
        r.memo[key] = x.reshape(())
    return r.number(r.memo[key] if x.dim() else x)


@_ALWAYS.add("is_nonzero")
def _is_nonzero(r: Recorder, op: Any, x: Tensor) -> bool:
    return bool((x if x.dtype == torch.bool else x != 0).item())


@_ALWAYS.add("equal", "allclose")
def _all_alike(r: Recorder, op: Any, x: Tensor, y: Tensor, *rest: Any) -> bool:
    if name_of(op) == "allclose":
        return bool(torch.isclose(x, y, *rest).all())
    return x.shape == y.shape and bool((x == y).all())


@_ALWAYS.add("_assert_async")
def _assertion(r: Recorder, op: Any, x: Tensor, message: str = "an assertion fails") -> None:
    r.run.add(Check(r.run.expr(x.bool().item()), f"{message} at {r.run.place()}"))


@_ALWAYS.add("_is_all_true", "_is_any_true")
def _truth(r: Recorder, op: Any, x: Tensor) -> Tensor:
    return x.all() if "all" in name_of(op) else x.any()


@_ALWAYS.add("lift_fresh", "lift_fresh_copy")
def _literal(r: Recorder, op: Any, x: Tensor) -> Any:
    if isinstance(x, FakeTensor):
        return x.clone()
    r.add_constant(made := r.empty(x.shape, x), x)
    return made


@_ALWAYS.add("copy", "fill", "zero")
def _copy(r: Recorder, op: Any, x: Tensor, values: Any = 0, *rest: Any) -> Tensor:
    if not isinstance(values, Tensor):
        return torch.full(x.shape, values, dtype=x.dtype, device=x.device)
    return values.to(x.device, x.dtype).expand(x.shape).clone()


@_ALWAYS.add("nonzero")
def _nonzero(r: Recorder, op: Any, x: Tensor) -> Tensor:
    if (key := ("nonzero", r.read(x).name)) not in r.memo:
        flags = (x if x.dtype == torch.bool else x != 0).reshape(-1)
        places = _repeated(r, flags, flags.shape[0])
        columns = []
        for size in x.shape[:0:-1]:
            columns.append(places % size)
            places = places // size
        r.memo[key] = [places, *reversed(columns)]
    return torch.stack(r.memo[key], 1)


def _repeated(r: Recorder, repeats: Tensor, most: Any = None, total: Any = None) -> Tensor:
    """Each place in `repeats`, as often as it says."""
    total = r.number(repeats.sum(), most) if total is None else total
    made = r.empty([total], repeats, torch.int64)
    return r.emit(aten.repeat_interleave.Tensor, [repeats, total], made)  # type: ignore[no-any-return]


@_ALWAYS.add("repeat_interleave")
def _repeat_interleave(r: Recorder, op: Any, x: Tensor, *rest: Any) -> Any:
    return _repeated(r, x, total=rest[0]) if op is aten.repeat_interleave.Tensor else NotImplemented


def _without_masks(r: Recorder, indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    found: list[Tensor | None] = []
    for index in indices:
        if index is not None and is_mask(index):
            index.nonzero()
            found += r.memo["nonzero", r.read(index).name]
        else:
            found.append(index)
    return found


@_ALWAYS.add("index")
def _index(r: Recorder, op: Any, x: Tensor, indices: Sequence[Tensor | None]) -> Any:
    if len(indices) == 1 and (mask := indices[0]) is not None and is_mask(mask):
        rows = x.flatten(0, mask.dim() - 1)
        if (key := ("flat", r.read(mask).name)) not in r.memo:
            r.memo[key] = mask.reshape(-1) if mask.dim() > 1 else mask
        return rows.index_select(0, _without_masks(r, [r.memo[key]])[0])  # type: ignore[arg-type]
    return op(x, _without_masks(r, indices)) if any(map(is_mask, indices)) else NotImplemented


@_ALWAYS.add("masked_select")
def _masked_select(r: Recorder, op: Any, x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return x[mask]


@_ALWAYS.add("masked_scatter")
def _masked_scatter(r: Recorder, op: Any, x: Tensor, mask: Tensor, source: Tensor) -> Any:
    x, mask = torch.broadcast_tensors(x, mask)
    aten._assert_async.msg(mask.sum() <= source.numel(), "masked_scatter has too few values")
    return masked_write_by_select(op, x, mask, source)


@_ALWAYS.add("index_put")
def _index_put(r: Recorder, op: Any, x: Tensor, indices: Any, values: Tensor, add: bool) -> Any:
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if not any(map(is_mask, indices)):
        return NotImplemented
    if len(given) > 1:
        return op(x, _without_masks(r, indices), values, add)
    [(dim, mask)] = given
    after = x.dim() - dim - mask.dim()
    if values.dim() > after and r.run.expr(rows := values.shape[-after - 1]) != 1:
        fits = (mask.sum() == rows) | (mask.new_full((), rows, dtype=torch.int64) == 1)
        aten._assert_async.msg(fits, "the values do not fit the mask")
    return masked_write_by_select(op, x, indices, values.to(x.device), add)


@_ALWAYS.add("_unique2", "unique_consecutive")
def _unique(r: Recorder, op: Any, x: Tensor, *rest: Any) -> Any:
    if named(op, [x, *rest]).get("dim") is not None:
        raise CannotFollow("unique has no form along a dimension")
    values = x.reshape(-1)
    order = places = torch.arange(values.shape[0], device=x.device)
    if name_of(op) == "_unique2":
        values, order = values.sort(stable=True)
    before = values.index_select(0, (places - 1).clamp(min=0))
    starts = torch.logical_or(values != before, places == 0)
    groups, distinct = starts.long().cumsum(0) - 1, values[starts]
    inverse = torch.zeros_like(groups).scatter(0, order, groups).reshape(x.shape)
    counts = torch.zeros_like(distinct, dtype=torch.int64)
    return distinct, inverse, counts.scatter_add(0, groups, torch.ones_like(groups))


@_ALWAYS.add("one_hot", "bincount")
def _by_class(r: Recorder, op: Any, x: Tensor, *rest: Any) -> Any:
    if name_of(op) == "one_hot" and r.run.expr(rest[0]) != -1:
        count = rest[0]
    else:
        largest = torch.cat([x.reshape(-1), x.new_full((1,), -1)]).max().item()
        count = r.named_size(torch.sym_max(largest + 1, torch.sym_max(rest[-1], 0)), x)
    hits = x.unsqueeze(-1) == torch.arange(count, device=x.device)
    if name_of(op) == "one_hot":
        return hits.long()
    return (hits if rest[0] is None else torch.where(hits, rest[0].unsqueeze(-1), 0)).sum(0)


@_ALWAYS.add("nms")
def _nms(r: Recorder, op: Any, boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    order = scores.sort(stable=True, descending=True)[1]
    made = r.empty(scores.shape, scores, torch.bool)
    return order[r.emit(KEPT, [boxes.index_select(0, order), threshold], made)]


@_IF_PADDED.add("arange")
def _arange(r: Recorder, op: Any, *args: Any) -> Any:
    given = named(op, args)
    start, end, step = given.get("start", 0), given["end"], given.get("step", 1)
    if not all(isinstance(one, int | torch.SymInt) for one in (start, end, step)):
        raise CannotFollow("arange has no form for floats that follow the data")
    like = r.unseen(torch.empty, 0, dtype=torch.int64, device=given["device"])
    count = (end - start + step + (-1 if step > 0 else 1)) // step
    count = r.named_size(count if r.run.ends(count)[0] >= 0 else torch.sym_max(count, 0), like)
    plain = [count, torch.int64, None, like.device, None]
    places = r.emit(aten.arange.default, plain, r.empty([count], like))
    if "start" in given:
        places = places * step + start
    return places.to(given["dtype"] or torch.int64)


def _dims(x: Tensor, dims: Any) -> list[int]:
    return [dim % x.dim() for dim in flat(dims) if dim is not None] or list(range(x.dim()))


@_IF_PADDED.add("mean", "var", "std", "var_mean", "std_mean")
def _moments(r: Recorder, op: Any, x: Tensor, *rest: Any) -> Any:
    name, given = name_of(op), named(op, [x, *rest])
    dims, keep = _dims(x, given.get("dim")), given.get("keepdim", False)
    count = math.prod(x.shape[dim] for dim in dims)
    dtype = given.get("dtype") or x.dtype
    x = x.to(torch.promote_types(dtype, torch.float32))
    mean = (x.sum(dims, keep) / count).to(dtype)
    if name == "mean":
        return mean
    lost = given.get("correction", given.get("unbiased"))
    centred = x - x.sum(dims, True) / count
    freedom = torch.sym_max(count - (1 if lost is None else int(lost)), 0)
    spread: Any = (centred * centred).sum(dims, keep) / freedom
    spread = (spread.sqrt() if "std" in name else spread).to(dtype)
    return (spread, mean) if "mean" in name else spread


@_IF_PADDED.add("max", "min", "amax", "amin", "argmax", "argmin")
def _unless_empty(r: Recorder, op: Any, x: Tensor, *rest: Any) -> Any:
    given = named(op, [x, *rest])
    for dim in _dims(x, given.get("dim")) if "other" not in given and x.dim() else ():
        if r.run.rolling:
            torch._check(x.shape[dim] > 0)
        elif x.shape[dim] == 0:
            raise EagerError(f"{name_of(op)} of no elements")
    return NotImplemented


@_IF_PADDED.add("median")
def _median(r: Recorder, op: Any, x: Tensor, *rest: Any) -> Any:
    if rest:
        return NotImplemented
    x = x.reshape(-1)
    if x.shape[0] == 0:
        return x.new_full((), math.nan if x.is_floating_point() else torch.iinfo(x.dtype).min)
    middle = x.sort()[0].select(0, (x.shape[0] - 1) // 2)
    return torch.where(x.isnan().any(), math.nan, middle) if x.is_floating_point() else middle


@_IF_PADDED.add("flip", "roll")
def _moved(r: Recorder, op: Any, x: Tensor, *rest: Any) -> Any:
    if not rest[-1]:
        return NotImplemented
    for at, dim in enumerate(rest[-1]):
        size = x.shape[dim]
        places = torch.arange(size, device=x.device)
        is_flip = name_of(op) == "flip"
        x = x.index_select(dim, size - 1 - places if is_flip else (places - rest[0][at]) % size)
    return x


@_IF_PADDED.add("constant_pad_nd")
def _padded(r: Recorder, op: Any, x: Tensor, amounts: Sequence[Any], value: Any) -> Tensor:
    for at, (before, after) in enumerate(zip(amounts[::2], amounts[1::2], strict=True)):
        dim, size = x.dim() - 1 - at, x.shape[-1 - at]
        if (r.run.expr(before), r.run.expr(after)) != (0, 0):
            places = torch.arange(size + before + after, device=x.device) - before
            x = looked_up(x, dim, places, value)
    return x


@_IF_PADDED.add("repeat")
def _repeat(r: Recorder, op: Any, x: Tensor, repeats: Sequence[Any]) -> Tensor:
    x = x.reshape([1] * (len(repeats) - x.dim()) + list(x.shape)).clone()
    for dim, times in enumerate(repeats):
        if r.run.expr(times) != 1:
            places = torch.arange(x.shape[dim] * times, device=x.device) % x.shape[dim]
            x = x.index_select(dim, places)
    return x


@_IF_PADDED.add("max_pool1d", "avg_pool1d")
def _pool_in_2d(r: Recorder, op: Any, x: Tensor, *rest: Any) -> Any:
    fills = {"kernel_size": [1], "stride": [1], "padding": [0], "dilation": [1]}
    given = [
        fills[name] + list(flat(value)) if name in fills and value != [] else value
        for name, value in list(named(op, [x, *rest]).items())[1:]
    ]
    return getattr(aten, name_of(op).replace("1d", "2d"))(x.unsqueeze(-2), *given).squeeze(-2)


@_IF_PADDED.add("lstm", "gru", "rnn_tanh", "rnn_relu")
def _recurrent(r: Recorder, op: Any, x: Tensor, first: Any, weights: Any, *rest: Any) -> Any:
    if op._overloadname != "input":
        return NotImplemented
    states = [r.empty(one.shape, one) for one in flat(first)]
    made = r.empty([*x.shape[:2], states[0].shape[-1] * (2 if rest[-2] else 1)], x)
    return r.emit(op, [x, first, weights, *rest], (made, *states))


@_IF_PADDED.add("scaled_dot_product_attention")
def _attention(r: Recorder, op: Any, *args: Any) -> Any:
    return explicit_attention(op, *args)


@_ALWAYS.add("stack", "cat")
def _joined(r: Recorder, op: Any, parts: Sequence[Tensor], dim: int) -> Any:
    """Two turns of a loop, side by side, stand for all of its turns."""
    names = [r.read(part).name for part in parts] if r.loops else []
    for at, (first, second) in enumerate(itertools.pairwise(names)):
        for _, count, turns in r.loops:
            if (own := turns.get(first)) and own.name == second and second not in turns:
                return _with_turns(r, name_of(op) == "stack", parts, dim, at, own, count)
    return NotImplemented


def _with_turns(
    r: Recorder, stacks: bool, parts: Sequence[Tensor], dim: int, at: int, own: Var, count: Any
) -> Tensor:
    dim %= parts[at].dim() + stacks
    turns = r.empty([count, *parts[at].shape], parts[at])
    r.bind(turns, stack_of(own, r.run.expr(count)))
    turns = turns.movedim(0, dim) if stacks else turns.movedim(0, dim).flatten(dim, dim + 1)
    join = torch.stack if stacks else torch.cat
    before, after = (
        [join(list(some), dim)] if some else [] for some in (parts[:at], parts[at + 2 :])
    )
    return torch.cat([*before, turns, *after], dim) if before or after else turns.clone()
