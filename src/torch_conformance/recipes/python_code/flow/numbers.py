"""The numbers that Python computes with: how large they can be, and their values as tensors."""

import functools
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import sympy
import torch
from sympy import oo
from torch import Tensor

from torch_conformance.recipes.internals import evaluated, sympy_functions
from torch_conformance.recipes.python_code.flow.program import CannotFollow, Expr, Var, symbols_in

#: The least and the greatest value. They may be infinite, or hold other symbols.
Ends: TypeAlias = tuple[Expr, Expr]
ANY: Ends = (-oo, oo)
#: A bound above this is seldom near what a size really is, and would waste room.
USEFUL_BOUND = 4096
_LONGEST_SIZE = 40
_DYNAMIC = "size:"
_RISING = ("ToFloat", "TruncToInt", "TruncToFloat", "CeilToInt", "FloorToInt", "RoundToInt")
#: A whole number that is computed through floats is looked up, if it has no more cases than this.
_LONGEST_TABLE = 1 << 14


def dynamic_size(name: str) -> sympy.Symbol:
    return sympy.Symbol(_DYNAMIC + name, integer=True)


def symbol_of(var: Var) -> sympy.Symbol:
    """A float may be infinite or NaN, so it is not what sympy calls real."""
    return sympy.Symbol(var.name, **({} if var.dtype.is_floating_point else {"integer": True}))


def is_dynamic(symbol: sympy.Symbol) -> bool:
    return bool(symbol.name.startswith(_DYNAMIC))


def dimension_of(symbol: sympy.Symbol) -> str:
    return str(symbol.name.removeprefix(_DYNAMIC))


def follows_data(tree: Any) -> bool:
    return not all(map(is_dynamic, symbols_in(tree)))


def least(*values: Expr) -> Expr:
    finite = [one for one in values if one != oo]
    return -oo if -oo in finite else sympy_functions.Min(*finite) if finite else oo


def greatest(*values: Expr) -> Expr:
    finite = [one for one in values if one != -oo]
    return oo if oo in finite else sympy_functions.Max(*finite) if finite else -oo


def ends_of(expr: Expr, table: Mapping[sympy.Symbol, Ends], *, keep_dynamic: bool = False) -> Ends:
    """As numbers, or with `keep_dynamic` in terms of the inputs' sizes."""
    expr = sympy.sympify(expr)
    if not expr.free_symbols or (keep_dynamic and not follows_data(expr)):
        return expr, expr

    def inner(part: Expr) -> Ends:
        return ends_of(part, table, keep_dynamic=keep_dynamic)

    def reaches(part: Expr, value: int) -> bool:
        return bool(ends_of(part, table)[0] >= value)

    if expr.is_Symbol:
        low, high = table[expr]
        return (low, high) if not symbols_in([low, high]) else (inner(low)[0], inner(high)[1])
    name = type(expr).__name__
    if name == "Piecewise":
        lows, highs = zip(*(inner(value) for value, _ in expr.args), strict=True)
        return least(*lows), greatest(*highs)
    lows, highs = zip(*map(inner, expr.args), strict=True)
    if name == "Add":
        return -oo if -oo in lows else sum(lows), oo if oo in highs else sum(highs)
    if name in ("Min", "Max"):
        choose = least if name == "Min" else greatest
        return choose(*lows), choose(*highs)
    if name == "Mul":
        factor, rest = expr.as_coeff_Mul()
        if factor != 1:
            low, high = (factor * end for end in inner(rest))
            return (low, high) if factor > 0 else (high, low)
        if all(reaches(part, 0) for part in expr.args):
            return math.prod(lows), oo if oo in highs else math.prod(highs)
    elif name in ("Pow", "PowByNatural") and reaches(expr.args[0], 0) and reaches(expr.args[1], 1):
        return sympy.S.Zero, oo if oo in highs else highs[0] ** highs[1]
    elif name in _RISING or ("Div" in name and expr.args[1].is_positive and expr.args[1].is_number):
        low, high = (
            end if end in ANY else expr.func(end, *expr.args[1:]) for end in (lows[0], highs[0])
        )
        return low, high
    elif name == "FloorDiv" and all(reaches(part, 0) for part in expr.args):
        return sympy.S.Zero, highs[0]
    elif name in ("Mod", "PythonMod") and reaches(expr.args[1], 1):
        return sympy.S.Zero, highs[1] - 1
    elif name == "Abs":
        return sympy.S.Zero, greatest(-lows[0], highs[0])
    return ANY


