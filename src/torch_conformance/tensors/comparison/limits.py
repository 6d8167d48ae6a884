"""How far one output may be from eager's. docs/comparison.md gives the reasons."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from torch_conformance.contracts.tolerance import DEFAULTS, Numerics, Tolerance, limits_for
from torch_conformance.tensors.comparison.floats import relative_l2
from torch_conformance.tensors.comparison.tensors import LOSS_FACTOR, dtype_name, is_inexact
from torch_conformance.tensors.comparison.values import widened

#: Behind an offset, an error may be this share of what the inputs change, and this many float32
#: rounding steps. A change of less than four times those steps cannot be told from rounding.
SHARE_OF_CHANGE = 0.02
FLOAT32_STEP = torch.finfo(torch.float32).eps
OFFSET_ROUNDING = 16 * FLOAT32_STEP
#: On an extreme call, a backend may lose this many times what eager does against float64. Eager
#: sums in blocks, which loses about a tenth of what a plain loop does.
EXTREME_LOSS_FACTOR = 30.0
#: The same for the worst element of a large model, whose loss is measured on the example alone.
ROUNDING_FACTOR = 5.0
MAX_WIDENING = 20.0
#: The typical size of a larger output is taken from about this many of its elements.
SAMPLE = 1 << 18
#: Stands for no limit, which JSON cannot hold.
MAX_RELATIVE_L2 = 1e30


@dataclass(frozen=True)
class Rule:
    """When outputs count as the same. `execution.comparing.rule_for` makes a cell's."""

    numerics: Numerics = field(default_factory=Numerics)
    tolerances: Sequence[Tolerance | None] = ()
    #: A model's own comparison of values. See `Case.compare`.
    custom: Callable[[Any, Any], Any] | None = None
    #: The cell's precision axis.
    precision: str = "float32"


@dataclass(frozen=True)
class Limits:
    """For one output of one call. `values.find_fault` applies `plain()` and nothing else."""

    rtol: float = 0.0
    #: Absolute. A tensor where rows or columns have limits of their own.
    atol: float | torch.Tensor = 0.0
    relative_l2: float = 0.0
    masked_from: float = math.inf
    narrower_dtype: torch.dtype | None = None
    #: The output's typical size, of which a tolerance's `atol` is a share.
    size: float = 1.0
    #: What eager itself loses to a reduced precision, as relative L2 error.
    eager_relative_l2: float | None = None
    #: Where the numbers come from.
    origin: str = "integers and booleans must be equal"

    def beside(self, rounding: float, rule: Rule) -> "Limits":
        """With room for what eager's own rounding does to an element, unless a limit was set."""
        atol = torch.as_tensor(self.atol)
        # A masked logit or a swapped detection loses far more than the other elements may.
        least = min(ROUNDING_FACTOR * rounding, MAX_WIDENING * float(atol.min()))
        if least <= atol.min() or any(one and one.atol is not None for one in rule.tolerances):
            return self
        origin = f"{self.origin}, or {ROUNDING_FACTOR:g} times what rounding moves eager by"
        return replace(self, atol=atol.clamp(min=least) if atol.ndim else least, origin=origin)

    def plain(self) -> dict[str, Any]:
        names = ("rtol", "atol", "relative_l2", "masked_from", "narrower_dtype")
        return {name: getattr(self, name) for name in names}


