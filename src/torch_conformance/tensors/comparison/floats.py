"""Whether floats are within their limits. It imports numpy alone: `ship` copies this file."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def relative_l2(actual: Any, expected: Any, masked_from: float) -> float:
    """Values as large as `masked_from`, such as masked logits, would hide every other error."""
    got, want = np.asarray(actual), np.asarray(expected)
    counted = np.abs(want) < masked_from
    got, want = (got, want) if counted.all() else (got[counted], want[counted])
    error, size = np.linalg.norm((got - want).ravel()), np.linalg.norm(want.ravel())
    return float(error / size if size else error > 0)


@np.errstate(all="ignore")
def float_fault(actual: Any, expected: Any, limits: Mapping[str, Any]) -> tuple[str, int] | None:
    """What differs, and the flat index at which it differs most. Both are in double precision."""
    got, want = np.asarray(actual), np.asarray(expected)
    error, atol = np.abs(got - want), np.asarray(limits["atol"])
    # Nearly always every element is within `atol` alone, which takes one look.
    if not (error <= atol).all():
        finite = np.isfinite(want)
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        if (unequal := np.where(finite, ~np.isfinite(got), ~same)).any():
            return "NaN or infinity", int(unequal.argmax())
        error = np.where(finite, error, 0)
        excess = np.where(finite, error - limits["rtol"] * np.abs(want) - atol, 0)
        if (excess > 0).any():
            return "values", int(excess.argmax())
    if relative_l2(got, want, limits["masked_from"]) > limits["relative_l2"]:
        return "values", int(error.argmax())
    return None
