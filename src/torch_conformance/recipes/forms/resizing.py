"""Forms of resizing and adaptive pooling."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torch_conformance.recipes.forms.tools import (
    Op,
    as_rows,
    as_tensor,
    axis_count,
    between,
    call,
    counting_type,
    extreme,
    from_rows,
    is_dynamic,
    joined,
    name_of,
    named,
    past_zero_weights,
    per_axis,
    positions,
)
from torch_conformance.recipes.internals import ahead_of_time

#: The free parameter of the cubic kernel: PyTorch's own, and that of its antialiasing.
_CUBIC, _CUBIC_ANTIALIASED = -0.75, -0.5
#: The height plus the width of the largest result that PyTorch has a kernel of its own for.
_SMALL_IMAGE = 128


class _Axis:
    """One axis of a resizing. What it computes holds for sizes that only the run knows."""

    def __init__(self, op: Op, args: Sequence[Any], at: int) -> None:
        values, axes = named(op, args), axis_count(op)
        self.op, self.args, self.at, self.x = op, args, at, args[0]
        self.dim = self.x.dim() - axes + at
        result = call(op, args)
        self.size = self.x.shape[self.dim]
        self.count = (result if isinstance(result, Tensor) else result[0]).shape[self.dim]
        self.is_dynamic = is_dynamic(self.size) or is_dynamic(self.count)
        self.aligned = values.get("align_corners", False)
        scales = [one for name, one in values.items() if name.startswith("scales")]
        self.factor = (values.get("scale_factors") or scales or [None] * axes)[at]
        self.dtype = torch.promote_types(self.x.dtype, torch.float32)

    def applied_to(self, samples: Tensor) -> Tensor:
        """What the op makes of each row of `samples` along this axis. The others have size 2."""
        axes, values = axis_count(self.op), named(self.op, self.args)
        others = [at != self.at for at in range(axes)]
        images = samples.reshape(-1, 1, *(1 if other else samples.shape[1] for other in others))
        changes: dict[str, Any] = {
            next(iter(values)): images.repeat(1, 1, *(1 + n for n in others))
        }
        if values.get("output_size"):
            changes["output_size"] = [2 if other else int(self.count) for other in others]
        if values.get("scale_factors"):
            changes["scale_factors"] = [1.0 if other else float(self.factor) for other in others]
        result: Tensor = call(self.op, self.args, **changes)
        return result.movedim(self.at + 2, 1).flatten(2)[:, :, 0]

    def number(self, value: Any) -> Tensor:
        return as_tensor(value, self.x, self.dtype)

    def step(self) -> Tensor:
        """How far two neighbours of the result lie apart in the input."""
        size, count, one = self.number(self.size), self.number(self.count), self.number(1)
        if self.aligned:
            return torch.where(
                count > one, (size - one) / torch.maximum(count - one, one), one - one
            )
        return self.number(1 / self.factor) if self.factor else size / count

    def places(self) -> Tensor:
        return positions(self.count, self.x).to(self.dtype)

    def picked(self, x: Tensor, places: Tensor) -> Tensor:
        return x.index_select(self.dim, between(places, 0, self.size - 1).long())

    def windows(self) -> Tensor:
        """`[size, count]`: whether an adaptive pool's window has the element."""
        dtype = counting_type(self.size * self.count)
        size, count, one = (as_tensor(n, self.x, dtype) for n in (self.size, self.count, 1))
        element = positions(self.size, self.x).to(dtype).unsqueeze(1)
        window = positions(self.count, self.x).to(dtype)
        has_begun = (element + one) * count > window * size
        return torch.logical_and(has_begun, element * count < (window + one) * size)

    def matrix(self) -> Any:
        """`[size, count]`: the weight of each element in each result."""
        name = name_of(self.op)
        if not self.is_dynamic:
            with ahead_of_time():
                eye = torch.eye(int(self.size), dtype=self.x.dtype)
                return self.applied_to(eye).to(self.x.device)
        if "adaptive" in name:
            weights = self.windows().to(self.dtype)
        elif name.endswith("_aa") and not self.aligned:
            step, one = self.step(), self.number(1)
            elements = positions(self.size, self.x).to(self.dtype).unsqueeze(1)
            away = (elements + 0.5 - step * (self.places() + 0.5)).abs() / torch.maximum(step, one)
            weights = _cubic(away, _CUBIC_ANTIALIASED) if "cubic" in name else (one - away).relu()
        else:
            return None
        return weights / weights.sum(0, keepdim=True)


