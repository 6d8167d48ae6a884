"""Forms that stay right where the usual formula overflows, cancels or drops a NaN."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from torch_conformance.recipes.forms.arithmetic import log1p, polynomial, with_float32_constants
from torch_conformance.recipes.forms.tools import (
    Op,
    first_true,
    is_nan,
    name_of,
    nan_unless,
    positions,
)

#: erfcx(z) / t in powers of t - 1/2, for t = 2 / (2 + z). A least-squares fit, good to 2e-8.
_ERFCX = (
    *(0.510791357, 0.687160637, 0.558942934, 0.145773357, -0.172026017, -0.103790483),
    *(0.0978660379, 0.0551259539, -0.0766418696, -0.0187404237, 0.0431728798),
)
MAX_ELIMINATED = 128


@with_float32_constants
def tails_of_erf(name: str, x: Tensor) -> Tensor:
    z = x * -math.sqrt(0.5) if "ndtr" in name else x
    t = 2.0 / (z.abs() + 2.0)
    scaled = t * polynomial(t - 0.5, _ERFCX)
    if name == "special_erfcx":
        return torch.where(z < 0, (z * z).exp() * 2.0 - scaled, scaled)
    tail = scaled * (-z * z).exp()
    if name == "special_log_ndtr":
        return torch.where(z < 0, log1p(tail * -0.5), (scaled * 0.5).log() - z * z)
    erfc = torch.where(z < 0, 2.0 - tail, tail)
    return erfc * 0.5 if "ndtr" in name else erfc


def extreme_with_nan(op: Op, x: Tensor, dims: list[int], keepdim: bool) -> Any:
    if not x.is_floating_point():
        return NotImplemented
    has_none = is_nan(x).float().sum(dims, keepdim) < 0.5
    return nan_unless(has_none, op(x, dims, keepdim))


def determinant_by_elimination(op: Op, x: Tensor) -> Any:
    """The pivots' logarithms are summed, since the determinant itself soon overflows."""
    size = int(x.shape[-1])
    if x.is_complex() or not 0 < size <= MAX_ELIMINATED:
        return NotImplemented
    pivots = []
    for count in range(size, 1, -1):
        sizes = x[..., 0].abs()
        at = first_true(sizes == sizes.amax(-1, keepdim=True)).unsqueeze(-1)
        chosen = (positions(count, x) == at).unsqueeze(-1)
        row = torch.where(chosen, x, 0.0).sum(-2, keepdim=True)
        # The first row takes the chosen one's place, which changes the sign.
        others, pivot = torch.where(chosen, x[..., :1, :], x)[..., 1:, :], row[..., :1]
        factors = others[..., :1] / torch.where(pivot == 0, 1.0, pivot)
        x = others[..., 1:] - factors * row[..., 1:]
        pivots.append(torch.where(at == 0, pivot[..., 0], -pivot[..., 0]))
    every = torch.cat([*pivots, x[..., 0]], -1)
    if name_of(op).endswith("linalg_det"):
        product = functools.reduce(torch.mul, every.unbind(-1))
        return (product, None, None) if name_of(op).startswith("_") else product
    logarithm = every.abs().log().sum(-1)
    negatives = (every < 0).to(x.dtype).sum(-1)
    is_odd = negatives > (negatives * 0.5).floor() * 2.0
    is_singular = logarithm == -math.inf
    if name_of(op) == "logdet":
        return torch.where(is_odd & ~is_singular, math.nan, logarithm)
    sign = torch.where(is_singular, 0.0, 1.0 - 2.0 * is_odd.to(x.dtype))
    return (sign, logarithm, None, None)[: len(op._schema.returns)]
