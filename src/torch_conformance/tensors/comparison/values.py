"""Whether one output is within its limits. It imports torch alone: repro.py holds a copy."""

from typing import Any

import torch


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)


def relative_l2(actual: torch.Tensor, expected: torch.Tensor, masked_from: float) -> float:
    """Values as large as `masked_from`, such as masked logits, would hide every other error."""
    counted = expected.abs() < masked_from
    error, size = (actual - expected)[counted].norm().item(), expected[counted].norm().item()
    return float(error / size if size else error > 0)


def find_fault(
    actual: torch.Tensor, expected: torch.Tensor, limits: dict[str, Any]
) -> tuple[str, int] | None:
    """What differs, and the flat index of the element at which it differs most."""
    if actual.shape != expected.shape:
        return "shape", 0
    if actual.dtype not in (expected.dtype, limits["narrower_dtype"]):
        return "dtype", 0
    if not (expected.is_floating_point() or expected.is_complex()):
        unequal = actual.cpu().long() != expected.cpu().long()
        return ("values", int(unequal.int().argmax())) if unequal.any() else None
    got, want = widened(actual), widened(expected)
    finite = want.isfinite()
    unequal = torch.where(finite, ~got.isfinite(), (got != want) & ~(got.isnan() & want.isnan()))
    if unequal.any():
        return "NaN or infinity", int(unequal.int().argmax())
    error = (got - want).abs().where(finite, 0)
    excess = (error - limits["rtol"] * want.abs() - limits["atol"]).where(finite, 0)
    if (excess > 0).any():
        return "values", int(excess.argmax())
    if relative_l2(got, want, limits["masked_from"]) > limits["relative_l2"]:
        return "values", int(error.argmax())
    return None