def _axes(op: Op, args: Sequence[Any]) -> list[_Axis]:
    return [_Axis(op, args, at) for at in range(axis_count(op))]


def _cubic(away: Tensor, a: float) -> Tensor:
    near = ((a + 2) * away - (a + 3)) * away * away + 1.0
    far = ((a * away - 5 * a) * away + 8 * a) * away - 4 * a
    return torch.where(away < 1.0, near, torch.where(away < 2.0, far, as_tensor(0, away)))


def resize_by_matrices(op: Op, x: Tensor, *rest: Any) -> Any:
    """Each of these ops is linear and treats the axes apart, so it is one matrix for each."""
    if not x.is_floating_point():
        return NotImplemented
    matrices = {axis.dim: axis.matrix() for axis in _axes(op, (x, *rest))}
    if any(matrix is None for matrix in matrices.values()):
        return NotImplemented

    def resized(values: Tensor) -> Tensor:
        for dim, matrix in matrices.items():
            values = from_rows(as_rows(values, dim) @ matrix, values, dim)
        return values

    return past_zero_weights(resized, x)


def resize_by_lookup(op: Op, x: Tensor, *rest: Any) -> Any:
    if not x.is_floating_point():
        return NotImplemented
    is_cubic = "cubic" in name_of(op)
    for axis in _axes(op, (x, *rest)):
        places, step = axis.places(), axis.step()
        if axis.factor and not is_cubic:
            # PyTorch copies an axis whose size stays, whatever the factor says.
            stays = axis.number(axis.size) == axis.number(axis.count)
            step = torch.where(stays, axis.number(1), step)
        source = step * places if axis.aligned else step * (places + 0.5) - 0.5
        source = source if is_cubic else source.relu()
        below = source.floor()
        share = source - below
        if is_cubic:
            taps = [(below + n, _cubic((share - n).abs(), _CUBIC)) for n in (-1.0, 0.0, 1.0, 2.0)]
        else:
            # A neighbour of weight 0 is not read, as it may be infinite.
            taps = [(below, 1.0 - share), (below + (share > 0.0).to(share.dtype), share)]
        spread = (-1, *[1] * (x.dim() - 1 - axis.dim))
        terms = [axis.picked(x, at) * weight.reshape(spread) for at, weight in taps]
        x = sum(terms[1:], terms[0])
    return x


def _step_in_small_image(axis: _Axis, sides: Any) -> Tensor:
    """PyTorch's kernel for those ignores the factor where a size stays or doubles."""
    size, count = axis.number(axis.size), axis.number(axis.count)
    is_whole = torch.logical_or(count == size, count == size + size)
    ignores = torch.logical_and(is_whole, axis.number(sides) <= _SMALL_IMAGE)
    return torch.where(ignores, size / count, axis.step())


def nearest_by_lookup(op: Op, x: Tensor, *rest: Any) -> Any:
    axes, is_exact = _axes(op, (x, *rest)), "exact" in name_of(op)
    for axis in axes:
        if axis.is_dynamic:
            step = axis.step()
            if axis.factor and axis.factor % 1 and len(axes) == 2 and not is_exact:
                step = _step_in_small_image(axis, axes[0].count + axes[1].count)
            x = axis.picked(x, ((axis.places() + 0.5 * is_exact) * step).floor())
        else:
            with ahead_of_time():
                numbers = torch.arange(int(axis.size), dtype=torch.float32).unsqueeze(0)
                sources = axis.applied_to(numbers)[0].long().to(x.device)
            x = x.index_select(axis.dim, sources)
    return x


def adaptive_max_pool_by_slices(op: Op, x: Tensor, sizes: Sequence[int]) -> Any:
    counts = per_axis(sizes, axis_count(op))
    for axis, count in zip(_axes(op, (x, sizes)), counts, strict=True):
        dim, size = axis.dim, axis.size
        if axis.is_dynamic:
            lowest = as_tensor(extreme(x.dtype, largest=False), x)
            inside = torch.where(axis.windows(), as_rows(x, dim).unsqueeze(2), lowest)
            x = from_rows(inside.amax(1), x, dim)
        else:
            spans = [(at * size // count, -((at + 1) * size // -count)) for at in range(count)]
            x = joined([x.narrow(dim, a, b - a).amax(dim, keepdim=True) for a, b in spans], dim)
    return x, None
