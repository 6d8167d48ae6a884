"""What the forms share."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch._dispatch.python import no_python_dispatcher
from torch.utils._python_dispatch import _disable_current_modes

Op: TypeAlias = Any
aten = torch.ops.aten


def name_of(op: Op) -> str:
    """`add` for `aten.add.Tensor`."""
    return str(op.overloadpacket.__name__)


def named(op: Op, args: Sequence[Any]) -> dict[str, Any]:
    return {one.name: value for one, value in zip(op._schema.arguments, args, strict=True)}


def call(op: Op, args: Sequence[Any], **changes: Any) -> Any:
    """Call `op` with a value for every argument of its schema, some replaced by name."""
    values = named(op, args) | changes
    schema = op._schema.arguments
    positional = [values[one.name] for one in schema if not one.kwarg_only]
    return op(*positional, **{one.name: values[one.name] for one in schema if one.kwarg_only})


@contextlib.contextmanager
def ahead_of_time() -> Iterator[None]:
    """Tensors that are made in here are real while a form is traced, and become constants."""
    with _disable_current_modes(), no_python_dispatcher():
        yield


def positions(size: int, like: Tensor, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.arange(size, dtype=dtype, device=like.device)


def is_integer(x: Any) -> bool:
    if isinstance(x, Tensor):
        return not (x.is_floating_point() or x.is_complex())
    return isinstance(x, int | torch.SymInt)


def as_tensor(value: Any, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    dtype = dtype or like.dtype
    if isinstance(value, Tensor):
        return value.to(dtype)
    return torch.full((), value, dtype=dtype, device=like.device)


def promoted(first: Any, second: Any) -> tuple[Tensor, Tensor]:
    """Both as tensors of the type in which PyTorch would combine them."""
    dtype = torch.result_type(first, second)
    like = first if isinstance(first, Tensor) else second
    return as_tensor(first, like, dtype), as_tensor(second, like, dtype)


def extreme(dtype: torch.dtype, *, largest: bool) -> Any:
    if dtype.is_floating_point:
        return math.inf if largest else -math.inf
    if dtype == torch.bool:
        return largest
    return torch.iinfo(dtype).max if largest else torch.iinfo(dtype).min


def filled(x: Tensor, dim: int, before: int, after: int, value: Any = 0) -> Tensor:
    """Pad one dimension by concatenation. A negative amount crops."""
    size = x.shape[dim]
    if before < 0 or after < 0:
        x = x.narrow(dim, max(-before, 0), size + min(before, 0) + min(after, 0))

    def block(amount: int) -> list[Tensor]:
        shape = list(x.shape)
        shape[dim] = amount
        return [torch.full(shape, value, dtype=x.dtype, device=x.device)] if amount > 0 else []

    return joined([*block(before), x, *block(after)], dim)


def joined(parts: Sequence[Tensor], dim: int) -> Tensor:
    kept = [part for part in parts if part.shape[dim] != 0] or list(parts[:1])
    return kept[0] if len(kept) == 1 else torch.cat(kept, dim)


def strided(x: Tensor, dim: int, start: int, count: int, step: int) -> Tensor:
    sliced: Tensor = aten.slice(x, dim, start, start + (count - 1) * step + 1, step)
    return sliced


def per_axis(values: int | Sequence[int], count: int) -> list[int]:
    """Ops take one number for all axes."""
    listed = [values] if isinstance(values, int) else list(values)
    return listed * count if len(listed) == 1 else listed


def as_rows(x: Tensor, dim: int) -> Tensor:
    """A matrix whose rows run along `dim`."""
    return x.movedim(dim, -1).reshape(-1, x.shape[dim])


def from_rows(rows: Tensor, like: Tensor, dim: int) -> Tensor:
    """Undo `as_rows(like, dim)`, for rows of any length."""
    return rows.reshape(*like.movedim(dim, -1).shape[:-1], rows.shape[-1]).movedim(-1, dim)
