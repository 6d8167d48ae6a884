"""Whether floats are within their limits. It imports numpy alone: `ship` copies this file."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def relative_l2(actual: Any, expected: Any, masked_from: float) -> float:
    """Values as large as `masked_from`, such as masked logits, would hide every other error."""
    got, want = np.asarray(actual), np.asarray(expected)
    counted = np.abs(want) < masked_from
    error, size = np.linalg.norm(got[counted] - want[counted]), np.linalg.norm(want[counted])
    return float(error / size if size else error > 0)


@np.errstate(all="ignore")
def float_fault(actual: Any, expected: Any, limits: Mapping[str, Any]) -> tuple[str, int] | None:
    """What differs, and the flat index at which it differs most. Both are in double precision."""
    got, want = np.asarray(actual), np.asarray(expected)
    finite = np.isfinite(want)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    if (unequal := np.where(finite, ~np.isfinite(got), ~same)).any():
        return "NaN or infinity", int(unequal.argmax())
    error = np.where(finite, np.abs(got - want), 0)
    excess = np.where(finite, error - limits["rtol"] * np.abs(want) - np.asarray(limits["atol"]), 0)
    if (excess > 0).any():
        return "values", int(excess.argmax())
    if relative_l2(got, want, limits["masked_from"]) > limits["relative_l2"]:
        return "values", int(error.argmax())
    return None
