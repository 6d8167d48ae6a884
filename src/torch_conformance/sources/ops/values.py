"""The values that a sample is called with, and whether eager's result is the only right one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from torch_conformance.contracts.tolerance import DEFAULTS
from torch_conformance.sources.ops.opinfo import is_among
from torch_conformance.sources.ops.sample import Sample, Tensors
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.tensors import all_same, is_inexact
from torch_conformance.tensors.reference.eager import fresh, without_attention_fast_path
from torch_conformance.tensors.reference.observation import intercepting
from torch_conformance.tensors.reference.undefined import broken_condition

OWN = "its own values"
#: What these are for is the values that the other ops are spared.
ABOUT_NAN = "isnan isinf isfinite isposinf isneginf isclose nan* fmax fmin"
#: Where values tie, PyTorch does not say which index comes back.
TIES_OPEN = "sort argsort topk kthvalue median nanmedian *max_pool?d nn.*MaxPool?d"
#: Eager takes a step for each whole number from a negative argument up to 0.
SLOW_IF_NEGATIVE = "*polygamma* *.zeta"
#: On exact inputs their order is exact too, and a tie gives the first index.
_ORDERING = {"argmax", "argmin", "max", "min", "sort", "topk"}
#: They lack the tag that says so.
_ALSO_POINTWISE = """aten.special_* aten.log_sigmoid* aten.hard* aten.soft[ps]* aten._to_copy.*
    aten.floor_divide.* aten.gelu.* aten.*elu.* aten.mish.* aten.scalar_tensor.* aten.detach.*"""
#: The share of the tolerance that rounding may use up.
ROUNDING_SHARE = {"float32": 0.25, "float16": 0.5}
#: By how much the inputs are moved, to see what rounding does.
NUDGE = {"float32": 2.0**-23, "float16": 2.0**-12}

OpCall = tuple[Any, tuple[Any, ...], dict[str, Any]]
Draw = Callable[[torch.Tensor], torch.Tensor]


def _among(*values: float) -> Draw:
    return lambda like: torch.tensor(values)[torch.randint(len(values), like.shape)]


def _within(limit: float, in_half: float | None = None) -> Draw:
    def draw(like: torch.Tensor) -> torch.Tensor:
        if not like.is_floating_point():
            return torch.randint(-int(limit), int(limit) + 1, like.shape)
        reach = in_half if in_half and like.dtype == torch.float16 else limit
        return (2 * torch.rand(like.shape) - 1) * reach

    return draw


def _any_size(like: torch.Tensor) -> torch.Tensor:
    low, high = (-3, 4.5) if like.dtype == torch.float16 else (-6, 12)
    return _among(-1, 1)(like) * 10 ** torch.empty(like.shape).uniform_(low, high)


def _distinct(like: torch.Tensor) -> torch.Tensor:
    return (torch.randperm(like.numel()) - like.numel() // 2).reshape(like.shape)


def _flags(share: float) -> Draw:
    return lambda like: torch.rand(like.shape) < share


ORDINARY = _within(9)
FLOAT_SETS = {
    "signs and halves": _among(-7, -3, -2.5, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2.5, 3, 7),
    "values below 1": _within(1),
    "tiny values": _within(1e-5, 1e-2),
    "large values": _within(100),
    "huge values": _within(1e6, 2000),
}
INTEGER_SETS = {
    "small values": _within(3),
    "large values": _within(200),
    # A detour through float32, int32 or float64 shows in these.
    "values beyond float32": _within(2**26),
    "values beyond float64": _within(2**55),
}
BOOL_SETS = {"none true": _flags(0), "few true": _flags(0.15), "all true": _flags(1)}
#: Ways to move values into an op's domain, mildest first.
DOMAINS: list[Draw] = [
    lambda x: x,
    lambda x: x + (x == 0),
    lambda x: x.abs() + (x == 0),
    lambda x: x.abs() + 1,
    lambda x: x / 8,
    lambda x: x / (x.abs().max() + 1),
    lambda x: (x.abs() + 0.5) / (x.abs().max() + 1),
]


@dataclass
class Watch:
    """A handler that notes each op of an eager call, and whether one has no defined result."""

    ops: list[OpCall] = field(default_factory=list)
    undefined: bool = False

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.ops.append((op, args, kwargs))
        result, name = op(*args, **kwargs), op.overloadpacket.__name__.strip("_")
        if name not in _ORDERING and all(x.numel() for x in args if isinstance(x, torch.Tensor)):
            self.undefined |= bool(broken_condition(name, op, args, kwargs, result))
        return result


def watched(sample: Sample, tensors: Tensors) -> tuple[Tensors, Watch]:
    with torch.no_grad(), without_attention_fast_path(), intercepting(watch := Watch()):
        return fresh(sample(tensors)), watch


def outermost_ops(sample: Sample, tensors: Tensors) -> list[OpCall]:
    """As torch.export records them: an op that merely calls others is seen whole."""
    try:
        with torch.inference_mode():
            return watched(sample, tensors)[1].ops
    except RuntimeError:
        return []


def is_pointwise(sample: Sample, tensors: Tensors) -> bool:
    """Whether each element of its result comes from one element of each operand."""
    ops = [op for op, _, _ in watched(sample, tensors)[1].ops]
    return all(torch.Tag.pointwise in op.tags or is_among(str(op), _ALSO_POINTWISE) for op in ops)


def calls_of(sample: Sample) -> Iterator[Call]:
    """On its own values, and on each set that can be moved into the op's domain."""
    if own := defined_call(sample, sample.tensors, OWN):
        yield own
    if not sample.data or not any(sample.tensors[at].numel() for at in sample.data):
        return
    first = sample.tensors[sample.data[0]]
    sets = BOOL_SETS if first.dtype == torch.bool else INTEGER_SETS
    sets = FLOAT_SETS if first.is_floating_point() else sets
    # Where elements meet, the rounding of the large ones would drown the small ones.
    is_unary = own and first.is_floating_point() and len(sample.tensors) == 1
    if is_unary and is_pointwise(sample, sample.tensors):
        sets = sets | {"values of all sizes": _any_size}
    if first.is_floating_point() and is_among(sample.name, ABOUT_NAN):
        sets = sets | {"NaN and infinity": _among(math.nan, math.inf, -math.inf, 1, -2, 0, 3)}
    if is_among(sample.name, TIES_OPEN):
        sets = sets | {"distinct values": _distinct}
    for label, draw in sets.items():
        if call := drawn_call(sample, sample.tensors, draw, label):
            yield call


