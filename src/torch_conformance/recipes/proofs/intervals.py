"""The least and greatest value that an op can give, from those of its operands."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import torch

from torch_conformance.graph.flat import tensors_of


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def size(self) -> float:
        return max(-self.low, self.high)


ANY, ZERO, UNIT = Interval(-math.inf, math.inf), Interval(0, 0), Interval(0, 1)
#: No dimension of a tensor is longer.
_LONGEST = 2**31 - 1


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Each element of their first result is one of their first operand's.
MOVES = _names(
    "view _unsafe_view reshape permute transpose t squeeze unsqueeze expand expand_as view_as "
    "reshape_as flatten unflatten slice select narrow split split_with_sizes chunk unbind clone "
    "alias detach contiguous lift_fresh repeat repeat_interleave tile broadcast_to flip roll "
    "movedim swapaxes numpy_T mT diagonal unfold as_strided index _unsafe_index index_select "
    "gather take take_along_dim embedding masked_select pixel_shuffle pixel_unshuffle item "
    "_local_scalar_dense dropout broadcast_in_dim"
)
CASTS = _names("to _to_copy type_as convert_element_type")
#: Each element of their result is 0, or comes from one of the arguments in `_VALUES`.
JOINS = _names(
    "cat concat stack hstack vstack where masked_fill masked_scatter copy fill pad constant_pad_nd "
    "slice_scatter select_scatter diagonal_scatter index_copy index_fill tril triu diag_embed "
    "meshgrid broadcast_tensors"
)
_VALUES = ("self", "other", "tensors", "src", "source", "value", "values")
#: Their first result lies between elements of their first operand, and the others are places.
_BETWEEN = _names(
    "amax amin max min mean sort topk kthvalue median mode cummax cummin unique_dim _unique2 "
    "unique_consecutive max_pool1d max_pool2d max_pool3d max_pool1d_with_indices "
    "max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool1d adaptive_max_pool2d "
    "adaptive_avg_pool1d adaptive_avg_pool2d upsample_nearest1d upsample_nearest2d "
    "upsample_nearest3d upsample_linear1d upsample_bilinear2d"
)
_PLACES = _names(
    "argmax argmin argsort nonzero nonzero_static nonzero_numpy argwhere count_nonzero bucketize "
    "searchsorted bincount nms"
)
_FIXED = {
    **dict.fromkeys(_names("sigmoid softmax _softmax one_hot eye hardsigmoid"), UNIT),
    **dict.fromkeys(_names("ones ones_like new_ones zeros zeros_like new_zeros"), UNIT),
    **dict.fromkeys(_names("empty empty_like new_empty"), ZERO),
    **dict.fromkeys(_names("sign sgn tanh sin cos erf"), Interval(-1, 1)),
    **dict.fromkeys(_names("atan atan2 asin acos"), Interval(-math.pi, math.pi)),
}
_RISING: dict[str, Callable[[float], float]] = {
    "relu": lambda x: max(x, 0),
    "relu6": lambda x: min(max(x, 0), 6),
    "sqrt": lambda x: max(x, 0) ** 0.5,
    "exp": lambda x: math.exp(x) if x < 700 else math.inf,
    "log": lambda x: math.log(x) if x > 0 else -math.inf,
    "log2": lambda x: math.log2(x) if x > 0 else -math.inf,
    "log1p": lambda x: math.log1p(x) if x > -1 else -math.inf,
}


def hull(intervals: Iterable[Interval]) -> Interval:
    lows, highs = zip(*intervals, strict=True)
    return Interval(min(lows), max(highs))


def clipped(x: Interval, limits: Interval) -> Interval:
    return Interval(*(min(max(end, limits.low), limits.high) for end in x))


def of_type(dtype: torch.dtype) -> Interval:
    if dtype.is_floating_point or dtype.is_complex:
        return ANY
    return UNIT if dtype == torch.bool else Interval(torch.iinfo(dtype).min, torch.iinfo(dtype).max)


def of_tensor(tensor: torch.Tensor) -> Interval:
    if tensor.is_complex() or tensor.numel() == 0:
        return ZERO if tensor.numel() == 0 else ANY
    found = Interval(tensor.min().item(), tensor.max().item())
    return found if found.low <= found.high else ANY


def of_number(number: Any) -> Interval:
    if isinstance(number, torch.SymInt):
        size: Any = number.node
        ends = size.shape_env.bound_sympy(size.expr)
        is_length = size.expr.is_symbol and ends.lower >= 0
        # torch.export writes a range that starts at 1 as one that starts at 2.
        return Interval(
            min(float(ends.lower), 0), min(float(ends.upper), _LONGEST if is_length else math.inf)
        )
    return Interval(number, number) if isinstance(number, int | float) and number == number else ANY


def whole(x: Interval) -> Interval:
    """After any rounding to whole numbers."""
    low, high = (
        end if math.isinf(end) else to(end)
        for end, to in zip(x, (math.floor, math.ceil), strict=True)
    )
    return Interval(low, high)


def _sum(x: Interval, y: Interval) -> Interval:
    found = Interval(x.low + y.low, x.high + y.high)
    return found if found.low <= found.high else ANY


def _product(x: Interval, y: Interval) -> Interval:
    corners = [float(a) * b if a and b else 0 for a in x for b in y]
    return Interval(min(corners), max(corners))


def _negative(x: Interval) -> Interval:
    return Interval(-x.high, -x.low)


def _around_zero(size: float, *signed: Interval) -> Interval:
    return Interval(0 if all(one.low >= 0 for one in signed) else -size, size)


def _power(base: Interval, exponent: Interval) -> Interval:
    if exponent.low < 0:
        return ANY
    bits = exponent.high * math.log2(base.size) if base.size > 1 else 0
    return _around_zero(2.0**bits if bits < 1000 else math.inf, base)


def _count(tensor: Any, dims: Any = None) -> Interval:
    """How many elements it may have along these dimensions, or along all."""
    dims = [dims] if isinstance(dims, int) else dims or range(tensor.dim())
    return Interval(0, math.prod(of_number(tensor.shape[dim]).high for dim in dims if tensor.dim()))


def results_of(
    name: str, x: Mapping[str, Any], args: Mapping[str, Any]
) -> tuple[Interval, Interval]:
    """Of the op's first result, and of any others. Integers are taken not to wrap around.

    By name, `args` has each argument with example tensors, and `x` the interval of each.
    """
    first = next(iter(x.values()), ANY)
    if name in MOVES | CASTS:
        # Repeating by a tensor alone gives places in it.
        return (_count(args["repeats"]), ANY) if list(x)[:1] == ["repeats"] else (first, first)
    name = "nonzero" if name == "where" and len(x) == 1 else name
    if name in _PLACES or (name in _BETWEEN and "other" not in x):
        places = hull(_count(one) for one in tensors_of(args))
        return places if name in _PLACES else first, places
    found = _FIXED.get(name) or _joined(name, x, args) or _reduced(name, first, x, args)
    found = found or _elementwise(name, first, x, args) or ANY
    return found, found


def _joined(name: str, x: Mapping[str, Any], args: Mapping[str, Any]) -> Interval | None:
    if name in ("full", "full_like", "new_full", "scalar_tensor"):
        return hull(x[key] for key in ("fill_value", "s") if key in x)
    if name in ("arange", "linspace"):
        return hull([x.get("start", ZERO), x["end"]])
    puts = name in ("scatter", "index_put", "_unsafe_index_put", "scatter_reduce")
    how = args.get("reduce") or ("sum" if args.get("accumulate") else "amax")
    if name in JOINS or (puts and how in ("amax", "amin", "mean")):
        given = [x[key] for key in _VALUES if key in x]
        return hull([ZERO, *given]) if given else None
    if name in ("scatter_add", "index_add") or (puts and how in ("sum", "add")):
        term = _product(hull(x[key] for key in _VALUES[1:] if key in x), x.get("alpha", UNIT))
        indices = tensors_of(args.get("index", args.get("indices")))
        count = Interval(0, math.prod(_count(one).high for one in indices))
        return _sum(hull([x["self"], ZERO]), _product(term, count))
    return None


def _reduced(
    name: str, first: Interval, x: Mapping[str, Any], args: Mapping[str, Any]
) -> Interval | None:
    if name in ("sum", "cumsum", "prod", "cumprod"):
        count = _count(args["self"], args.get("dim"))
        return _product(first, count) if "sum" in name else _power(first, count)
    if name in ("mm", "bmm", "matmul", "dot", "mv", "linear"):
        left = next(iter(args.values()))
        total = _product(_product(first, list(x.values())[1]), _count(left, -1))
        return _sum(total, x.get("bias", ZERO))
    if name == "diff" and args["n"] == 1:
        joined = hull(x[key] for key in ("self", "prepend", "append") if key in x)
        return _sum(joined, _negative(joined))
    return None


def _elementwise(
    name: str, a: Interval, x: Mapping[str, Any], args: Mapping[str, Any]
) -> Interval | None:
    b, alpha = x.get("other", ANY), x.get("alpha", Interval(1, 1))
    if name in _RISING:
        return Interval(*map(_RISING[name], a))
    if name in ("floor", "ceil", "round", "trunc"):
        return whole(a)
    if name in ("neg", "abs", "bitwise_not", "invert"):
        flipped = _negative(a) if name == "neg" else Interval(-1 - a.high, -1 - a.low)
        return Interval(max(a.low, 0), a.size) if name == "abs" else flipped
    if name in ("add", "sub", "rsub"):
        a, b = (b, a) if name == "rsub" else (a, b)
        return _sum(a, _product(b, alpha if name == "add" else _negative(alpha)))
    if name in ("mul", "outer", "square"):
        return _product(a, a if name == "square" else x.get("vec2", b))
    if name in ("div", "floor_divide", "true_divide"):
        rounds = name == "floor_divide" or args.get("rounding_mode")
        if b.low > 0 or b.high < 0:
            ratio = _product(a, Interval(1 / b.high, 1 / b.low))
            return whole(ratio) if rounds else ratio
        by_integer = not any(one.is_floating_point() for one in tensors_of(args))
        return _around_zero(a.size, a, b) if rounds and by_integer else None
    if name in ("remainder", "fmod"):
        return hull([ZERO, b]) if name == "remainder" else _around_zero(min(a.size, b.size), a)
    if name in ("maximum", "max", "minimum", "min"):
        return Interval(*map(max if name.startswith("max") else min, a, b))
    if name in ("clamp", "clip", "clamp_min", "clamp_max", "hardtanh"):
        for key, choose in (("min", max), ("max", min)):
            a = Interval(*map(choose, a, x.get(key) or x.get(f"{key}_val") or a))
        return a
    if name == "pow":
        return _power(a, x["exponent"])
    name = name.removeprefix("bitwise_")
    if name in ("lshift", "left_shift", "rshift", "right_shift"):
        return _product(a, _power(Interval(2, 2), b) if name.startswith("l") else UNIT)
    if name == "and" and (masks := [one.high for one in (a, b) if one.low >= 0]):
        return Interval(0, min(masks))
    return _around_zero(2 * max(a.size, b.size), a, b) if name in ("and", "or", "xor") else None