def as_range(condition: Expr) -> tuple[Expr, Expr, Expr, bool] | None:
    """A comparison of whole numbers, as whether a sum is inside two ends or outside them."""
    if not condition.is_Relational or not (condition.lhs - condition.rhs).is_integer:
        return None
    offset, total = (condition.lhs - condition.rhs).as_coeff_Add()
    low, high = {
        "<": (-oo, -offset - 1),
        "<=": (-oo, -offset),
        ">": (-offset + 1, oo),
        ">=": (-offset, oo),
    }.get(condition.rel_op, (-offset, -offset))
    factor, total = total.as_coeff_Mul()
    low, high = sorted([low / factor, high / factor])
    return total, sympy.ceiling(low), sympy.floor(high), condition.rel_op != "!="


def narrowed(ends: Ends, low: Expr, high: Expr, *, inside: bool) -> Ends:
    """What is left of these ends, given that the number is inside `low` and `high`, or not."""
    if inside:
        return max(ends[0], low), min(ends[1], high)
    if low <= ends[0]:
        return max(ends[0], high + 1), ends[1]
    return (ends[0], min(ends[1], low - 1)) if ends[1] <= high else ends


def chosen(condition: Expr, a: Expr, b: Expr, table: Mapping[sympy.Symbol, Ends]) -> Expr | None:
    """`a if condition else b` by arithmetic on sizes, unless that gets long."""
    if (parts := as_range(condition)) is None:
        return None
    total, low, high, is_inside = parts
    within, outside = map(sympy.sympify, (a, b) if is_inside else (b, a))
    for inside, own, other in ((True, within, outside), (False, outside, within)):
        first, last = narrowed(ends_of(total, table), low, high, inside=inside)
        if first == last and own.xreplace({total: first}) == other.xreplace({total: first}):
            return other
    steps = [least(greatest(gap + 1, 0), 1) for gap in (total - low, high - total)]
    size = outside + math.prod(steps) * (within - outside)
    return size if sympy.count_ops(size) < _LONGEST_SIZE else None


def at_most(a: Expr, b: Expr, table: Mapping[sympy.Symbol, Ends]) -> bool:
    """Whether that shows in how they were made, as for `min(k, n)` and `n`."""
    if a == b or ends_of(a - b, table)[1] <= 0:
        return True
    smaller = a.args if isinstance(a, sympy_functions.Min) else ()
    smaller = [table[a][1]] if a.is_Symbol and symbols_in(table[a][1]) else smaller
    larger = b.args if isinstance(b, sympy_functions.Max) else ()
    return any(at_most(one, b, table) for one in smaller) or any(
        at_most(a, one, table) for one in larger
    )


def exact(expr: Expr, sizes: Mapping[sympy.Symbol, Any]) -> Any:
    """As Python computes it, where each symbol has a number or a symbolic size."""
    if not isinstance(expr, sympy.Basic):
        return expr
    value = evaluated(expr, sizes)
    return bool(value) if isinstance(value, sympy.logic.boolalg.BooleanAtom) else value


def nonzero(divisor: Tensor) -> Tensor:
    """Padding, or the side of a branch that is not taken, must not divide an integer by zero."""
    if divisor.is_floating_point():
        return divisor
    return torch.where(divisor == 0, torch.ones_like(divisor), divisor)


def _each(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda *values: functools.reduce(function, values)


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    return torch.div(x, y, rounding_mode="floor")


#: By the name of sympy's class.
_OPS: dict[str, Callable[..., Tensor]] = {
    "Add": _each(operator.add),
    "Mul": _each(operator.mul),
    "Min": _each(torch.minimum),
    "Max": _each(torch.maximum),
    "And": _each(torch.logical_and),
    "Or": _each(torch.logical_or),
    "Not": torch.logical_not,
    "Abs": torch.abs,
    "Equality": operator.eq,
    "Unequality": operator.ne,
    "StrictLessThan": operator.lt,
    "StrictGreaterThan": operator.gt,
    "LessThan": operator.le,
    "GreaterThan": operator.ge,
    "Where": torch.where,
    "TruncToFloat": torch.trunc,
    "TruncToInt": Tensor.long,
    "FloorToInt": lambda x: x.floor().long(),
    "CeilToInt": lambda x: x.ceil().long(),
    "RoundToInt": lambda x: x.round().long(),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), _floor_divide),
    **dict.fromkeys(("Mod", "PythonMod"), torch.remainder),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), operator.truediv),
    **dict.fromkeys(("Pow", "FloatPow", "PowByNatural"), torch.pow),
}


