"""A backend's output against the quantized reference, in steps of the output's scale.

Two right implementations round a value near a tie differently, and later layers spread that
difference. So the limits follow from how far the reference itself moves when its ties fall the
other way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

#: A backend may move this many times as far as the reference does.
SPREAD_FACTOR = 2.0
#: A scale is a float32, so a difference of n steps is never exactly n.
_SLACK = 0.01


@dataclass(frozen=True)
class Steps:
    """The size of an error, in steps."""

    largest: float
    root_mean_square: float
    #: The size of the signed mean, which rounding noise leaves near zero.
    bias: float

    @classmethod
    def of(cls, errors: torch.Tensor) -> "Steps":
        if not errors.numel():
            return cls(0.0, 0.0, 0.0)
        squares = float(errors.square().mean())
        return cls(float(errors.abs().max()), math.sqrt(squares), abs(float(errors.mean())))


def step_of(expected: torch.Tensor, scale: float | None) -> float:
    """For an output that is not quantized itself, the scale that its range would give it."""
    if scale is not None:
        return scale
    if not expected.is_floating_point():
        return 1.0
    # Masked logits are no part of the range.
    values = expected[expected.abs() < max(1e4, 1e3 * float(_typical(expected)))].double()
    span = float(values.max().clamp(min=0) - values.min().clamp(max=0)) if len(values) else 0.0
    return span / 255 or torch.finfo(expected.dtype).eps


def _typical(values: torch.Tensor) -> torch.Tensor:
    sizes = values.abs()[values.isfinite() & (values != 0)]
    return sizes.kthvalue((len(sizes) + 9) // 10).values if len(sizes) else torch.zeros(())


def errors_in_steps(actual: torch.Tensor, expected: torch.Tensor, step: float) -> torch.Tensor:
    """Flat and signed. An integer is right or one step off, and a wrong NaN is infinitely so."""
    if not expected.is_floating_point():
        return (actual != expected).double().flatten()
    actual, expected = actual.double().flatten(), expected.double().flatten()
    same = actual.isclose(expected, rtol=1e-5, atol=0, equal_nan=True)
    return ((actual - expected) / step).nan_to_num(math.inf, math.inf, -math.inf).where(~same, 0)


def limits_from(spreads: Sequence[torch.Tensor], *, exact: bool = False) -> Steps:
    """`spreads` are the errors of runs of the reference with its ties moved.

    An `exact` output, such as an index, may differ only as often as it does in those runs.
    """
    measured, count = [Steps.of(errors) for errors in spreads], max(len(spreads[0]), 1)
    largest = max(one.largest for one in measured)
    noise = max(one.root_mean_square for one in measured)
    if exact:
        return Steps(largest, SPREAD_FACTOR * noise, 1.0)
    # Whatever the reference does, two elements may be a step off.
    few = math.sqrt(2 / count)
    return Steps(
        1 + SPREAD_FACTOR * largest + _SLACK,
        SPREAD_FACTOR * noise + max(few, 0.35),
        SPREAD_FACTOR * max(one.bias for one in measured) + 0.15 + (3 * noise + 1) / count**0.5,
    )


def excess(errors: Steps, limits: Steps) -> str | None:
    """The first limit that is broken, in words."""
    words = {"largest": "off by", "root_mean_square": "RMS error", "bias": "mean error"}
    for name, what in words.items():
        found, limit = getattr(errors, name), getattr(limits, name)
        if not found <= limit:
            return f"{what} {found:.3g} steps, limit {limit:.3g}"
    return None
