"""Choosing an op's samples: few, and as different as they can be."""

import itertools
import math
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import is_concrete_int

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.core.errors import Unavailable
from torch_conformance.sources.ops.catalog import OpSpec
from torch_conformance.sources.ops.opinfo import candidates
from torch_conformance.sources.ops.patterns import PATTERNS
from torch_conformance.sources.ops.sample import Alone, Sample, SideBySide
from torch_conformance.sources.ops.values import (
    ORDINARY,
    calls_of,
    defined_call,
    drawn_call,
    watched,
)
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.calls import SampledCase
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import fresh

MAX_SAMPLES = 12
#: Of those with an empty tensor, which many backends refuse.
MAX_EMPTY = 1
#: An op that eager computes in many steps gets fewer samples, and no fewer than two.
MAX_STEPS = 160
MAX_ELEMENTS = 20_000
#: Of a sample that we have enlarged. A slow runtime must not look as if it hung.
MAX_RESULT = 500_000
#: Longer than any vector register or tile, and a multiple of none.
LONG = 67


def samples_of(spec: OpSpec, *, dynamic: bool) -> list[Sample]:
    """Each with its calls. Raises Unavailable where there is none."""
    with warnings.catch_warnings(action="ignore"):
        offered = candidates(spec.name, spec.dtype)
        if spec.name in PATTERNS:
            chosen = [one for one in map(_with_calls, offered) if one.calls]
        else:
            chosen = _varied(offered)
            chosen += _enlarged(chosen)
        if dynamic:
            chosen = [*filter(None, map(_with_other_sizes, chosen))] or chosen
    if not chosen:
        raise Unavailable(f"torch has no {spec.dtype} sample with a defined, repeatable result")
    return chosen


def chosen_case(spec: OpSpec, *, dynamic: bool) -> Case:
    """The samples that `spec` names, as a model for repair and `minimize`."""
    samples = samples_of(spec, dynamic=dynamic)
    chosen = spec.chosen or [(at, 0) for at in range(len(samples))]
    module = SideBySide([samples[at] for at, _ in chosen])
    first = module.inputs([samples[at].calls[0] for at, _ in chosen])
    second = module.inputs([samples[at].calls[call] for at, call in chosen])
    resized = any(first[name].shape != second[name].shape for name in first)
    return SampledCase(
        module,
        [Inputs(**first)] if resized else [Inputs(**first), Inputs(**second)],
        dynamic={name: axes for name, axes in zip(first, module.axes, strict=False) if axes},
        resized=[Inputs(**second)] if resized else [],
        notes=[f"Only these samples: {'; '.join(map(str, module.samples))}"],
    )


def _with_calls(sample: Sample) -> Sample:
    torch.manual_seed(1)
    return replace(sample, calls=list(calls_of(sample)))


def _varied(offered: Sequence[Sample]) -> list[Sample]:
    """Greedily, the sample that adds most features, and then most pairs of them."""
    pool = {}
    for at, sample in enumerate(offered):
        if sum(one.numel() for one in sample.tensors) <= MAX_ELEMENTS:
            features = frozenset(_features(sample))
            pool[at] = features, set(map(frozenset, itertools.combinations(features, 2)))
    chosen: dict[int, Sample] = {}
    seen: set[Hashable] = set()
    steps = 0

    def merit(at: int) -> tuple[int, int, int]:
        features, pairs = pool[at]
        return len(features - seen), len(pairs - seen), -at

    while pool and len(chosen) < MAX_SAMPLES and (steps < MAX_STEPS or len(chosen) < 2):
        ranked = sorted(pool, key=merit, reverse=True)
        for at in ranked:
            if chosen and not any(merit(at)[:2]):
                pool.clear()
                break
            features, pairs = pool.pop(at)
            room = sum(one.is_empty for one in chosen.values()) < MAX_EMPTY
            if not room and not all(one.numel() for one in offered[at].tensors):
                continue
            if (sample := _with_calls(offered[at])).calls and (room or not sample.is_empty):
                chosen[at] = sample
                # An empty tensor computes nothing, so it proves no feature.
                seen |= set() if sample.is_empty else features | pairs
                steps += len(watched(sample, sample.calls[0].inputs)[1].ops)
                break
    return [chosen[at] for at in sorted(chosen)]