def as_tensor(
    expr: Expr,
    value_of: Callable[[sympy.Symbol], Tensor],
    sizes: Mapping[sympy.Symbol, Any],
    table: Mapping[sympy.Symbol, Ends],
    device: torch.device,
    precise: Collection[sympy.Symbol],
) -> Tensor:
    """A tensor of no dimensions.

    Python's floats are float64, which few backends have. That type is taken only where the last
    digit decides: for a step, such as `int`, in numbers that are all whole or `precise`.
    """

    def constant(value: Any, floats: torch.dtype = torch.float32) -> Tensor:
        is_float = isinstance(value, float | torch.SymFloat)
        return torch.scalar_tensor(value, dtype=floats if is_float else torch.long, device=device)

    def inner(part: Expr, floats: torch.dtype = torch.float32) -> Tensor:
        name = type(part).__name__
        if isinstance(part, sympy.logic.boolalg.BooleanAtom):
            return constant(int(bool(part))) > 0
        if not part.free_symbols or (not follows_data(part) and part.is_integer):
            return constant(exact(part, sizes), floats)
        if part.is_Symbol:
            value = value_of(part)
            return value.to(
                torch.long if part.is_integer else torch.promote_types(value.dtype, floats)
            )
        if (found := compared(part)) is not None or (found := looked_up(part)) is not None:
            return found
        is_step = part.is_Relational or any(word in name for word in ("ToInt", "Trunc", "Mod"))
        if is_step and all(one.is_integer or one in precise for one in part.free_symbols):
            floats = torch.float64
        if name == "Piecewise":
            result = inner(part.args[-1][0], floats)
            for value, condition in reversed(part.args[:-1]):
                result = torch.where(inner(condition), inner(value, floats), result)
            return result
        values = [inner(one, floats) for one in part.args]
        if name in ("ToFloat", "IntTrueDiv"):
            values = [one.to(floats) for one in values]
        if name == "ToFloat":
            return values[0]
        op = _OPS.get(name) or getattr(torch, name.removeprefix("OpaqueUnaryFn_"), None)
        if op is None:
            raise CannotFollow(f"Python computes {name} of a number that follows the data")
        if op in (_floor_divide, torch.remainder) and part.args[1].free_symbols:
            values[1] = nonzero(values[1])
        return op(*values)

    def compared(part: Expr) -> Tensor | None:
        """One value with a constant. float32's 0.3 is above Python's, so the constant is moved."""
        if not part.is_Relational:
            return None
        part = part.reversed if part.rhs.is_Symbol else part
        if not (part.lhs.is_Symbol and part.rhs.is_number and follows_data(part.lhs)):
            return None
        value = value_of(part.lhs)
        if value.dtype == torch.bool and part == sympy.Eq(part.lhs, 1):
            return value
        if not value.is_floating_point() or value.dtype == torch.float64:
            return None
        with np.errstate(over="ignore"):
            near = np.float32(limit := float(part.rhs))
        if float(near) != limit:
            if part.rel_op in ("==", "!="):
                return constant(int(part.rel_op == "!=")) > 0
            rounds_down = part.rel_op in (">", "<=")
            if (float(near) > limit) == rounds_down:
                near = np.nextafter(near, np.float32(-math.inf if rounds_down else math.inf))
        return _OPS[type(part).__name__](value.float(), constant(float(near)))

    def looked_up(part: Expr) -> Tensor | None:
        """Python has `int(100 * 0.29) == 28`, and float32 does not."""
        symbol, *others = part.free_symbols
        floats = part.has(sympy.Float, sympy_functions.IntTrueDiv, sympy_functions.ToFloat)
        is_whole = part.is_Relational or getattr(part, "is_integer", False)
        if others or not (floats and symbol.is_integer and is_whole):
            return None
        low, high = ends_of(symbol, table)
        if high - low >= _LONGEST_TABLE:
            return None
        try:
            cases = [exact(part, {symbol: at}) for at in range(int(low), int(high) + 1)]
        except (ArithmeticError, ValueError):
            return None
        at = (inner(symbol) - int(low)).clamp(0, len(cases) - 1).reshape(1)
        found = torch.tensor([int(one) for one in cases], device=device).index_select(0, at)[0]
        return found > 0 if part.is_Relational else found

    return inner(sympy.sympify(expr))
