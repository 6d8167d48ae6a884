"""All the outputs of all the calls against eager's."""

import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from torch_conformance.contracts.flattening import Path, leaves, path_name
from torch_conformance.contracts.tolerance import limits_for
from torch_conformance.core.comparison_record import Errors
from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.messages import describe, one_line
from torch_conformance.core.record import Comparison
from torch_conformance.core.vocabulary import Failure
from torch_conformance.tensors.comparison.call import Call, Tie
from torch_conformance.tensors.comparison.detections import in_order_of
from torch_conformance.tensors.comparison.difference import Difference, difference
from torch_conformance.tensors.comparison.limits import Limits, Rule, limits_of
from torch_conformance.tensors.comparison.tensors import dense, is_inexact, peak, same
from torch_conformance.tensors.comparison.values import widened

__all__ = [
    "Call",
    "Finding",
    "Rule",
    "changes",
    "compare",
    "limits_of_calls",
    "merged",
    "tensors_by_path",
]

Outputs = dict[Path, torch.Tensor]


@dataclass(frozen=True)
class Finding:
    """The measurements of a comparison, and the first thing that is wrong."""

    comparison: Comparison
    problem: str | None = None
    #: The position of the call in which it is.
    call: int | None = None
    kind: Failure | None = None
    #: `problem` without the call and the limit.
    summary: str | None = None


def compare(
    calls: Sequence[Call],
    actuals: Sequence[Any],
    rule: Rule,
    written: Sequence[Mapping[int, Sequence[torch.Tensor]]] = (),
) -> Finding:
    """`written` has, for each call, the tensors that may hold each of `Call.written`."""
    found: list[tuple[int, Difference]] = []
    all_limits = limits_of_calls(calls, rule)
    for at, (call, actual, limits) in enumerate(zip(calls, actuals, all_limits, strict=True)):
        found += [(at, one) for one in _differences(call, actual, limits, rule)]
    for at, (call, values) in enumerate(zip(calls, written, strict=False)):
        found += [(at, _write_difference(call, *item, rule)) for item in values.items()]
    # A lost write explains what goes wrong in later calls.
    found.sort(key=lambda item: item[0])

    wrong = next((item for item in found if item[1].problem), None)
    floats = (one for _, one in found if one.tolerance)
    shown = max(floats, key=lambda one: one.relative_l2 or 0.0, default=Difference(""))
    shown = wrong[1] if wrong and wrong[1].rule else shown
    comparison = Comparison(
        matches=wrong is None,
        calls=len(calls),
        tolerance=shown.tolerance or limits_for(rule.numerics.precision, *rule.tolerances),
        rule=shown.rule,
        relative_l2=_largest(one.relative_l2 for _, one in found),
        eager_relative_l2=_largest(one.eager_relative_l2 for _, one in found),
        given=_together(_errors(one) for at, one in found if calls[at].given),
    )
    if rule.custom is not None:
        comparison.tolerance, comparison.rule = {}, "the model's own `compare`"
    if measured := [item for item in found if item[1].max_error is not None]:
        at, worst = max(measured, key=lambda item: item[1].max_error or 0.0)
        comparison.max_error = worst.max_error
        comparison.where = f"{worst.name}{worst.index}, {calls[at].label}"
    if wrong is None:
        return Finding(comparison)
    at, one = wrong
    details = "; ".join(filter(None, [calls[at].label, one.excess]))
    return Finding(comparison, f"{one.problem} ({details})", at, one.kind, one.problem)


def merged(first: Finding, second: Finding) -> Finding:
    """As if the calls of `second` had followed those of `first` in one comparison."""
    one, other = first.comparison, second.comparison
    worst = max(one, other, key=lambda side: -1 if side.max_error is None else side.max_error)
    deciding = max(first, second, key=lambda side: side.comparison.relative_l2 or -1)
    deciding = first if first.problem else second if second.problem else deciding
    comparison = deciding.comparison.model_copy(
        update={
            "calls": one.calls + other.calls,
            "max_error": worst.max_error,
            "where": worst.where,
            "relative_l2": _largest([one.relative_l2, other.relative_l2]),
            "eager_relative_l2": _largest([one.eager_relative_l2, other.eager_relative_l2]),
            "samples": other.samples,
            "given": one.given and _together(filter(None, [one.given, other.given])),
        }
    )
    call = first.call if first.problem or second.call is None else one.calls + second.call
    return replace(deciding, comparison=comparison, call=call)