def _features(sample: Sample) -> Iterator[Hashable]:
    """What may send a converter down another path."""

    def kind(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.dtype, value.ndim, 1 in value.shape, 0 in value.shape
        if isinstance(value, list | tuple):
            return len(value), frozenset(map(kind, value)), len(set(map(repr, value))) > 1
        if isinstance(value, int | float) and not isinstance(value, bool):
            ordinary = math.isfinite(value) and abs(value) > 2
            fraction = isinstance(value, float) and not value.is_integer() and math.isfinite(value)
            return (type(value), value > 0, fraction) if ordinary or fraction else repr(value)
        return value if isinstance(value, bool | str | torch.dtype | None) else type(value)

    named = [*enumerate(sample.args), *sample.kwargs.items()]
    if isinstance(module := sample.function, torch.nn.Module):
        named += [(key, x) for key, x in vars(module).items() if not key.startswith("_")]
        named += [(key, True) for key in module.state_dict()]
    yield from ((name, kind(value)) for name, value in named)
    yield "arguments", len(sample.args), frozenset(sample.kwargs)
    yield "broadcasts", len({one.shape for one in sample.tensors}) > 1


def _axes_by_size(sample: Sample) -> Iterator[list[dict[int, str]]]:
    """The axes that may have to change together: those of one size, and then each alone."""
    shapes = [one.shape for one in sample.tensors]
    for size in dict.fromkeys(size for shape in shapes for size in shape[::-1] if size > 1):
        yield [{at: f"n{size}" for at, n in enumerate(shape) if n == size} for shape in shapes]


def _resized(sample: Sample, axes: Sequence[Mapping[int, str]], **sizes: int) -> Call | None:
    tensors = Domain(axes).resized([sample.calls[0].inputs], sizes)
    # The work of a convolution is the product of its operands' sizes.
    if math.prod(sorted(one.numel() for one in tensors)[-2:]) > 1000 * MAX_ELEMENTS:
        return None
    if sum(one.numel() for one in tensors) > MAX_ELEMENTS:
        return None
    label = "the shapes " + ", ".join(str(list(one.shape)) for one in tensors)
    call = drawn_call(sample, tensors, ORDINARY, label) or defined_call(sample, tensors, label)
    return call if call and sum(one.numel() for one in call.expected) <= MAX_RESULT else None


def _enlarged(chosen: Sequence[Sample]) -> list[Sample]:
    """OpInfo's tensors are small, so one sample gets a long axis."""
    filled = [one for one in chosen if one.data and not one.is_empty]
    for sample in sorted(filled, key=lambda one: not 0 < one.tensors[0].ndim < 3)[:3]:
        if len(watched(sample, sample.calls[0].inputs)[1].ops) > MAX_STEPS // 4:
            continue
        for axes in (x for x in _axes_by_size(sample) if max(map(len, x)) <= 2):
            name = next(name for one in axes for name in one.values())
            call = _resized(sample, axes, **{name: LONG})
            if call and (longer := _with_calls(sample.with_tensors(call.inputs))).calls:
                return [longer]
    return []


def _with_other_sizes(sample: Sample) -> Sample | None:
    """With every axis dynamic that eager and torch.export let vary. None if there is none."""
    if sample.is_empty or sample.name == "histogramdd":  # Its result has an axis for each column.
        return None
    axes: list[dict[int, str]] = [{} for _ in sample.tensors]
    for more in _axes_by_size(sample):
        wider = [old | new for old, new in zip(axes, more, strict=True)]
        sizes = Domain(wider).sizes(sample.tensors)
        if _resized(sample, wider, **{name: 2 * n + 1 for name, n in sizes.items()}):
            axes = wider
    if not any(axes):
        return None
    axes, takes = _allowed_by_export(sample, axes)
    own = Domain(axes).sizes(sample.tensors)
    others = [{name: factor * n + 1 for name, n in own.items()} for factor in (2, 1, 0)]
    others += [own | {name: 1} for name in list(own)[-1:] if len(own) > 1]
    resized = filter(None, [_resized(sample, axes, **sizes) for sizes in others if own])
    calls = list(filter(takes, resized))
    return replace(sample, axes=axes, calls=[*sample.calls[:3], *calls]) if calls else None


def _allowed_by_export(
    sample: Sample, axes: list[dict[int, str]]
) -> tuple[list[dict[int, str]], Callable[[Call], bool]]:
    """The axes that it keeps, and whether its program takes a call. No backend can do better."""
    inputs = tuple(fresh(sample.calls[0].inputs))
    shapes = tuple(dict.fromkeys(one, torch.export.Dim.AUTO) for one in axes)
    try:
        program = torch.export.export(Alone(sample), inputs, dynamic_shapes=(shapes,))
        run = program.module()
    except Exception:
        return axes, lambda call: True

    def takes(call: Call) -> bool:
        try:
            run(*fresh(call.inputs))
        except Exception:
            return False
        return True

    given = program.graph.find_nodes(op="placeholder")[-len(axes) :]
    return [
        {at: name for at, name in one.items() if not is_concrete_int(node.meta["val"].shape[at])}
        for node, one in zip(given, axes, strict=True)
    ], takes