def drawn_call(sample: Sample, tensors: Tensors, draw: Draw, label: str) -> Call | None:
    drawn = {at: draw(tensors[at]) for at in sample.data if tensors[at].numel()}
    dtypes = [tensors[at].dtype for at in drawn]
    count = 1 if not dtypes or torch.bool in dtypes else None if dtypes[0].is_floating_point else 4
    for move in DOMAINS[2 * is_among(sample.name, SLOW_IF_NEGATIVE) : count] or DOMAINS[:1]:
        moved = [move(drawn[at]).to(x.dtype) if at in drawn else x for at, x in enumerate(tensors)]
        if call := defined_call(sample, moved, label):
            return call
    return None


def defined_call(sample: Sample, tensors: Tensors, label: str) -> Call | None:
    """None where eager refuses these values, or another result would be as right as its own."""
    given, state = fresh(tensors), torch.get_rng_state()
    try:
        outputs, watch = watched(sample, given)
    except Exception:
        return None
    is_random = not torch.equal(state, torch.get_rng_state())
    if is_random or not outputs or not all_same(given, tensors) or _ties(sample, tensors, outputs):
        return None
    if not is_among(sample.name, ABOUT_NAN):
        finite = all(one.isfinite().all() for one in outputs if is_inexact(one))
        if watch.undefined or not finite:
            return None
    if not _is_clear_of_rounding(sample, tensors, outputs):
        return None
    return Call(label, given, tuple(outputs))


def _ties(sample: Sample, tensors: Tensors, outputs: Tensors) -> bool:
    has_indices = len(outputs) > 1 or sample.name == "argsort"
    if not has_indices or sample.kwargs.get("stable") or not is_among(sample.name, TIES_OPEN):
        return False
    return len(tensors[0].unique()) < tensors[0].numel() or bool(tensors[0].isnan().any())


def _is_clear_of_rounding(sample: Sample, tensors: Tensors, outputs: Tensors) -> bool:
    """Whether float64 agrees, and inputs that are off by a rounding step would matter little."""
    floats = any(is_inexact(one) for one in outputs)
    # Integers in float64 show an overflow, and what a cast to float32 loses.
    widens = [
        one.is_floating_point() or (at in sample.data and one.dtype == torch.int64)
        for at, one in enumerate(tensors)
    ]
    if not any(widens):
        return True
    generator = torch.Generator().manual_seed(0)
    signs = [2 * torch.randint(2, one.shape, generator=generator).double() - 1 for one in tensors]
    half = any(one.dtype == torch.float16 for one in (*tensors, *outputs))
    precision = "float16" if half else "float32"

    def in_float64(nudge: float) -> Tensors:
        moved = zip(tensors, signs, widens, strict=True)
        given = [x.double() * (1 + nudge * sign) if wide else x.clone() for x, sign, wide in moved]
        with torch.no_grad(), without_attention_fast_path():
            return sample.in_float64(given)

    try:
        exact = in_float64(0)
    except Exception:
        return True
    try:
        # A step such as `floor`'s is the same in both, and so leaves only what rounding does.
        far, near = (in_float64(NUDGE[precision] / x) if floats else exact for x in (1, 1024))
    except Exception:
        far = near = exact
    exact_inputs = not any(one.is_floating_point() for one in tensors)
    return all(
        _agrees(*four, precision, exact_inputs)
        for four in zip(outputs, exact, far, near, strict=False)
    )


def _agrees(
    got: torch.Tensor,
    exact: torch.Tensor,
    far: torch.Tensor,
    near: torch.Tensor,
    precision: str,
    exact_inputs: bool,
) -> bool:
    if not got.numel() or got.shape != exact.shape:
        return got.shape == exact.shape or exact_inputs
    if not is_inexact(got):
        return bool((exact.double().abs() < 2**62).all() if exact_inputs else (got == exact).all())
    noise = (got - exact).abs() + (
        (far - near).abs() if far.shape == near.shape == got.shape else 0
    )
    noise, size = (x.where(got.isfinite(), 0).double() for x in (noise, exact.abs()))
    limits, share = DEFAULTS[precision], ROUNDING_SHARE[precision]
    norm = float(size.norm())
    typical = max(min(norm / math.sqrt(size.numel()), 1.0), float(size.min()))
    each = noise <= share * (limits["rtol"] * size + limits["atol"] * typical)
    return bool(each.all()) and float(noise.norm()) <= share * limits["relative_l2"] * norm
