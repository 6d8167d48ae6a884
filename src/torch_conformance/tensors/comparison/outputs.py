"""All the outputs of all the calls against eager's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from torch_conformance.contracts.flattening import Path, leaves, path_name
from torch_conformance.contracts.tolerance import DEFAULTS, Numerics, Tolerance, limits_for
from torch_conformance.core.messages import one_line
from torch_conformance.core.record import Comparison
from torch_conformance.core.vocabulary import Failure
from torch_conformance.tensors.comparison.detections import in_order_of
from torch_conformance.tensors.comparison.tensors import Difference, dense, difference, dtype_name


@dataclass(frozen=True)
class Call:
    """One call of the model in eager PyTorch."""

    label: str
    inputs: Sequence[torch.Tensor]
    expected: Any
    #: The outputs at float32, where `expected` is of a reduced precision.
    precise: Any = None


@dataclass(frozen=True)
class Rule:
    """When outputs count as the same."""

    numerics: Numerics = field(default_factory=Numerics)
    tolerances: Sequence[Tolerance | None] = ()
    #: A model's own comparison of values. See `Case.compare`.
    custom: Callable[[Any, Any], None] | None = None
    #: The cell's precision axis.
    precision: str = "float32"


@dataclass(frozen=True)
class Finding:
    comparison: Comparison
    #: The first thing that is wrong, and the position of the call in which it is.
    problem: str | None = None
    call: int | None = None
    kind: Failure | None = None


def compare(calls: Sequence[Call], actuals: Sequence[Any], rule: Rule) -> Finding:
    found: list[tuple[int, str, Difference]] = []
    for position, (call, actual) in enumerate(zip(calls, actuals, strict=True)):
        found += [(position, *pair) for pair in _differences(call, actual, rule)]

    comparison = Comparison(
        matches=not any(one.problem for *_, one in found),
        calls=len(calls),
        tolerance=limits_for(rule.numerics.precision, *rule.tolerances),
        relative_l2=_largest(one.relative_l2 for *_, one in found),
        eager_relative_l2=_largest(one.eager_relative_l2 for *_, one in found),
    )
    if measured := [item for item in found if item[2].max_error is not None]:
        position, name, worst = max(measured, key=lambda item: item[2].max_error or 0.0)
        comparison.max_error = worst.max_error
        comparison.where = f"{name}{worst.index}, {calls[position].label}"
    for position, _, one in found:
        if one.problem:
            size = f"; relative L2 error {one.relative_l2:.1e}" if one.relative_l2 else ""
            problem = f"{one.problem} ({calls[position].label}{size})"
            return Finding(comparison, problem, position, one.kind)
    return Finding(comparison)


def _largest(values: Any) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _tensors(outputs: Any) -> dict[Path, torch.Tensor]:
    return {
        path: dense(leaf.detach().cpu())
        for path, leaf in leaves(outputs)
        if isinstance(leaf, torch.Tensor)
    }


def _differences(call: Call, outputs: Any, rule: Rule) -> list[tuple[str, Difference]]:
    expected, actual, precise = map(_tensors, (call.expected, outputs, call.precise))
    if odd := expected.keys() ^ actual.keys():
        path = min(odd, key=str)
        fault = "is missing" if path in expected else "is not among eager's outputs"
        problem = f"structure differs: {path_name(path)} {fault}"
        return [(path_name(path), Difference(problem, kind=Failure.STRUCTURE))]
    actual = in_order_of(expected, actual)
    precise = in_order_of(expected, precise) if precise.keys() == expected.keys() else {}

    found = []
    for path, tensor in expected.items():
        exact = precise[path] if path in precise and precise[path].shape == tensor.shape else None
        # Without a float32 run to measure eager's loss by, the coarsest type involved decides.
        involved = [rule.numerics.precision]
        involved += [dtype_name(tensor), rule.precision] if exact is None else []
        precision = max((name for name in involved if name in DEFAULTS), key=list(DEFAULTS).index)
        limits = limits_for(precision, *rule.tolerances)
        name = path_name(path)
        one = difference(name, actual[path], tensor, limits, rule.numerics.narrows, exact)
        found.append((name, one))
    return found if rule.custom is None else _by_custom_rule(found, outputs, call, rule.custom)


def _by_custom_rule(
    found: list[tuple[str, Difference]], outputs: Any, call: Call, custom: Callable[[Any, Any], Any]
) -> list[tuple[str, Difference]]:
    """Keep the measurements, and let the model's own rule decide about the values."""
    kept = [
        (name, one if one.kind is Failure.DTYPE else replace(one, problem=None))
        for name, one in found
    ]
    try:
        answer = custom(outputs, call.expected)
        # A rule written as `return torch.allclose(...)` must not pass by returning False.
        assert answer is None or answer, "it returned False"
    except AssertionError as error:
        problem = f"values differ by the model's own rule: {one_line(str(error))}"
        kept.append(("output", Difference(problem)))
    return kept
