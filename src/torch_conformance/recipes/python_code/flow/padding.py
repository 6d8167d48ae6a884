"""For each kind of op, how to keep the padding from reaching the real entries.

Padding may hold anything, NaN too. So may every operand on the side of a branch that is not taken,
and no op may fail on it.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_conformance.recipes.forms.layers import run_recurrent
from torch_conformance.recipes.forms.tools import (
    aten,
    counting_type,
    extreme,
    filled,
    is_nan,
    name_of,
    named,
)
from torch_conformance.recipes.python_code.flow import numbers
from torch_conformance.recipes.python_code.flow.numbers import follows_data
from torch_conformance.recipes.python_code.flow.program import (
    KEPT,
    NUMBER,
    RESIZED,
    OpTable,
    Step,
    Var,
    flat,
    mapped,
)
from torch_conformance.recipes.python_code.flow.scope import Scope, fitted, shape_of
from torch_conformance.recipes.rcnn.selection import SUPPRESSION_ROUNDS, suppress

_RULES = OpTable()
#: They compute each entry from entries at the same place, or at one that is no further on.
_BLIND = {
    *("_to_copy", "clone", "alias", "detach", "permute", "transpose", "t", "unsqueeze", "expand"),
    *("stack", "tril", "triu", "eye", "cumsum", "cumprod", "cummax", "cummin"),
    *("logcumsumexp", "slice", "select", "slice_scatter", "select_scatter", "diagonal", "dropout"),
    *(
        "gelu",
        "silu",
        "leaky_relu",
        "hardtanh",
        "hardswish",
        "hardsigmoid",
        "elu",
        "softplus",
        "prelu",
    ),
}
#: A zero adds nothing to their sums.
_BILINEAR = {
    *("mm", "bmm", "addmm", "baddbmm", "mv", "dot", "matmul", "linear", "einsum", "convolution"),
    *(f"conv{kind}{axes}d" for kind in ("", "_transpose") for axes in (1, 2, 3)),
    *("cdist", "_cdist_forward"),
}
#: They take each sample by itself.
_PER_SAMPLE = ("pool", "upsample", "group_norm", "instance_norm", "pixel_", "reflection_pad")
#: What changes nothing in a reduction. True and False stand for the type's two ends.
_NEUTRAL: dict[str, Any] = {
    **dict.fromkeys(("sum", "nansum", "any", "count_nonzero", "linalg_vector_norm"), 0),
    **dict.fromkeys(("prod", "all"), 1),
    **dict.fromkeys(("min", "amin", "argmin"), True),
    **dict.fromkeys(("max", "amax", "argmax", "logsumexp"), False),
    **dict.fromkeys(("softmax", "_softmax", "log_softmax", "_log_softmax"), False),
}
_SAME_IF_SAME_SHAPE = ("alias", "detach", "expand", "reshape")
_FILLS = ("full", "empty", "zeros", "ones")
_DIVISIONS = ("div", "floor_divide", "remainder", "fmod")
#: To compare all pairs is cheaper than a search, up to this many.
_FEW_PAIRS = 1 << 20
#: Without the backend's own suppression, all pairs of boxes are compared.
MOST_BOXES = 5120


def is_pointwise(op: Any) -> bool:
    return torch.Tag.pointwise in op.tags or name_of(op) in ("floor_divide", "masked_fill", "rsub")


def takes(op: Any, args: Sequence[Any]) -> bool:
    """Whether there is a rule for this call, which has a size or a number that follows the data."""
    name, given = name_of(op), named(op, args)
    if is_pointwise(op) or name in _BLIND or name in _RULES:
        is_number = any(follows_data(given.get(key)) for key in ("diagonal", "negative_slope"))
        is_empty_norm = name == "linalg_vector_norm" and given["ord"] < 0
        return not (is_number or is_empty_norm or op is aten.repeat_interleave.self_int)
    first, *rest = args
    if name in ("grid_sampler", "grid_sampler_2d", "grid_sampler_3d", "roi_align", "roi_pool"):
        return not follows_data([first.shape[1:], rest[1:]])
    if not isinstance(first, Var) or follows_data(rest):
        return False
    if name in ("max_pool2d", "max_pool3d", "avg_pool2d", "avg_pool3d"):
        counts_all = given.get("count_include_pad") or not any(flat(given["padding"]))
        if "max" in name or (counts_all and not given["ceil_mode"]):
            return True
    if name.startswith("upsample_nearest") and not given.get("output_size"):
        return all(factor == int(factor) for factor in given["scale_factors"])
    if name in ("layer_norm", "rms_norm"):
        return not follows_data(first.shape[-len(given["normalized_shape"]) :])
    if "batch_norm" in name:
        return not given.get("training") and not follows_data(first.shape[1])
    return any(word in name for word in _PER_SAMPLE) and not follows_data(first.shape[1:])


def results_of(s: Scope, step: Step) -> Any:
    if step.op == NUMBER:
        return s.number(step.args[0])
    if step.op == RESIZED:
        return s.fit(s.get(step.args[0]), _result(step).shape)
    if step.op == KEPT:
        return _kept(s, *step.args)
    name, given = name_of(step.op), named(step.op, step.args)
    if name in _SAME_IF_SAME_SHAPE and given["self"].shape == _result(step).shape:
        # Some converters know no alias, and no shape without dimensions.
        return s.get(given["self"])
    is_padded = follows_data([step.args, step.results])
    if is_pointwise(step.op):
        return _pointwise(s, step, given) if is_padded or s.taken is not None else s.run(step)
    if name in _RULES:
        return _RULES[name](s, step, given)
    return _zero_padded(s, step, given) if is_padded and name not in _BLIND else s.run(step)


def _result(step: Step) -> Var:
    assert step.results[0] is not None
    return step.results[0]


def _is_number(value: Any) -> bool:
    return isinstance(value, sympy.Basic) and (follows_data(value) or not value.is_integer)


def _pointwise(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    name, result = name_of(step.op), _result(step)

    def operand(x: Any) -> Any:
        if not isinstance(x, Var):
            return s.number(x) if _is_number(x) else s.operand(x)
        sizes = zip(x.shape, result.shape[len(result.shape) - len(x.shape) :], strict=True)
        return s.get(replace(x, shape=tuple(own if own == 1 else size for own, size in sizes)))

    values = {key: operand(x) for key, x in given.items()}
    if (
        name in _DIVISIONS
        and isinstance(values["other"], Tensor)
        and not result.dtype.is_floating_point
    ):
        values["other"] = numbers.nonzero(values["other"])
    if not any(map(_is_number, given.values())):
        return s.run(step, **values)
    if _is_number(given.get("alpha")):
        values["other"], values["alpha"] = values["other"] * values["alpha"], 1
    if name == "clamp":
        x = values["self"].to(result.dtype)
        for key, choose in (("min", torch.maximum), ("max", torch.minimum)):
            x = x if given[key] is None else choose(x, s.number(given[key]).to(x.dtype))
        return x
    if name == "rsub":
        return (values["other"] - values["self"] * values["alpha"]).to(result.dtype)
    schema = step.op._schema.arguments
    changed = [
        one
        for one in schema
        if not one.has_default_value() or values[one.name] is not one.default_value
    ]
    keywords = {one.name: values[one.name] for one in changed if one.has_default_value()}
    positional = [
        values[one.name] for one in changed if not one.has_default_value() and not one.kwarg_only
    ]
    keywords |= {one.name: values[one.name] for one in changed if one.kwarg_only}
    return step.op.overloadpacket(*positional, **keywords).to(result.dtype)


@_RULES.add(
    "scalar_tensor", *(form.format(kind) for kind in _FILLS for form in ("{}", "{}_like", "new_{}"))
)
def _constant(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    result, value = (
        _result(step),
        given.get("fill_value", given.get("s", int("ones" in name_of(step.op)))),
    )
    shape = [s.room(size) for size in result.shape]
    if isinstance(value, sympy.Basic):
        number = s.number(value).to(result.device, result.dtype)
        return number.expand(shape) if shape else number
    make: Any = functools.partial(torch.full, shape) if shape else torch.scalar_tensor
    return make(value, dtype=result.dtype, device=result.device)


@_RULES.add("arange")
def _arange(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    return (
        s.run(step, end=s.room(given["end"]))
        if s.is_resized and "start" not in given
        else s.run(step)
    )


@_RULES.add(*_BILINEAR)
def _zero_padded(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    fill = -math.inf if name_of(step.op).startswith("max_pool") else 0

    def zeroed(value: Any) -> Any:
        return s.padded_with(value, fill) if isinstance(value, Var) else s.operand(value)

    return s.run(step, **{key: mapped(zeroed, value) for key, value in given.items()})


@_RULES.add(*_NEUTRAL)
def _reduction(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    x, fill = given["self"], _NEUTRAL[name_of(step.op)]
    fill = extreme(x.dtype, largest=fill) if isinstance(fill, bool) else fill
    dims = [dim for dim in flat(given.get("dim")) if dim is not None and x.shape] or None
    return s.run(step, self=s.padded_with(x, fill, dims))


@_RULES.add("sort", "argsort", "topk")
def _ordered(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    x, dim = given["self"], given["dim"]
    is_padded = x.shape and (follows_data([x.shape[dim], given.get("k")]) or s.is_resized)
    if not is_padded and not (x.shape and given.get("stable")):
        return s.run(step)
    falls = bool(given.get("descending", given.get("largest")))
    values = keys = s.get(x)
    if (real := s.real_entries(x.shape, [dim])) is not None:
        last: Any
        if x.dtype.is_floating_point:
            # NaN is the largest value, and the padding comes last even so.
            limits = torch.finfo(x.dtype)
            ordinary = keys.clamp(limits.min, limits.max * (1 - limits.eps))
            keys = torch.where(is_nan(keys), torch.full_like(keys, limits.max), ordinary)
            last = -math.inf if falls else math.inf
        else:
            keys = keys.long()
            last = keys.amin() - 1 if falls else keys.amax() + 1
        keys = torch.where(real, keys, last)
    if name_of(step.op) == "topk":
        count = torch.sym_min(s.room(given["k"]), shape_of(keys)[dim])
        order = keys.topk(count, dim, largest=falls)[1]
    else:
        # ONNX's only sort is stable, but its exporter does not know the op that says so.
        order = (
            keys.sort(dim, falls)
            if s.is_dynamic
            else keys.sort(dim=dim, descending=falls, stable=True)
        )[1]
    return order if name_of(step.op) == "argsort" else (values.gather(dim, order), order)


def _safe(s: Scope, index: Var, size: Any, *, wraps: bool = False, is_ours: bool = False) -> Tensor:
    """Places in a dimension of this size. With `wraps`, they may count from its end."""
    places = s.get(index)
    if not follows_data([index, size]) and s.taken is None and not s.is_resized:
        return places
    if wraps:
        places = torch.where(places < 0, places + s.number(size).to(places.dtype), places)
    if not is_ours:
        is_outside = torch.logical_or(places < 0, places >= s.number(size).to(places.dtype))
        if (real := s.real_entries(index.shape)) is not None:
            is_outside = torch.logical_and(is_outside, real)
        s.require(is_outside.float().sum() < 0.5, f"an index at {s.place} is out of range")
    return places.clamp(0, s.room(size) - 1)


@_RULES.add("index_select", "gather", "embedding")
def _lookup(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    if name_of(step.op) == "embedding":
        return s.run(step, indices=_safe(s, given["indices"], given["weight"].shape[0]))
    source, dim = given["self"], given["dim"]
    if not source.shape:
        return s.run(step)
    is_ours = name_of(step.op) == "index_select" and not step.is_models
    x, index = s.get(source), _safe(s, given["index"], source.shape[dim], is_ours=is_ours)
    for other, size in enumerate(shape_of(index) if name_of(step.op) == "gather" else ()):
        if other != dim % x.dim() and follows_data(given["index"].shape[other]):
            x = fitted(x, other, size)
    return s.run(step, self=x, index=index)


def _safe_indices(s: Scope, x: Var, indices: Sequence[Var | None]) -> list[Any]:
    return [one and _safe(s, one, x.shape[dim], wraps=True) for dim, one in enumerate(indices)]


@_RULES.add("index")
def _index(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    return s.run(step, indices=_safe_indices(s, given["self"], given["indices"]))


@_RULES.add(
    "index_put", "scatter", "scatter_add", "scatter_reduce", "index_add", "index_copy", "index_fill"
)
def _scatter(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    """The padding is written to a spare row."""
    target = given["self"]
    if not target.shape:
        return s.run(step)
    if is_put := name_of(step.op) == "index_put":
        own, indices = given["indices"], _safe_indices(s, target, given["indices"])
        dim = at = next(at for at, one in enumerate(own) if one)
    else:
        dim, at, own = given["dim"] % len(target.shape), 0, [given["index"]]
        indices = [_safe(s, given["index"], target.shape[dim])]
    x, room = s.get(target), s.room(target.shape[dim])
    masks = [mask for one in own if one and (mask := s.real_entries(one.shape)) is not None]
    for mask in masks:
        indices[at] = torch.where(mask, indices[at], torch.full_like(indices[at], room))
    changes = {"indices": indices} if is_put else {"index": indices[0]}
    if not masks:
        return s.run(step, **changes)
    return s.run(step, self=filled(x, dim, 0, 1), **changes).narrow(dim, 0, room)


@_RULES.add("lstm", "gru", "rnn_tanh", "rnn_relu")
def _recurrent(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    x, time = given.get("input"), int(bool(given.get("batch_first")))
    if x is None or not follows_data(x.shape[time]):
        return s.run(step)
    first, weights = (mapped(s.get, given[key]) for key in ("hx", "params"))
    settings = (given["has_biases"], given["num_layers"], given["bidirectional"])
    length = s.number(x.shape[time]).reshape(1)
    steps = s.get(x).transpose(0, time)
    outputs, *ends = run_recurrent(name_of(step.op), steps, first, weights, *settings, length)
    return outputs.transpose(0, time), *ends


@_RULES.add("cat")
def _cat(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    result = _result(step)
    dim = given["dim"] % len(result.shape)
    parts = [one for one in given["tensors"] if len(one.shape) == len(result.shape)]
    joined = torch.cat([s.get(one).to(result.dtype) for one in parts], dim)
    if not follows_data([one.shape[dim] for one in parts[:-1]]):
        return joined
    places = moved = torch.arange(s.room(result.shape[dim]), device=s.device)
    end = s.number(0)
    for part in parts[:-1]:
        size = part.shape[dim]
        end = end + s.number(size)
        if follows_data(size):
            moved = moved + (places >= end).long() * (s.room(size) - s.number(size))
    return joined.index_select(dim, moved.clamp(0, shape_of(joined)[dim] - 1))


@_RULES.add("reshape")
def _reshape(s: Scope, step: Step, given: dict[str, Any]) -> Tensor:
    source, result = given["self"], _result(step)
    x, rooms = s.get(source), [s.room(size) for size in result.shape]
    if not rooms:
        return x.flatten()[0]
    if not follows_data([source, result]) and not s.is_resized:
        return x.reshape(rooms)
    old, new = ([size for size in one.shape if size != 1] for one in (source, result))
    lead, trail = [], []
    while old and new and old[0] == new[0]:
        lead.append(s.room(old[0]))
        old, new = old[1:], new[1:]
    while old and new and old[-1] == new[-1]:
        trail.append(s.room(old[-1]))
        old, new = old[:-1], new[:-1]
    if not old and not new:
        return x.reshape(rooms)
    x = x.reshape(math.prod(lead), math.prod(map(s.room, old)), math.prod(trail))
    if not follows_data([old[1:], new[1:]]):
        return fitted(x, 1, math.prod(map(s.room, new))).reshape(rooms)
    # The place of each entry among the real ones, and then among those of the source.
    rank = torch.zeros(1, dtype=torch.int64, device=s.device)
    for size in new:
        rank = (
            rank[:, None] * s.number(size) + torch.arange(s.room(size), device=s.device)
        ).flatten()
    places, stride = torch.zeros_like(rank), 1
    for size in reversed(old[1:]):
        count = s.number(size).clamp(min=1)
        rest = torch.div(rank, count, rounding_mode="trunc")
        places, rank, stride = places + (rank - rest * count) * stride, rest, stride * s.room(size)
    places = (places + rank * stride).clamp(0, shape_of(x)[1] - 1)
    return x.index_select(1, places).reshape(rooms)


@_RULES.add("repeat_interleave")
def _repeated(s: Scope, step: Step, given: dict[str, Any]) -> Any:
    """Entry j of the result is how many of the running sums are at most j."""
    if step.op is not aten.repeat_interleave.Tensor:
        return s.run(step)
    repeats, room = s.padded_with(given["repeats"], 0), s.room(_result(step).shape[0])
    count, own = shape_of(repeats)[0], torch.arange(room, device=s.device)
    kind = counting_type(room)
    ends, wanted = repeats.to(kind).cumsum(0), own.to(kind)
    is_few = statically_known_true(count * room <= _FEW_PAIRS)
    if repeats.dtype == torch.bool and not is_few and (s.is_dynamic or not isinstance(count, int)):
        places = torch.where(repeats, ends.long() - 1, room).clamp(max=room)
        found = own.new_zeros(room + 1).scatter(0, places, torch.arange(count, device=s.device))
        return found[:room]
    if is_few or not isinstance(count, int):
        return (ends[None] <= wanted[:, None]).to(kind).sum(1).long().clamp(max=count - 1)
    found = torch.zeros_like(own)
    for bit in reversed(range(count.bit_length())):
        further = (found + (1 << bit)).clamp(max=count - 1)
        is_passed = ends.index_select(0, (further - 1).clamp(min=0)) <= wanted
        found = torch.where(is_passed, further, found)
    return found


def _kept(s: Scope, boxes: Var, threshold: float) -> Tensor:
    """Of boxes in the order of their scores, those that no kept box before them overlaps."""
    x, room = s.padded_with(boxes, 0), s.room(boxes.shape[0])
    if s.is_dynamic:
        scores = torch.arange(room, 0, -1, device=s.device).float()
        kept = torch.ops.torchvision.nms(x.float(), scores, threshold)
        return scores.new_zeros(room).scatter(0, kept, torch.ones_like(kept).float()) > 0
    most = numbers.ends_of(boxes.shape[0], s.ends)[1]
    if most > MOST_BOXES:
        reason = f"suppression at {s.place} gets over {MOST_BOXES} boxes"
        s.require(s.number(boxes.shape[0]) <= MOST_BOXES, reason)
    x = fitted(x, 0, count := max(int(min(most, MOST_BOXES)), 1))
    places = torch.arange(count, device=s.device)
    real = (places < s.number(boxes.shape[0]))[None]
    kept, unsettled = suppress(x[None], -places.float()[None], real, threshold, SUPPRESSION_ROUNDS)
    if count > SUPPRESSION_ROUNDS:
        reason = f"suppression at {s.place} does not settle in {SUPPRESSION_ROUNDS} rounds"
        s.require(unsettled[0] < 0.5, reason)
    return kept[0] > 0.5
