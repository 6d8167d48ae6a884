"""The inputs that a model declares: the sizes and values about which a pass makes its claim."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import torch

from torch_conformance.contracts.case import Case, Inputs, Previous
from torch_conformance.contracts.flattening import (
    input_tensors,
    leaves,
    named_arguments,
    tensors_in,
    with_input_tensors,
)
from torch_conformance.core.errors import InvalidModel, unknown_name
from torch_conformance.core.sizes import Range, range_text
from torch_conformance.tensors.comparison.tensors import dense

#: The size of each dynamic dimension, by its name.
Sizes: TypeAlias = dict[str, int]
Tensors: TypeAlias = Sequence[torch.Tensor]


@dataclass(frozen=True)
class Domain:
    #: For each flat input, its dynamic axes and their names. Empty for static shapes.
    axes: Sequence[Mapping[int, str]] = ()
    #: Of every dynamic dimension.
    ranges: Mapping[str, Range] = field(default_factory=dict)
    #: By position, the least and greatest value of the flat inputs that declare them.
    values: Mapping[int, tuple[float, float]] = field(default_factory=dict)

    def sizes(self, tensors: Tensors) -> Sizes:
        return {
            name: tensor.shape[axis]
            for tensor, axes in zip(tensors, self.axes, strict=False)
            for axis, name in axes.items()
        }

    def label(self, tensors: Tensors) -> str:
        return ", ".join(f"{name}={size}" for name, size in self.sizes(tensors).items())

    def fits(self, tensors: Tensors, example: Tensors) -> bool:
        """Whether these differ from the example in the sizes of dynamic dimensions alone."""
        axes = self.axes or [{}] * len(example)
        return all(
            tensor.ndim == model.ndim
            and all(at in free or tensor.shape[at] == size for at, size in enumerate(model.shape))
            for tensor, model, free in zip(tensors, example, axes, strict=True)
        )

    def allows(self, sizes: Sizes) -> bool:
        return all(size == self.clamped(name, size) for name, size in sizes.items())

    def clamped(self, name: str, size: int) -> int:
        low, high = self.ranges[name]
        return max(low, size if high is None else min(size, high))

    def stray_input(self, tensors: Tensors) -> int | None:
        """The position of the first input that has a value outside its range."""
        for at, (low, high) in self.values.items():
            values = dense(tensors[at])
            ends = torch.tensor([low, high], dtype=torch.float64)
            # Rounded as the values are, or 0.1 in float16 would be outside a range from 0.1.
            least, most = ends.to(values.dtype).double() if values.is_floating_point() else ends
            if ((values.double() < least) | (values.double() > most)).any():
                return at
        return None

    def check(self, tensors: Tensors, label: str, names: Sequence[str]) -> None:
        for name, size in self.sizes(tensors).items():
            if size != self.clamped(name, size):
                raise InvalidModel(
                    f"{label} has {name}={size}, outside its range in Case.dynamic or --size: "
                    f"{range_text(self.ranges[name])}"
                )
        if (at := self.stray_input(tensors)) is not None:
            low, high = self.values[at]
            raise InvalidModel(
                f"{label} has values of {names[at]} outside its range in Case.values: "
                f"{low} to {high}"
            )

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


def domain_of(case: Case, *, dynamic: bool) -> Domain:
    arguments = named_arguments(case.module, case.inputs[0])
    for key, declared in (("dynamic", case.dynamic if dynamic else {}), ("values", case.values)):
        for name in declared.keys() - dict(arguments).keys():
            raise InvalidModel(f"Case.{key}: {unknown_name('input', name, dict(arguments))}")
    flat = [(name, tensor) for name, value in arguments for tensor in tensors_in(value)]
    values = {at: case.values[name] for at, (name, _) in enumerate(flat) if name in case.values}
    if not dynamic:
        return Domain(values=values)

    axes: list[dict[int, str]] = []
    ranges: dict[str, Range] = {}
    batch = next((tensor.shape[:1] for _, tensor in flat if tensor.ndim), None)
    for name, tensor in flat:
        axes.append({})
        # A model that declares no dimension has its batch varied.
        undeclared = {0: "batch"} if not case.dynamic and tensor.shape[:1] == batch else {}
        for axis, dimension in case.dynamic.get(name, undeclared).items():
            if not -tensor.ndim <= axis < tensor.ndim:
                shape = list(tensor.shape)
                raise InvalidModel(f"Case.dynamic: {name} is {shape}, and has no axis {axis}")
            axes[-1][axis % tensor.ndim] = _declare(dimension, ranges)
    domain = Domain(axes, ranges, values)
    # torch's `Dim` starts at 0 by default, so only an input that is empty says that one may be.
    shown = [domain.sizes(input_tensors(one)) for one in (*case.inputs, *case.resized) if _own(one)]
    for name, (low, high) in ranges.items():
        ranges[name] = (low or min(1, *(sizes.get(name, 1) for sizes in shown), 1), high)
    return domain if ranges else Domain(values=values)


def _declare(dimension: Any, ranges: dict[str, Range]) -> str:
    """The dimension's name. Its range goes into `ranges`."""
    name, span = dimension, _ANY
    if not isinstance(dimension, str):
        name = getattr(dimension, "__name__", "")
        if not isinstance(dimension, torch.export.Dim) or not name.isidentifier():
            raise InvalidModel(
                "Case.dynamic: a dimension is a name, or torch.export.Dim(name, min=..., "
                f"max=...), not {dimension!r}"
            )
        span = int(dimension.min), None if math.isinf(float(dimension.max)) else int(dimension.max)
    if ranges.get(name, _ANY) == _ANY:
        ranges[name] = span
    elif span not in (_ANY, ranges[name]):
        raise InvalidModel(f"Case.dynamic: {name} has two ranges, {ranges[name]} and {span}")
    return str(name)


