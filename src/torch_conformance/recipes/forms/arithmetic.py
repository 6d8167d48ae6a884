"""Forms of elementwise ops, for backends that lack them or lose digits in them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torch_conformance.recipes.forms.tools import (
    Op,
    as_tensor,
    aten,
    call,
    is_integer,
    is_nan,
    name_of,
    promoted,
)

#: Below this size a short series is exact to float32.
_SMALL = 0.25
#: 2 pi as a sum. The first two have so few bits that a product with a 12-bit number is exact.
_TWO_PI = (6.28125, 0.00193500518798828125, 2 * math.pi - 6.28125 - 0.00193500518798828125)


def with_float32_constants(form: Callable[..., Tensor]) -> Callable[..., Any]:
    """For forms whose constants suit float32. Their op gives floats for integers too."""

    @functools.wraps(form)
    def apply(op: Op, *args: Any) -> Any:
        dtype = call(op, args).dtype
        if dtype == torch.float64 or dtype.is_complex:
            return NotImplemented
        return form(name_of(op), *(x.float() if isinstance(x, Tensor) else x for x in args)).to(
            dtype
        )

    return apply


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The lowest power first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def _odd_series(x: Tensor, coefficients: Sequence[float], elsewhere: Tensor) -> Tensor:
    return torch.where(x.abs() < _SMALL, x * polynomial(x * x, coefficients), elsewhere)


def _expm1(x: Tensor) -> Tensor:
    series = x * polynomial(x, [1 / math.factorial(n) for n in range(1, 8)])
    return torch.where(x.abs() < _SMALL, series, x.exp() - 1.0)


def log1p(x: Tensor) -> Tensor:
    ratio = x / (x + 2.0)
    series = ratio * polynomial(ratio * ratio, [2 / n for n in (1, 3, 5, 7)])
    return torch.where(x.abs() < _SMALL, series, (x + 1.0).log())


def _arc_hyperbolic(x: Tensor, moderate: Tensor) -> Tensor:
    """For large `x`, whose square may overflow, both asinh and acosh are log(2x)."""
    return torch.where(x > 1e4, x.clamp(min=1.0).log() + math.log(2), log1p(moderate))


@with_float32_constants
def by_exp_and_log(name: str, x: Tensor, *settings: Any) -> Tensor:
    if name == "expm1":
        return _expm1(x)
    if name == "log1p":
        return log1p(x)
    if name in ("log2", "log10"):
        return x.log() * (1 / math.log(int(name[3:])))
    if name == "elu":
        alpha, scale, input_scale = settings
        return torch.where(x > 0, x * scale, _expm1(x * input_scale) * (alpha * scale))
    if name == "tanh":
        return _odd_series(x, [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835], x.tanh())
    if name in ("sinh", "cosh"):
        up, down = (x - math.log(2)).exp(), (-x - math.log(2)).exp()
        return up + down if name == "cosh" else _odd_series(x, [1, 1 / 6, 1 / 120], up - down)
    if name == "atanh":
        return (log1p(x) - log1p(-x)) * 0.5
    if name == "acosh":
        above = x.clamp(max=1e4) - 1.0
        return _arc_hyperbolic(x, above + above.sqrt() * (above + 2.0).sqrt())
    size = x.abs().clamp(max=1e4)
    result = _arc_hyperbolic(x.abs(), size + size * size / ((size * size + 1.0).sqrt() + 1.0))
    return torch.where(x < 0, -result, result)


@with_float32_constants
def reduced_angle(name: str, x: Tensor) -> Tensor:
    """The turns are taken off in two steps, so that every large product is exact."""
    angle, turns = x, torch.zeros((), device=x.device)
    for unit in (4096.0, 1.0):
        count = (angle * (1 / (2 * math.pi * unit)) + 0.5).floor() * unit
        angle = angle - count * _TWO_PI[0] - count * _TWO_PI[1]
        turns = turns + count
    # The products of a larger angle are not exact, so it is left to the backend.
    angle = torch.where(x.abs() < 1e8, angle - turns * _TWO_PI[2], x)
    if name == "cos":
        return angle.cos()
    sine = _odd_series(angle, [1, -1 / 6, 1 / 120], angle.sin())
    return sine if name == "sin" else sine / angle.cos()


def _is_negative(x: Tensor) -> Tensor:
    """Only its reciprocal tells minus zero from zero."""
    return torch.logical_or(x < 0, x.reciprocal() < 0)


def _angle(y: Tensor, x: Tensor) -> Tensor:
    small, large = torch.minimum(x.abs(), y.abs()), torch.maximum(x.abs(), y.abs())
    ratio = torch.where(small == large, (large > 0).to(x.dtype), small / large)
    angle = torch.where(y.abs() > x.abs(), math.pi / 2 - ratio.atan(), ratio.atan())
    angle = torch.where(_is_negative(x), math.pi - angle, angle)
    return torch.where(_is_negative(y), -angle, angle)


@with_float32_constants
def by_atan(name: str, x: Tensor, other: Tensor | None = None) -> Tensor:
    if other is not None:
        return _angle(x, other)
    side = ((1.0 - x) * (x + 1.0)).sqrt()
    return _angle(x, side) if name == "asin" else _angle(side, x)


def _signs_differ(remainder: Tensor, divisor: Tensor) -> Tensor:
    zero = as_tensor(0, divisor)
    return torch.logical_or(
        torch.logical_and(remainder < zero, divisor > zero),
        torch.logical_and(remainder > zero, divisor < zero),
    )


def division_by_estimates(op: Op, x: Any, y: Any, mode: str | None = None) -> Any:
    """Floats give 20 bits of the quotient at a time, and integers keep what is left to divide."""
    name = name_of(op)
    x, y = promoted(x, y)
    if x.dtype not in (torch.int32, torch.int64) or (name == "div" and mode is None):
        return NotImplemented
    divisor, quotient, rest = y.float(), as_tensor(0, x), x
    for _ in range(4 if x.dtype == torch.int64 else 2):
        # Slightly too small, so that the rest keeps its sign and no product overflows.
        step = (rest.float() / divisor * (1 - 2**-20)).to(x.dtype)
        quotient, rest = quotient + step, rest - step * y
    # At most one divisor is left. Only signs are compared, which a float always gets right.
    sign = x.float().sign()
    step = (sign * divisor.sign()).to(x.dtype)
    step = step * ((rest - step * y).float() * sign >= 0).to(x.dtype)
    quotient, rest = quotient + step, rest - step * y
    if name != "fmod" and mode != "trunc":
        step = (rest.float() * divisor < 0).to(x.dtype)
        quotient, rest = quotient - step, rest + step * y
    return rest if name in ("remainder", "fmod") else quotient


@with_float32_constants
def without_overflow(name: str, x: Tensor, *settings: Any) -> Tensor:
    def excess(x: Tensor) -> Tensor:
        """What log(1 + exp(x)) has over max(x, 0)."""
        return log1p((-x.abs()).exp())

    if name == "log_sigmoid":
        return x.clamp(max=0.0) - excess(x)
    if name == "softplus":
        beta, threshold = settings
        scaled = x * beta
        return torch.where(scaled > threshold, x, (scaled.relu() + excess(scaled)) / beta)
    unit = math.log(2) if name == "logaddexp2" else 1.0
    # Two equal infinities have no difference.
    gap = torch.where(x == settings[0], 0.0, x - settings[0])
    return torch.maximum(x, settings[0]) + excess(gap * unit) / unit


def floor_by_truncation(op: Op, x: Any, y: Any, mode: str | None = None) -> Any:
    name = name_of(op)
    x, y = promoted(x, y)
    if (name == "div" and mode != "floor") or (name != "remainder" and not is_integer(x)):
        return NotImplemented
    if is_integer(x):
        quotient = torch.div(x, y, rounding_mode="trunc")
        rest = x - quotient * y
    else:
        rest = torch.fmod(x, y)
    if name == "fmod":
        return rest
    if name == "remainder":
        return torch.where(_signs_differ(rest, y), rest + y, rest)
    return quotient - _signs_differ(rest, y).to(x.dtype)


def multiplied_power(op: Op, base: Any, exponent: Any = 2) -> Any:
    if not isinstance(base, Tensor):
        return NotImplemented
    base = base.to(torch.result_type(base, exponent))
    if isinstance(exponent, Tensor):
        return _integer_power(base, exponent.to(base.dtype)) if is_integer(base) else NotImplemented
    if not isinstance(exponent, int | float) or exponent % 1 or not 0 < abs(exponent) <= 64:
        return NotImplemented
    result = base
    for bit in f"{abs(int(exponent)):b}"[1:]:
        result = result * result * base if bit == "1" else result * result
    return result if exponent > 0 else as_tensor(1, base) / result


def _integer_power(base: Tensor, exponent: Tensor) -> Tensor:
    one, two = as_tensor(1, base), as_tensor(2, base)
    rest, square, result = exponent.abs(), base, one
    for _ in range(torch.iinfo(base.dtype).max.bit_length()):
        half = torch.div(rest, two, rounding_mode="trunc")
        odd = rest - half * two == one
        result = result * torch.where(odd, square, one)
        # A square that no later bit needs could overflow, which TOSA does not allow.
        rest, square = half, square * torch.where(half >= one, square, one)
    return torch.where(torch.logical_and(exponent < 0, base.abs() != one), one - one, result)


def power_of_magnitude(op: Op, base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Tensor):
        return NotImplemented
    base, exponent = promoted(base, exponent)
    if not base.is_floating_point():
        return NotImplemented
    size = base.abs().pow(exponent)
    odd = exponent - (exponent * 0.5).floor() * 2.0 == 1.0
    signed = torch.where(torch.logical_and(odd, _is_negative(base)), -size, size)
    is_negative = torch.logical_and(base < 0, base > -math.inf)
    has_no_power = torch.logical_and(is_negative, exponent.floor() != exponent)
    # By exp and log, 0 ** 0 would be NaN.
    return torch.where(has_no_power, math.nan, torch.where(exponent == 0, 1.0, signed))


def by_comparison(op: Op, x: Tensor, low: Any = None, high: Any = None) -> Any:
    name = name_of(op)
    x = x.to(call(op, (x, low, high)[: len(op._schema.arguments)]).dtype)
    if name == "sign":
        zero = as_tensor(0, x)
        return (x > zero).to(x.dtype) - (x < zero).to(x.dtype) if x.dtype != torch.bool else x
    if name in ("relu", "relu6"):
        low, high = 0, (6 if name == "relu6" else None)
    if name == "clamp_max":
        low, high = None, low
    for bound, beyond in ((low, torch.lt), (high, torch.gt)):
        if bound is not None:
            limit = as_tensor(bound, x)
            taken = beyond(x, limit)
            if bound.is_floating_point() if isinstance(bound, Tensor) else bound != bound:
                taken = torch.logical_or(taken, is_nan(limit))
            x = torch.where(taken, limit, x)
    return x


def negation_by_product(op: Op, x: Tensor) -> Any:
    return x * as_tensor(-1, x) if x.dtype.is_signed else NotImplemented


def reciprocal_by_division(op: Op, x: Tensor) -> Any:
    x = x.to(op(x).dtype)
    return as_tensor(1, x) / x


def masks_by_logic(op: Op, x: Any, y: Any = False) -> Any:
    if torch.result_type(x, y) != torch.bool:
        return NotImplemented
    name = name_of(op).removeprefix("bitwise_").strip("_")
    if name in ("not", "invert"):
        return torch.logical_not(x)
    logic = {"add": "or", "maximum": "or", "mul": "and", "minimum": "and"}.get(name, name)
    return getattr(aten, f"logical_{logic}")(*promoted(x, y))


def masks_by_arithmetic(op: Op, x: Tensor, y: Tensor | None = None) -> Any:
    def truth(value: Tensor) -> Tensor:
        return (value if value.dtype == torch.bool else value != as_tensor(0, value)).float()

    if y is None:
        return truth(x) < 0.5
    count = truth(x) + truth(y)
    if name_of(op) == "logical_xor":
        return (count - 1.0).abs() < 0.5
    return count > (1.5 if name_of(op) == "logical_and" else 0.5)


def cast_by_comparison(op: Op, x: Tensor, *rest: Any) -> Any:
    dtype = call(op, (x, *rest)).dtype
    if x.is_complex() or (x.dtype == torch.bool) == (dtype == torch.bool):
        return NotImplemented
    if dtype == torch.bool:
        return x != as_tensor(0, x)
    return torch.where(x, as_tensor(1, x, dtype), as_tensor(0, x, dtype))


def cast_through_int32(op: Op, x: Tensor, *rest: Any) -> Any:
    if not x.is_floating_point() or call(op, (x, *rest)).dtype != torch.uint8:
        return NotImplemented
    return x.int().to(torch.uint8)