def limits_of_calls(calls: Sequence[Call], rule: Rule) -> list[dict[Path, Limits]]:
    """For each call, the limits of each of its output tensors, in their flat order."""
    change = changes(calls)
    first = tensors_by_path(calls[0].expected) if calls else {}
    found: list[dict[Path, Limits]] = []
    for call in calls:
        expected, precise = _expected_and_precise(call)
        found.append({})
        for path, tensor in expected.items():
            # A call of other sizes, or an extreme one, may have changed the output by far more.
            grown = (
                abs(peak(tensor) - peak(first[path])) if change.get(path) and path in first else 0
            )
            usual = first.get(path) if call.extreme else None
            moved = max(change.get(path, 0.0), grown)
            limits = limits_of(tensor, rule, precise.get(path), moved, usual)
            found[-1][path] = limits.beside(call.rounding.get(path, 0.0), rule)
    return found


def changes(calls: Sequence[Call]) -> dict[Path, float]:
    """For each float output, the most that one of its elements changes between calls."""
    first: dict[tuple[Path, torch.Size], torch.Tensor] = {}
    found: dict[Path, float] = {}
    for call in (call for call in calls if not call.extreme):
        for path, tensor in tensors_by_path(call.expected).items():
            base = first.setdefault((path, tensor.shape), tensor)
            if base is not tensor and is_inexact(tensor) and tensor.numel():
                pair = (tensor, base) if tensor.itemsize > 2 else (widened(tensor), widened(base))
                found[path] = max(found.get(path, 0.0), peak(pair[0] - pair[1]))
    return found


def tensors_by_path(outputs: Any) -> Outputs:
    return {
        path: dense(leaf.detach().cpu())
        for path, leaf in leaves(outputs)
        if isinstance(leaf, torch.Tensor)
    }


def _largest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _errors(one: Difference) -> Errors:
    return Errors(
        matches=one.problem is None,
        max_error=one.max_error,
        relative_l2=one.relative_l2,
        finite=one.problem is None or one.kind is Failure.VALUES,
    )


def _together(parts: Iterable[Errors]) -> Errors:
    listed = list(parts)
    return Errors(
        matches=all(one.matches for one in listed),
        max_error=_largest(one.max_error for one in listed),
        relative_l2=_largest(one.relative_l2 for one in listed),
        finite=next((one.finite for one in listed if not one.matches), True),
    )


def _expected_and_precise(call: Call) -> tuple[Outputs, Outputs]:
    expected, precise = tensors_by_path(call.expected), tensors_by_path(call.precise)
    precise = in_order_of(expected, precise) if precise.keys() == expected.keys() else {}
    return expected, {p: one for p, one in precise.items() if one.shape == expected[p].shape}


def _differences(
    call: Call, outputs: Any, limits: Mapping[Path, Limits], rule: Rule
) -> list[Difference]:
    (expected, precise), actual = _expected_and_precise(call), tensors_by_path(outputs)
    if odd := expected.keys() ^ actual.keys():
        path = min(odd, key=str)
        fault = "is missing" if path in expected else "is not among eager's outputs"
        name = path_name(path)
        return [Difference(name, f"structure differs: {name} {fault}", Failure.STRUCTURE)]
    actual = in_order_of(expected, actual)
    found = []
    for path, tensor in expected.items():
        got = _with_eagers_choices(actual[path], tensor, precise.get(path), call.ties.get(path))
        found.append(difference(path_name(path), got, tensor, limits[path]))
        if found[-1].problem and path in precise and is_inexact(tensor):
            # Where eager overflows, a backend that gives what float32 does is right.
            exact = precise[path].to(tensor.dtype)
            nearer = difference(path_name(path), got, exact, limits_of(exact, rule))
            own = difference(path_name(path), tensor, exact, limits_of(exact, rule))
            found[-1] = nearer if own.problem and not nearer.problem else found[-1]
    return found if rule.custom is None else _by_custom_rule(found, outputs, call, rule.custom)


