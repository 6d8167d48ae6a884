"""One output tensor against eager's, measured and put into words."""

from dataclasses import dataclass, field

import torch

from torch_conformance.core.vocabulary import Failure
from torch_conformance.tensors.comparison.floats import relative_l2
from torch_conformance.tensors.comparison.limits import Limits
from torch_conformance.tensors.comparison.tensors import dtype_name, is_inexact
from torch_conformance.tensors.comparison.values import find_fault, widened


@dataclass(frozen=True)
class Difference:
    """How one output differs, and the limits that it was held to."""

    name: str
    #: What is wrong, or None. It starts with the kind of fault, which a manifest can `match`.
    problem: str | None = None
    kind: Failure = Failure.VALUES
    #: The error and the limit that it broke.
    excess: str = ""
    max_error: float | None = None
    index: str = ""
    relative_l2: float | None = None
    eager_relative_l2: float | None = None
    #: The limits at the wrong or worst element: as the fields of a `Tolerance`, and in words.
    tolerance: dict[str, float] = field(default_factory=dict)
    rule: str = ""


def difference(
    name: str, actual: torch.Tensor, expected: torch.Tensor, limits: Limits
) -> Difference:
    what, position = find_fault(actual, expected, limits.plain()) or (None, 0)
    if what == "shape":
        shapes = f"is {list(actual.shape)}, eager gives {list(expected.shape)}"
        return Difference(name, f"shape differs: {name} {shapes}", Failure.SHAPE)
    if what == "dtype":
        dtypes = f"is {dtype_name(actual)}, eager gives {dtype_name(expected)}"
        return Difference(name, f"dtype differs: {name} {dtypes}", Failure.DTYPE)
    if not expected.numel():
        return Difference(name)

    pair = actual.flatten()[position].item(), expected.flatten()[position].item()
    shown = [f"{value:.7g}" if is_inexact(expected) else str(value) for value in pair]
    values = f"{name}{_index(position, expected)} is {shown[0]}, eager gives {shown[1]}"
    if what == "NaN or infinity":
        return Difference(name, f"NaN or infinity differs: {values}", Failure.NOT_FINITE)

    got, want = widened(actual), widened(expected)
    errors = (got - want).abs().nan_to_num_(0, 0, 0).flatten()
    worst = int(errors.argmax())
    overall = relative_l2(got, want, limits.masked_from)
    excess, tolerance, rule = "", {}, f"{name}: {limits.origin}"
    if is_inexact(expected):
        at = position if what else worst
        atol = float(
            torch.as_tensor(limits.atol, dtype=torch.float64).expand(want.shape)[_place(at, want)]
        )
        allowed = limits.rtol * float(want[_place(at, want)].abs()) + atol
        excess = f"relative L2 error {overall:.1e}, limit {limits.relative_l2:.1e}"
        if errors[at] > allowed:
            excess = f"error {errors[at]:.1e}, limit {allowed:.1e}; {excess}"
        shares = limits.rtol, atol / (limits.size or 1), limits.relative_l2
        tolerance = {
            key: float(f"{share:.6g}")
            for key, share in zip(("rtol", "atol", "relative_l2"), shares, strict=True)
        }
        rule = (
            f"{name}{_index(at, expected)} may be off by {limits.rtol:.2g} of its value plus "
            f"{atol:.2g}, and {name} by a relative L2 error of {limits.relative_l2:.2g}: "
            f"{limits.origin}"
        )
    return Difference(
        name,
        f"values differ: {values}" if what else None,
        excess=excess,
        max_error=float(errors[worst]),
        index=_index(worst, expected),
        relative_l2=overall,
        eager_relative_l2=limits.eager_relative_l2,
        tolerance=tolerance,
        rule=rule,
    )


def _index(position: int, tensor: torch.Tensor) -> str:
    return str(list(_place(position, tensor))) if tensor.ndim else ""


def _place(position: int, tensor: torch.Tensor) -> tuple[int, ...]:
    index = []
    for size in reversed(tensor.shape):
        position, coordinate = divmod(position, size)
        index.append(coordinate)
    return tuple(index[::-1])