def limits_of(
    expected: torch.Tensor,
    rule: Rule,
    precise: torch.Tensor | None = None,
    change: float = 0.0,
    usual: torch.Tensor | None = None,
) -> Limits:
    """`precise` is eager's result in a wider type, as in `Call.precise`.

    `change` is the most that other inputs change an element of this output. `usual` is the
    example's output, for an extreme call, whose own may be next to nothing.
    """
    narrower = getattr(torch, rule.numerics.narrows.get(dtype_name(expected), ""), None)
    if narrower and (narrower.is_floating_point or narrower.is_complex) != is_inexact(expected):
        narrower = None
    if not is_inexact(expected) or not expected.numel():
        return Limits(narrower_dtype=narrower)

    # Without a float32 run to measure eager's loss by, the coarsest type involved decides.
    involved = [rule.numerics.precision]
    extreme = precise is not None and precise.dtype in (torch.float64, torch.complex128)
    involved += [dtype_name(expected), rule.precision] if precise is None or extreme else []
    precision = max((name for name in involved if name in DEFAULTS), key=list(DEFAULTS).index)
    defaults, chosen = DEFAULTS[precision], limits_for(precision, *rule.tolerances)
    origin = f"the {precision} tolerance" if chosen == defaults else "the tolerance that was set"

    # Double precision takes twice the time, and only a measured loss needs it.
    want = expected.cpu() if precise is None and expected.itemsize > 2 else widened(expected)
    magnitudes = want.abs()
    sizes = magnitudes.nan_to_num(0, 0, 0)
    masked_from = _masked_from(sizes)
    counted = magnitudes < masked_from
    plain = sizes if masked_from == math.inf else sizes.where(counted, 0)
    size, root_mean_square = _typical_size(_sample(plain)[_sample(counted)].double())
    rtol, overall, eager_relative_l2 = chosen["rtol"], chosen["relative_l2"], None
    floor = min(root_mean_square, 1.0)
    if usual is not None and usual.numel():
        least = min(_typical_size(widened(_sample(usual)).abs().nan_to_num(0, 0, 0))[0], 1.0)
        if least > size:
            overall *= least / root_mean_square if root_mean_square else math.inf
            size, floor, overall = least, least, min(overall, MAX_RELATIVE_L2)
    scale = functools.partial(_slice_scales, plain, floor=floor)

    # A float32 tolerance is so tight that large columns hide nothing in small ones.
    own_sizes = () if precision == "float32" else (2 * largest for _, _, largest in scale())
    atol = chosen["atol"] * _least(size, own_sizes)
    if precise is not None:
        exact = widened(precise)
        exact = exact.where(exact.isfinite() & counted, want)
        eager_relative_l2 = relative_l2(want, exact, masked_from)
        step = torch.finfo(expected.dtype).eps
        factor = LOSS_FACTOR
        if extreme:
            factor = EXTREME_LOSS_FACTOR * torch.finfo(getattr(torch, precision)).eps / FLOAT32_STEP
        # A limit that the user has tightened holds as it stands.
        widens = {name for name in defaults if chosen[name] >= defaults[name]}
        if "rtol" in widens:
            rtol += step
        if "atol" in widens:
            loss = factor * (want - exact).abs().where(counted, 0)
            atol = atol + _allowed_loss(loss, scale(), step)
        if "relative_l2" in widens:
            overall += factor * eager_relative_l2 + step
        if widens:
            origin += f", plus {factor:g} times what eager loses and one rounding step"
        eager_relative_l2 = None if extreme else eager_relative_l2
    elif chosen == DEFAULTS["float32"] and change > 4 * OFFSET_ROUNDING * root_mean_square:
        tighter = SHARE_OF_CHANGE * change + OFFSET_ROUNDING * root_mean_square
        if tighter < rtol * float(sizes.max()):
            atol = (atol + (rtol - OFFSET_ROUNDING) * sizes).clamp(max=tighter)
            rtol = OFFSET_ROUNDING
            origin += f", and {SHARE_OF_CHANGE:.0%} of what the inputs change ({change:.2g})"
    uniform = float(atol.min()) if atol.min() == atol.max() else atol
    return Limits(rtol, uniform, overall, masked_from, narrower, size, eager_relative_l2, origin)


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    flat = tensor.flatten()
    if len(flat) <= SAMPLE:
        return flat
    return flat[torch.randint(len(flat), (SAMPLE,), generator=torch.Generator().manual_seed(0))]


def _masked_from(sizes: torch.Tensor) -> float:
    """Where the huge values start that stand far apart from all the rest, as masked logits do."""
    start = math.inf
    while (peak := float((sizes if start == math.inf else sizes[sizes < start]).max())) >= 1e3:
        rest = sizes[sizes < peak / 3]
        if not len(rest) or rest.max() > peak / 30:
            break
        start = peak / 3
    return start


def _typical_size(sizes: torch.Tensor) -> tuple[float, float]:
    """What `atol` is a share of, and the root mean square.

    Small outputs get a tolerance as small as they are. Above 1, only a size that most elements
    reach counts, so that a few large ones hide no error in the rest.
    """
    if not len(sizes):
        return 0.0, 0.0
    root_mean_square = float(sizes.square().mean().sqrt())
    if root_mean_square <= 1 and sizes.max() <= 1:
        return root_mean_square, root_mean_square
    lower_quartile = float(sizes.kthvalue((len(sizes) + 3) // 4).values)
    return max(min(root_mean_square, 1.0), lower_quartile), root_mean_square


#: The axes that a slice spans, how many of its elements are not zero, and its largest magnitude.
_Slices = tuple[list[int], torch.Tensor, torch.Tensor]


def _slice_scales(sizes: torch.Tensor, floor: float) -> Iterator[_Slices]:
    """For each axis, the slices along it: the rows, the columns, the channels."""
    for axis in range(sizes.ndim if sizes.ndim > 1 else 0):
        others = [other for other in range(sizes.ndim) if other != axis]
        count = (sizes > 0).sum(others, keepdim=True)
        largest = sizes.amax(others, keepdim=True).clamp(min=floor)
        # One value may be small by chance, and says nothing about its column.
        yield others, count, largest.where(count > 1, math.inf)


def _least(first: float, others: Any) -> torch.Tensor:
    """Element by element. A bound that is nowhere lower is left out, to keep the result small."""
    least = torch.tensor(first, dtype=torch.float64)
    for bound in others:
        least = torch.minimum(least, bound) if bound.min() < first else least
    return least


def _allowed_loss(loss: torch.Tensor, slices: Iterator[_Slices], step: float) -> torch.Tensor:
    """The worst `loss`, and less in a slice that is small and loses less."""
    bounds = (
        # The worst loss of a few elements may be far below what the next one would lose.
        (1 + 64 / count.clamp(min=1) ** 2) * loss.amax(others, keepdim=True) + 8 * step * largest
        for others, count, largest in slices
    )
    return _least(float(loss.max()), bounds)