def _with_eagers_choices(
    actual: torch.Tensor, expected: torch.Tensor, precise: torch.Tensor | None, tie: Tie | None
) -> torch.Tensor:
    """`actual` with eager's value wherever it has another one that is just as right."""
    if actual.shape != expected.shape:
        return actual
    if precise is not None and not is_inexact(expected):
        # An index or a count that float32 gives is no worse than the one that eager rounds to.
        actual = torch.where(actual == precise, expected.to(actual.dtype), actual)
    if tie is None or (tie.keys is not None and not _sorts_alike(actual, expected, tie)):
        return actual
    return torch.where(tie.open & actual.isfinite(), expected.to(actual.dtype), actual)


def _sorts_alike(actual: torch.Tensor, expected: torch.Tensor, tie: Tie) -> bool:
    """Whether these indices pick the same values as eager's, and none twice."""
    assert tie.keys is not None
    indices = actual.long()
    if indices.min() < 0 or indices.max() >= tie.keys.shape[tie.axis]:
        return False
    picked = [tie.keys.gather(tie.axis, one) for one in (indices, expected)]
    repeats = indices.sort(tie.axis).values.diff(dim=tie.axis) == 0
    return same(picked[0][tie.open], picked[1][tie.open]) and not repeats.any()


def _write_difference(
    call: Call, position: int, candidates: Sequence[torch.Tensor], rule: Rule
) -> Difference:
    """The first candidate is the input itself, after the call."""
    name, expected = call.input_name(position), dense(call.written[position].cpu())
    limits = limits_of(expected, rule, call.precise_written.get(position))
    found = [difference(name, dense(one.cpu()), expected, limits) for one in candidates]
    if matching := [one for one in found if one.problem is None]:
        return matching[0]
    if same(candidates[0], call.inputs[position]):
        remedy = "return it as an output, or write to a clone"
        problem = f"the write to {name} is lost: {remedy}"
        return replace(found[0], problem=problem, excess="", kind=Failure.INPUT_WRITE)
    problem = f"{found[0].problem}, after the write to it"
    return replace(found[0], problem=problem, kind=Failure.INPUT_WRITE)


def _by_custom_rule(
    found: list[Difference], outputs: Any, call: Call, custom: Callable[[Any, Any], Any]
) -> list[Difference]:
    """Keep the measurements, and let the model's own rule decide about the values."""
    kept = [one if one.kind is Failure.DTYPE else replace(one, problem=None) for one in found]
    try:
        objection = _objection(custom, outputs, call.expected)
    except Exception as error:
        # If it takes eager's own outputs, it is the backend's that it cannot deal with.
        misshapen = [one for one in found if one.kind is Failure.SHAPE]
        if misshapen and _accepts(custom, call.expected):
            return misshapen
        line = traceback.extract_tb(error.__traceback__)[-1]
        raise InvalidModel(
            f"Case.compare raised {describe(error)} (line {line.lineno}, in {line.name}): "
            "it must raise AssertionError or return False where the outputs differ"
        ) from error
    if objection is not None:
        kept.append(Difference("output", f"values differ by the model's own rule: {objection}"))
    return kept


def _objection(custom: Callable[[Any, Any], Any], actual: Any, expected: Any) -> str | None:
    try:
        answer = custom(actual, expected)
    except AssertionError as error:
        return one_line(str(error))
    # A rule written as `return torch.allclose(...)` must not pass by returning False.
    return None if answer is None or answer else "it returned False"


def _accepts(custom: Callable[[Any, Any], Any], outputs: Any) -> bool:
    try:
        return _objection(custom, outputs, outputs) is None
    except Exception:
        return False
