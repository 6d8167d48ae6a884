"""Small facts about tensors, which every kind of comparison needs."""

from collections.abc import Sequence

import torch

#: At a reduced precision, a backend may be off by this many times what eager loses.
LOSS_FACTOR = 3.0


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """The values of a sparse or quantized tensor, on which few ops work."""
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense()


def peak(tensor: torch.Tensor) -> float:
    """The largest finite magnitude."""
    return float(tensor.abs().nan_to_num(0, 0, 0).max()) if tensor.numel() else 0.0


def same(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Exactly equal, with NaN equal to NaN."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    if first.layout != torch.strided or first.is_quantized or second.layout != torch.strided:
        first, second = dense(first), dense(second)
    return torch.equal(first, second) or bool(
        ((first == second) | (first.isnan() & second.isnan())).all()
    )


def all_same(first: Sequence[torch.Tensor], second: Sequence[torch.Tensor]) -> bool:
    return len(first) == len(second) and all(map(same, first, second))
