"""Whether one output is within its limits. repro.py holds a copy."""

from typing import Any

import torch

from torch_conformance.tensors.comparison.floats import float_fault


def widened(tensor: torch.Tensor) -> torch.Tensor:
    wide = tensor.detach().cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)
    return wide.resolve_conj().resolve_neg()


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
    return float_fault(widened(actual), widened(expected), limits)
