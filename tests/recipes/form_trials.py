"""Drawing operands for the examples of a rewrite, and judging what its form makes of them."""

import copy
import math
import random

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from torch_conformance.core.functions import load_function
from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.ops import op_name
from torch_conformance.recipes.forms.tools import schema_arguments
from torch_conformance.recipes.internals import is_composite
from torch_conformance.recipes.rewriting.rewriter import form_of
from torch_conformance.recipes.rewriting.tidying import as_pairs

MILD = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 0.24, -0.26, 2.5, -3.0, 1.7]
#: By float type: values whose squares, sums or products leave its range.
EXTREME = {
    torch.float16: [1e-4, -3e-3, 100.0, -300.0, 2000.0, 3e4, 6e4, -6e4],
    torch.bfloat16: [1e-20, -3e-6, 80.0, -80.0, 300.0, 1e20, -1e30],
    torch.float32: [1e-20, 1e-7, -3e-6, 80.0, -110.0, 12345.678, -5e7, 1e20, -1e30],
    torch.float64: [1e-140, -3e-6, 80.0, -110.0, 2.0**53 + 2, 1e140],
}
NOT_FINITE = [math.inf, -math.inf, math.nan]
FLOAT_TYPES = [torch.float32, torch.float16, torch.float32, torch.float16, *EXTREME]


def integers(kind, dtype):
    top = torch.iinfo(dtype).max
    large = [2**24 + 1, -47609146, top, -top, top // 3]
    return {
        "small": [-3, -2, -1, 0, 1, 2, 3],
        "ints": [-7, -1, 0, 1, 6, 97, *large],
        "divisors": [-7, -1, 1, 3, 97, *large],
    }[kind]


class Trial:
    """One choice of sizes, types and magnitudes. Seed 0 has those that the example shows."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.float_type = FLOAT_TYPES[seed % len(FLOAT_TYPES)]
        self.integer_type = (torch.int64, torch.int32)[seed // 3 % 2]
        self._changes = self.random.choice([0, 0.3, 0.6, 1]) if seed else 0
        self._sizes = {}
        self.leading = [2] if seed and self.random.random() < 0.1 else []

    def size(self, shown):
        """Sizes that are equal in the example stay equal."""
        changes = self.random.random() < self._changes
        other = self.random.choice([0, 1, 1, 2, 3, 4, 5, 7, 8, 17])
        return self._sizes.setdefault(shown, other if changes else shown)

    def operands(self, described):
        pools = {"mild": MILD}
        extreme = self.random.sample(EXTREME[self.float_type], self.random.choice([0, 1, 2, 5]))
        pools["finite"] = self.random.choice([MILD + extreme, extreme or MILD])
        pools["floats"] = pools["finite"] + self.random.choice([[], NOT_FINITE])
        return tuple(self._tensor(one, pools) for one in described)

    def _tensor(self, one, pools):
        shape = [*self.leading, *map(self.size, one.shape)]

        def drawn(values, dtype):
            picks = self.random.choices(values, k=math.prod(shape))
            return torch.tensor(picks, dtype=dtype).reshape(shape)

        if isinstance(one.kind, range):
            size = max(self.size(one.kind.stop), 1)
            return drawn(range(max(one.kind.start, -size), size), torch.int64)
        if one.kind == "complex":
            wide = torch.promote_types(self.float_type, torch.float32)
            return torch.complex(drawn(pools["finite"], wide), drawn(pools["finite"], wide))
        if one.kind == "flags":
            return drawn([False, True], torch.bool)
        if one.kind in pools:
            return drawn(pools[one.kind], self.float_type)
        return drawn(integers(one.kind, self.integer_type), self.integer_type)


class Rewriting(TorchDispatchMode):
    """Calls a rewrite's form in place of its ops, which is far quicker than an export."""

    def __init__(self, rewrite):
        super().__init__()
        self.rewrite, self.was_used = rewrite, False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs, rewrite = kwargs or {}, self.rewrite
        if rewrite.condition:
            values = tensors_of((args, op(*args, **kwargs)))
            is_wanted = load_function(rewrite.condition)(values)
        else:
            is_wanted = op_name(op) in rewrite.ops
        if is_wanted:
            try:
                results = form_of(rewrite)(op, *schema_arguments(op, args, kwargs))
            except Exception:
                # As when it is traced: the op stays.
                results = NotImplemented
            if results is not NotImplemented and _are_alike(results, op(*args, **kwargs)):
                self.was_used = True
                return tuple(results) if len(op._schema.returns) > 1 else results
        if not is_composite(op):
            return op(*args, **kwargs)
        with self:
            return op.decompose(*args, **kwargs)


def _are_alike(results, wanted):
    pairs = zip(tree_leaves(results), tree_leaves(wanted), strict=True)
    return all(x is None or (x.shape, x.dtype) == (y.shape, y.dtype) for x, y in pairs)


def results_of(function, operands, dtype):
    """With the function's own weights in `dtype`."""
    if isinstance(function, torch.nn.Module):
        function = copy.deepcopy(function).to(dtype)
    results = function(*(x.clone() for x in operands))
    return [as_pairs(x.resolve_conj()) for x in tree_leaves(results)]


def rounding_of(function, operands, dtype):
    """The results in float64, and how far a rounding of the operands moves them."""
    generator = torch.Generator().manual_seed(0)

    def nudged(x, by):
        if not (x.is_floating_point() or x.is_complex()):
            return x
        noise = torch.randn(x.shape, dtype=torch.float64, generator=generator)
        return x * (1 + by * noise)

    if isinstance(function, torch.nn.Module):
        function = copy.deepcopy(function).to(dtype)
    exact, *others = (
        results_of(function, [nudged(x, by) for x in operands], torch.float64)
        for by in [0, *[torch.finfo(dtype).eps] * 6]
    )
    moves = (
        torch.stack([one[at].double() for one in others]) - x.double() for at, x in enumerate(exact)
    )
    return [(x, move.abs().nan_to_num(0).amax(0)) for x, move in zip(exact, moves, strict=True)]


def assert_agree(actual, function, operands, dtype, *, floor, mixes, spreads_nan):
    """Each element is eager's, or within a rounding of eager's or of the result in float64.

    `floor` is the size of what the function adds by itself. Where the function `mixes` all of its
    operands, rounding follows the largest, and a result that eager has lost is not judged.
    """
    expected, rounding = results_of(function, operands, dtype), None
    for at, (got, want) in enumerate(zip(actual, expected, strict=True)):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        right = (got == want) | (got.isnan() & want.isnan())
        if want.is_floating_point() and not right.all():
            limits, got, want = torch.finfo(want.dtype), got.double(), want.double()
            eps = max(limits.eps, torch.finfo(dtype).eps) * (2 if limits.bits == 16 else 32)
            try:
                rounding = rounding or rounding_of(function, operands, dtype)
                exact, move = rounding[at]
            except RuntimeError:
                exact, move = want, 0
            largest = want.abs().nan_to_num(0, 0).max() if mixes else 0
            for target in (want, exact):
                size = target.abs().nan_to_num(0, 0) + floor + largest
                right |= (got - target).abs() <= eps * size + 8 * move + limits.tiny
                right |= got == target.to(expected[at].dtype)
            if mixes:
                right |= want.isnan() | (want.isinf() & ~got.isfinite())
            if spreads_nan and not all(x.isfinite().all() for x in operands):
                right |= ~got.isfinite()
        assert right.all(), f"{got[~right]} for {want[~right]}, from {operands}"
