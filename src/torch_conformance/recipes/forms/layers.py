"""Forms of whole layers: recurrent ones, attention and norms."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from torch_conformance.recipes.forms.tools import (
    Op,
    as_tensor,
    is_dynamic,
    looked_up,
    most_of,
    name_of,
    named,
    positions,
)

#: The longest dynamic length that is written out. Every call then takes this many steps.
MAX_STEPS = 512


def _gates(x: Tensor, count: int) -> list[Tensor]:
    """As slices, since ExecuTorch fixes the batch of whatever is split."""
    size = x.shape[-1] // count
    return [x.narrow(-1, at * size, size) for at in range(count)]


def _step(
    kind: str, driven: Tensor, state: Sequence[Tensor], weights: Sequence[Any]
) -> list[Tensor]:
    """`driven` is what the input adds to the gates."""
    recurrent, bias, projection = weights
    hidden = linear(state[0], recurrent, bias)
    if kind == "gru":
        (reset, keep, new), old = _gates(driven, 3), _gates(hidden, 3)
        candidate = (new + (reset + old[0]).sigmoid() * old[2]).tanh()
        return [candidate + (keep + old[1]).sigmoid() * (state[0] - candidate)]
    if kind == "lstm":
        let_in, keep, new, let_out = _gates(driven + hidden, 4)
        cell = keep.sigmoid() * state[1] + let_in.sigmoid() * new.tanh()
        output = let_out.sigmoid() * cell.tanh()
        return [output if projection is None else linear(output, projection), cell]
    return [(driven + hidden).tanh() if kind == "rnn_tanh" else (driven + hidden).relu()]


def run_recurrent(
    kind: str,
    x: Tensor,
    first: Tensor | Sequence[Tensor],
    weights: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    bidirectional: bool,
    lengths: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """`x` is `[time, batch, features]`. Past its length, a sequence keeps its state."""
    starts = [first] if isinstance(first, Tensor) else list(first)
    directions = 2 if bidirectional else 1
    each, ends = len(weights) // (layers * directions), []
    for layer in range(layers):
        outputs = []
        for backwards in range(directions):
            number = layer * directions + backwards
            own: list[Any] = list(weights[number * each : (number + 1) * each])
            biases = own[2:4] if has_biases else [None, None]
            inner = (own[1], biases[1], own[-1] if each % 2 else None)
            driven, state = linear(x, own[0], biases[0]), [start[number] for start in starts]
            steps = {}
            for time in range(int(x.shape[0]))[:: -1 if backwards else 1]:
                new = _step(kind, driven[time], state, inner)
                if lengths is not None:
                    running = (lengths > time).unsqueeze(1)
                    new = [torch.where(running, a, b) for a, b in zip(new, state, strict=True)]
                state, steps[time] = new, new[0]
            outputs.append(torch.stack([steps[time] for time in sorted(steps)]))
            ends.append(state)
        x = torch.cat(outputs, -1)
    return x, *(torch.stack(part) for part in zip(*ends, strict=True))


def unrolled(op: Op, *args: Any) -> Any:
    if op._overloadname != "input":
        return NotImplemented
    x, first, weights, has_biases, layers, dropout, training, bidirectional, batch_first = args
    if training and dropout:
        return NotImplemented
    x = x.transpose(0, 1) if batch_first else x
    length, settings = x.shape[0], (first, weights, has_biases, layers, bidirectional)
    if not is_dynamic(length):
        x, *ends = run_recurrent(name_of(op), x, *settings)
    elif (most := most_of(length)) and most <= MAX_STEPS:
        padded = looked_up(x, 0, positions(most, x))
        lengths = as_tensor(length, x, torch.int64).reshape(1)
        padded, *ends = run_recurrent(name_of(op), padded, *settings, lengths)
        x = padded.index_select(0, positions(length, x))
    else:
        return NotImplemented
    return x.transpose(0, 1) if batch_first else x, *ends


def explicit_attention(op: Op, *args: Any) -> Any:
    query, key, value, mask, dropout, causal, scale, grouped = args
    if dropout:
        return NotImplemented
    if grouped:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.transpose(-1, -2)
    if causal and mask is not None:
        return NotImplemented
    if causal:
        mask = positions(key.shape[-2], key) <= positions(query.shape[-2], key).unsqueeze(1)
    if mask is None:
        return scores.softmax(-1) @ value
    # Not minus infinity, from which a row that is wholly masked would get NaN.
    limits = torch.finfo(scores.dtype)
    seen = mask if mask.dtype == torch.bool else torch.logical_not(mask < limits.min)
    scores = scores if mask.dtype == torch.bool else scores + mask
    weights = torch.where(seen, scores, as_tensor(limits.min, scores)).softmax(-1)
    weights = weights * seen.to(scores.dtype)
    if mask.dtype != torch.bool:
        # A mask may hold that lowest number too, and the hidden keys then took a share.
        total = weights.sum(-1, keepdim=True)
        weights = weights / torch.where(total > 0, total, as_tensor(1, total))
    return weights @ value


def explicit_norm(op: Op, *args: Any) -> Any:
    values, name = named(op, args), name_of(op)
    x, weight, bias = values["input"], values["weight"], values.get("bias")
    channels = [-1, *[1] * (x.dim() - 2)]
    eps = torch.finfo(x.dtype).eps if values["eps"] is None else values["eps"]
    if values.get("running_mean") is not None:
        if values.get("training") or values.get("use_input_stats"):
            return NotImplemented
        scale = (values["running_var"].to(x.dtype) + eps).rsqrt().reshape(channels)
        normal = (x - values["running_mean"].reshape(channels)) * scale
    elif "batch" in name:
        return NotImplemented
    else:
        if "normalized_shape" in values:
            channels = values["normalized_shape"]
            rows = x.reshape(-1, math.prod(channels))
        else:
            rows = x.reshape(x.shape[0] * values.get("num_groups", x.shape[1]), -1)
        centred = rows if name == "rms_norm" else rows - rows.mean(1, keepdim=True)
        normal = (centred * ((centred * centred).mean(1, keepdim=True) + eps).rsqrt()).reshape(
            x.shape
        )
    normal = normal if weight is None else normal * weight.reshape(channels)
    normal = normal if bias is None else normal + bias.reshape(channels)
    return (normal, None, None) if name.startswith("_native") else normal


def triangular_by_substitution(
    op: Op, a: Tensor, b: Tensor, upper: bool, left: bool, unit: bool
) -> Any:
    if not left:
        return triangular_by_substitution(op, a.mT, b.mT, not upper, True, unit).mT
    if is_dynamic(size := a.shape[-1]):
        if not (most := most_of(size)) or most > MAX_STEPS:
            return NotImplemented
        # The system at its largest, in which each further unknown is 0 and stands alone.
        places = positions(most, a)
        a = looked_up(looked_up(a, -1, places, 0), -2, places, 0)
        a = a + torch.logical_and(places == places.unsqueeze(1), places >= size).to(a.dtype)
        b = triangular_by_substitution(op, a, looked_up(b, -2, places, 0), upper, True, unit)
        return b.index_select(-2, positions(size, a))
    index = positions(size, a).unsqueeze(1)
    for at in range(size)[:: -1 if upper else 1]:
        row = b.narrow(-2, at, 1)
        row = row if unit else row / a.narrow(-2, at, 1).narrow(-1, at, 1)
        rest = torch.where(index < at if upper else index > at, b - a.narrow(-1, at, 1) * row, b)
        b = torch.where(index == at, row, rest)
    return b
