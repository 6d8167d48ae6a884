"""Telling rounding from a fault, by the same computation in float64."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from torch_conformance.contracts.case import Inputs
from torch_conformance.tensors.comparison.tensors import LOSS_FACTOR
from torch_conformance.tensors.reference.eager import Eager


@dataclass(frozen=True)
class Errors:
    """Relative L2 errors against the same computation in float64."""

    backend: float
    eager: float

    @property
    def is_rounding(self) -> bool:
        return 0 < self.backend <= LOSS_FACTOR * self.eager

    def __str__(self) -> str:
        return (
            f"against float64 the backend is off by {self.backend:.1e}, eager by {self.eager:.1e}"
        )


class _Float32AsFloat64(TorchFunctionMode):
    """A model's own `.float()` would make the rest of it as inexact as eager."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widen(value: Any) -> Any:
            return torch.float64 if value is torch.float32 else value

        func = torch.Tensor.double if func is torch.Tensor.float else func
        return func(*map(widen, args), **{key: widen(one) for key, one in (kwargs or {}).items()})


def in_float64(module: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Any:
    """None where the code insists on another type."""
    wide = [tensor.double() if tensor.is_floating_point() else tensor for tensor in inputs]
    try:
        eager = Eager(copy.deepcopy(module).double(), Inputs(*wide))
        with _Float32AsFloat64():
            return eager.once(wide)
    except RuntimeError:
        return None


def errors_of(actual: torch.Tensor, eager: torch.Tensor, exact: torch.Tensor) -> Errors | None:
    if not (eager.is_floating_point() and actual.shape == eager.shape == exact.shape):
        return None
    exact = exact.cpu().double()
    finite = exact.isfinite()
    size = float(exact[finite].norm()) or 1.0
    sides = (side.cpu().double() for side in (actual, eager))
    return Errors(*(float((side - exact)[finite].norm()) / size for side in sides))
