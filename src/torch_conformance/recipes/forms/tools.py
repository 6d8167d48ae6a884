"""What the forms share."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from torch_conformance.core.torch_private import OpOverload, pytree
from torch_conformance.graph.flat import tensors_of

Op: TypeAlias = Any
Form: TypeAlias = Callable[..., Any]
aten = torch.ops.aten
#: Arguments that say where, and not what.
PLACES = {"index", "indices", "mask", "condition", "offsets", "attn_mask", "repeats"}
_NARROW = (torch.float16, torch.bfloat16)


def name_of(op: Op) -> str:
    """`add` for `aten.add.Tensor`."""
    return str(op.overloadpacket.__name__)


def axis_count(op: Op) -> int:
    """2 for `avg_pool2d`."""
    return next(int(letter) for letter in name_of(op) if letter.isdigit())


def named(op: Op, args: Sequence[Any]) -> dict[str, Any]:
    return {one.name: value for one, value in zip(op._schema.arguments, args, strict=True)}


def schema_arguments(op: Op, args: Any, kwargs: Any) -> list[Any]:
    """Every argument of the op in order, with defaults filled in."""
    if not isinstance(op, OpOverload):
        return list(args)
    rest = op._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(one.name, one.default_value) for one in rest)]


def call(op: Op, args: Sequence[Any], **changes: Any) -> Any:
    """Call `op` with a value for every argument of its schema, some replaced by name."""
    return call_as(op, op, [changes.get(name, x) for name, x in named(op, args).items()])


def call_as(function: Form, op: Op, args: Sequence[Any]) -> Any:
    """Call `function` as the op would be called, but with no `out`."""
    given = list(zip(op._schema.arguments, args, strict=True))
    keywords = {one.name: value for one, value in given if one.kwarg_only and not one.is_out}
    return function(*(value for one, value in given if not one.kwarg_only), **keywords)


def widened(form: Form, op: Op, *args: Any) -> Any:
    """Call `form` in float32 where the op gives float16 or bfloat16, and round once at the end."""
    wanted = tensors_of(call(op, args)) if isinstance(op, OpOverload) else []
    if not any(one.dtype in _NARROW for one in wanted):
        return form(op, *args)

    def wide(x: Any) -> Any:
        if isinstance(x, Tensor):
            return x.float() if x.dtype in _NARROW else x
        return torch.float32 if isinstance(x, torch.dtype) and x in _NARROW else x

    results = form(op, *pytree.tree_map(wide, args))
    if not isinstance(results, tuple | list):
        return results if results is NotImplemented else results.to(wanted[0].dtype)
    return [x if x is None else x.to(like.dtype) for x, like in zip(results, wanted, strict=True)]


def is_dynamic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


def most_of(size: Any) -> int | None:
    """The largest that a size can be, if it has a limit."""
    if not is_dynamic(size):
        return int(size)
    most = size.node.shape_env.bound_sympy(size.node.expr).upper
    return int(most) if most < sys.maxsize - 1 else None


def between(x: Tensor, least: Any, most: Any) -> Tensor:
    """`clamp`, for ends that may be dynamic sizes."""
    return torch.minimum(torch.maximum(x, as_tensor(least, x)), as_tensor(most, x))


def looked_up(x: Tensor, dim: int, places: Tensor, value: Any = None) -> Tensor:
    """What `x` has at these places. Outside it, that is `value`, or else its nearest end."""
    inside = between(places, 0, x.shape[dim] - 1)
    picked = x.index_select(dim, inside)
    if value is None:
        return picked
    is_inside = (inside == places).reshape(-1, *[1] * (x.dim() - 1 - dim % x.dim()))
    return torch.where(is_inside, picked, as_tensor(value, x))


def counting_type(count: Any) -> torch.dtype:
    """One that holds every number up to `count`: a float if possible, as more backends take it."""
    return torch.float32 if statically_known_true(count <= 2**24) else torch.int64


def first_true(flags: Tensor) -> Tensor:
    """Along the last dimension."""
    count = flags.shape[-1]
    places = positions(count, flags, counting_type(count))
    return torch.where(flags, places, as_tensor(count - 1, places)).amin(-1).long()


def is_nan(x: Tensor) -> Tensor:
    """Few backends have `isnan`."""
    return torch.logical_not(x == x)


def scale_of(size: Tensor) -> Tensor:
    """What to divide by, so that the squares of numbers up to `size` stay in range."""
    limits = torch.finfo(size.dtype)
    usable = size > as_tensor(limits.tiny, size)
    return torch.where(usable, torch.minimum(size, as_tensor(limits.max, size)), as_tensor(1, size))


def nan_unless(valid: Tensor, x: Tensor) -> Tensor:
    """`valid` holds 0 or 1. A graph cannot raise an error, so it returns NaN."""
    if not x.is_floating_point():
        return x
    # No NaN is written out: some backends choose between two values by multiplying both.
    valid = valid.to(x.dtype)
    return x * (valid / valid)


def past_zero_weights(weigh: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """The weighted sums `weigh(x)`, in which an infinity or NaN of weight 0 has no effect."""
    largest, zero = as_tensor(torch.finfo(x.dtype).max, x), as_tensor(0, x)
    # A NaN counts as both infinities, whose sum it is.
    below_top, above_bottom = x <= largest, x >= -largest
    total = weigh(torch.where(torch.logical_and(below_top, above_bottom), x, zero))
    up, down = (weigh(1.0 - inside.to(x.dtype)) for inside in (below_top, above_bottom))
    rises, falls = (
        as_tensor(1, x) / (torch.maximum(one, zero - other) <= zero).to(x.dtype)
        for one, other in ((up, down), (down, up))
    )
    return total + (rises - falls)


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
    if is_dynamic(before) or is_dynamic(after):
        # An amount may be 0, and not every backend takes an empty tensor.
        places = positions(before + size + after, x) - as_tensor(before, x, torch.int64)
        return looked_up(x, dim, places, value)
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