_ANY: Range = (0, None)


def _own(inputs: Inputs) -> bool:
    """Whether the set takes nothing from the one before it."""
    return not any(isinstance(leaf, Previous) for _, leaf in leaves((inputs.args, inputs.kwargs)))


def with_sizes(case: Case, wanted: Mapping[str, Range]) -> Case:
    """The case with these dimensions bounded, or fixed where a range is a single size."""
    declared = domain_of(case, dynamic=True)
    for name, (low, high) in wanted.items():
        if name not in declared.ranges:
            raise InvalidModel(f"--size: {unknown_name('dimension', name, declared.ranges)}")
        most = declared.ranges[name][1]
        if not declared.allows({name: low}) or (most and high and high > most):
            raise InvalidModel(
                f"--size: the model takes {name} from {range_text(declared.ranges[name])}, "
                f"which {range_text((low, high))} is not within"
            )
    ranges = {
        name: (wanted[name][0], wanted[name][1] or own[1]) if name in wanted else own
        for name, own in declared.ranges.items()
    }
    domain = replace(declared, ranges=ranges)

    def inside(inputs: Inputs) -> Inputs:
        tensors = input_tensors(inputs)
        sizes = {name: domain.clamped(name, n) for name, n in domain.sizes(tensors).items()}
        return with_input_tensors(inputs, domain.resized([tensors], sizes))

    resized, keeps = [], True
    for inputs in case.resized:
        # The steps that are fed by a set stay or go with it.
        keeps = domain.allows(domain.sizes(input_tensors(inputs))) if _own(inputs) else keeps
        resized += [inputs] if keeps else []
    dynamic: dict[str, dict[int, Any]] = {}
    arguments = named_arguments(case.module, case.inputs[0])
    names = (name for name, value in arguments for _ in tensors_in(value))
    for name, axes in zip(names, domain.axes, strict=False):
        dynamic[name] = {
            axis: torch.export.Dim(label, min=low, max=high) if label.isidentifier() else label
            for axis, label in axes.items()
            for low, high in [ranges[label]]
            if low != high
        }
    inputs_inside = [inside(one) if _own(one) else one for one in case.inputs]
    varies = any(dynamic.values())
    return replace(case, inputs=inputs_inside, resized=resized if varies else (), dynamic=dynamic)
