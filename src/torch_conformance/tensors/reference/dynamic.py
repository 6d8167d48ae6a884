"""Dynamic shapes: which dimensions vary, and inputs of other sizes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from torch_conformance.contracts.case import Case
from torch_conformance.contracts.flattening import input_tensors, named_arguments, tensors_in
from torch_conformance.core.errors import InvalidModel, unknown_name
from torch_conformance.tensors.reference.eager import Tensors

#: The size of each dynamic dimension, by its name.
Sizes = dict[str, int]


@dataclass(frozen=True)
class Dimensions:
    """Empty for static shapes."""

    #: For each flat input, its dynamic axes and their names.
    axes: Sequence[Mapping[int, str]] = ()
    ranges: Mapping[str, tuple[int, int | None]] = field(default_factory=dict)

    def sizes(self, tensors: Tensors) -> Sizes:
        return {
            name: tensor.shape[axis]
            for tensor, axes in zip(tensors, self.axes, strict=False)
            for axis, name in axes.items()
        }

    def label(self, tensors: Tensors) -> str:
        return ", ".join(f"{name}={size}" for name, size in self.sizes(tensors).items())

    def fit(self, tensors: Tensors, example: Tensors) -> bool:
        """Whether these differ from the example in the sizes of dynamic dimensions alone."""
        axes = self.axes or [{}] * len(example)
        return all(
            tensor.ndim == model.ndim
            and all(at in free or tensor.shape[at] == size for at, size in enumerate(model.shape))
            for tensor, model, free in zip(tensors, example, axes, strict=True)
        )

    def check_ranges(self, tensors: Tensors, label: str) -> None:
        for name, size in self.sizes(tensors).items():
            if size != self.clamped(name, size):
                low, high = self.ranges[name]
                raise InvalidModel(
                    f"{label} has {name}={size}, outside its range in Case.dynamic: "
                    f"{low} to {high or 'any size'}"
                )

    def clamped(self, name: str, size: int) -> int:
        low, high = self.ranges.get(name, (0, None))
        return max(low, size if high is None else min(size, high))

    def resized(self, sets: Sequence[Tensors], sizes: Sizes) -> list[torch.Tensor]:
        """The first set, cut or extended. New rows come from the other sets, and so differ."""
        result = []
        for at, axes in enumerate(self.axes):
            pool = [tensors[at] for tensors in sets[:3]]
            for axis, name in axes.items():
                if had := pool[0].shape[axis]:
                    rows = torch.arange(sizes[name], device=pool[0].device) % (had * len(pool))
                    turns = (pool[start:] + pool[:start] for start in range(len(pool)))
                    pool = [torch.cat(turn, axis).index_select(axis, rows) for turn in turns]
            result.append(pool[0])
        return result

    def other_sizes(self, own: Sizes, *, each_alone: bool) -> Iterator[Sizes]:
        """Dimensions of different names change by different amounts, and change places."""
        smaller = {name: n // 2 if n >= 4 else 2 * n + 1 for name, n in own.items()}
        plans = [{name: n + 1 + at for at, (name, n) in enumerate(own.items())}, smaller]
        if each_alone and len(own) > 1:
            largest = max(own.values())
            plans += [
                own | {name: (largest if largest <= max(4 * n, 32) else n) + 1}
                for name, n in list(own.items())[:4]
            ]
            plans.append(dict.fromkeys(own, min(own.values())))
        for plan in plans:
            yield {name: self.clamped(name, size) for name, size in plan.items()}

    def ends(self) -> Iterator[tuple[str, int]]:
        """A range that starts at 0 is tested from 1: torch's `Dim` starts there by default."""
        for name, (low, high) in self.ranges.items():
            yield name, max(low, 1)
            if high is not None:
                yield name, high


def dynamic_dimensions(case: Case) -> Dimensions:
    """The batch, where the model declares none."""
    first = case.inputs[0]
    if not case.dynamic:
        tensors = input_tensors(first)
        batch = next((tensor.shape[:1] for tensor in tensors if tensor.ndim), None)
        return Dimensions([{0: "batch"} if one.shape[:1] == batch else {} for one in tensors])
    arguments = named_arguments(case.module, first)
    for name in case.dynamic.keys() - {name for name, _ in arguments}:
        raise InvalidModel(f"Case.dynamic: {unknown_name('input', name, dict(arguments))}")
    axes: list[dict[int, str]] = []
    ranges: dict[str, tuple[int, int | None]] = {}
    for name, value in arguments:
        for tensor in tensors_in(value):
            axes.append({})
            for axis, dimension in case.dynamic.get(name, {}).items():
                if not -tensor.ndim <= axis < tensor.ndim:
                    shape = list(tensor.shape)
                    raise InvalidModel(f"Case.dynamic: {name} is {shape}, and has no axis {axis}")
                axes[-1][axis % tensor.ndim] = _declare(dimension, ranges)
    return Dimensions(axes, ranges)


def _declare(dimension: Any, ranges: dict[str, tuple[int, int | None]]) -> str:
    """The dimension's name. Its range, if it has one, goes into `ranges`."""
    if isinstance(dimension, str):
        return dimension
    name = getattr(dimension, "__name__", "")
    if not isinstance(dimension, torch.export.Dim) or not name.isidentifier():
        raise InvalidModel(
            "Case.dynamic: a dimension is a name, or torch.export.Dim(name, min=..., max=...), "
            f"not {dimension!r}"
        )
    span = int(dimension.min), None if math.isinf(float(dimension.max)) else int(dimension.max)
    if span != (0, None) and ranges.setdefault(name, span) != span:
        raise InvalidModel(f"Case.dynamic: {name} has two ranges, {ranges[name]} and {span}")
    return name
