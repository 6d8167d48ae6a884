"""Short chains of ops that optimizers rewrite, with the constants at which a rewrite may not hold.

They aim at onnxscript's rules, ONNX Runtime's fusions, coremltools' passes and torch-mlir's folds.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_conformance.sources.ops.sample import Constant, Sample

FLOATS = ("float32", "float16")
NUMBERS = (*FLOATS, "int64")


class In:
    """An input of this shape."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape

    def make(self, dtype: torch.dtype) -> Any:
        drawn = torch.randn(self.shape) * (2 if dtype.is_floating_point else 5)
        return drawn.round(decimals=2).to(dtype)


class Weight(In):
    """A constant of this shape: drawn, or filled with `value`."""

    def __init__(self, *shape: int, value: float | None = None) -> None:
        self.shape, self.value = shape, value

    def make(self, dtype: torch.dtype) -> Constant:
        filled = self.value is not None
        return Constant(
            torch.full(self.shape, self.value or 0).to(dtype) if filled else super().make(dtype)
        )


@dataclass(frozen=True)
class Pattern:
    function: Callable[..., Any]
    #: The arguments of each sample.
    rows: Sequence[Sequence[Any]]
    dtypes: Sequence[str]

    def samples(self, name: str, dtype: torch.dtype) -> Iterator[Sample]:
        for row in self.rows:
            args = tuple(one.make(dtype) if isinstance(one, In) else one for one in row)
            count = sum(isinstance(one, Tensor) for one in args)
            yield Sample(name, self.function, args, data=range(count))


PATTERNS: dict[str, Pattern] = {}


def pattern(
    name: str, function: Callable[..., Any], *choices: Any, dtypes: Sequence[str] = FLOATS
) -> None:
    """A list among `choices` has the alternatives for an argument, and each is crossed with all."""
    lists = [one if isinstance(one, list) else [one] for one in choices]
    PATTERNS[f"pattern.{name}"] = Pattern(function, list(itertools.product(*lists)), dtypes)


X, IMAGE, CUBE = In(3, 8), In(1, 4, 6, 6), In(2, 3, 4)
KERNEL, CHANNELS = Weight(4, 4, 3, 3), Weight(4)
#: Constants that add axes or rows to a result, and one that does not.
ZEROS = [Weight(value=0), Weight(1, 1, 1, value=0), Weight(2, 1, 8, value=0)]
ONES = [Weight(value=1), Weight(1, 1, 1, value=1), Weight(2, 1, 8, value=1)]
BOUNDS = [(-2, -1), (-1, 2), (1, 3), (2, -2)]
#: For what follows a convolution: one for each channel, and shapes that only look like that.
PER_CHANNEL = [Weight(4, 1, 1), Weight(4), Weight(4, 1), Weight(), Weight(2, 4, 1, 1)]
PER_COLUMN = [Weight(8), Weight(3, 1), Weight(1), Weight(2, 1, 8)]

# Arithmetic that does nothing, or nearly nothing.
pattern("add-zero", lambda x, c: (x + c, c - x, x - c), X, ZEROS, dtypes=NUMBERS)
pattern("times-one", lambda x, c: (x * c, x / c, x**c), X, ONES, dtypes=NUMBERS)
pattern("times-zero", lambda x, c: (x * c + 1, x**c), X, ZEROS, dtypes=NUMBERS)
pattern("add-nearly-zero", lambda x, c: (x * 1e-9 + c) * 1e9, X, [1e-9, -1e-9], dtypes=FLOATS[:1])
pattern("sub-nearly-zero", lambda x, c: (x * 1e-9 - c) * 1e9, X, 1e-9, dtypes=FLOATS[:1])
pattern("times-nearly-one", lambda x, c: (x.sign() * c - x.sign()) * 1e5, X, [1 + 2**-18])
pattern("over-nearly-one", lambda x, c: x.sign() / c < x.sign(), X, [1 + 2**-18])
pattern("alpha", lambda x, c, a: (x.add(c, alpha=a), c.sub(x, alpha=a)), X, ZEROS[:2], [0, 1, -2])
pattern("with-itself", lambda x: (x - x, x == x, x > x, x.maximum(x), x + x), X, dtypes=NUMBERS)
pattern("over-constant", lambda x, c: x / c, X, [3, -0.1, 1e-3, 6e4, Weight(8)], dtypes=NUMBERS)
pattern("reciprocal-times", lambda x, y, c: c / x * y, X, [X, In(8)], [1, *ONES[1:]])
pattern("powers", lambda x, a, b: (x**a) ** b, X, [2, 4], [0.5, -1, 1.5])
pattern("inverses", lambda x: (x.neg().neg(), x.square().sqrt(), x.abs().abs(), x.sign().abs()), X)
pattern(
    "constant-division",
    lambda x, a, b: (x + a // b, x + a % b),
    X,
    Weight(8),
    Weight(8, value=-3),
    dtypes=NUMBERS,
)
pattern(
    "constant-rounding",
    lambda x, c: (x + c.round(), x + c.long(), x + c.floor()),
    X,
    [Weight(8, value=v) for v in (2.5, -0.5, -1.7)],
)
pattern(
    "constant-comparison",
    lambda x, c, n: (x * (c > n), x * (c == n), x * (c <= n)),
    X,
    [Weight(8, value=2), Weight(8, value=-1)],
    [2, 1.5, -1.5],
    dtypes=NUMBERS,
)
pattern(
    "constant-condition",
    lambda x, y, c: torch.where(c > 0, x, y),
    [X, In(8)],
    [X, In(1)],
    [ONES[0], ZEROS[2]],
)
pattern("not-where", lambda x, y: torch.where(~(x > 0), x, y), X, [X, In(8), In(2, 1, 1)])

# Clips.
pattern("clip-relu", lambda x, ends: x.clamp(*ends).relu(), X, BOUNDS, dtypes=NUMBERS)
pattern("relu-clip", lambda x, ends: x.relu().clamp(*ends), X, BOUNDS, dtypes=NUMBERS)
pattern("clip-clip", lambda x, a, b: x.clamp(*a).clamp(*b), X, BOUNDS[:3], BOUNDS, dtypes=NUMBERS)
LOW, HIGH = [Weight(value=-1), Weight(1, 1, 1, value=-1)], [Weight(value=2), Weight(value=-2)]
pattern("max-min", lambda x, a, b: x.maximum(a).minimum(b), X, LOW, HIGH, dtypes=NUMBERS)
pattern("min-max", lambda x, a, b: x.minimum(b).maximum(a), X, LOW, HIGH, dtypes=NUMBERS)
pattern(
    "max-max",
    lambda x, a, b: (x.maximum(a).maximum(b), x.minimum(a).minimum(b)),
    X,
    LOW,
    [Weight(8), Weight(3, 1)],
)

# Casts.
NARROW = [torch.float16, torch.int32, torch.int8, torch.bool]
pattern("cast-and-back", lambda x, to: x.to(to).to(x.dtype), X, NARROW, dtypes=NUMBERS)
pattern(
    "cast-cast",
    lambda x, a, b: x.to(a).to(b),
    X,
    [torch.int32, torch.bool, torch.float32],
    [torch.float16, torch.bool, torch.int64],
    dtypes=NUMBERS,
)
pattern(
    "cast-of-full", lambda x, n, to: x + torch.full(x.shape, n).to(to), X, [2.7, -0.5, 300], NARROW
)

# Moving data.
ORDERS = [(1, 0, 2), (2, 0, 1), (1, 2, 0)]
pattern(
    "permute-permute",
    lambda x, a, b: x.permute(a).permute(b),
    [CUBE, In(3, 3, 3)],
    ORDERS[:2],
    ORDERS,
)
pattern(
    "permute-reduce",
    lambda x, a, dim, keep: x.permute(a).sum(dim, keep),
    In(3, 3, 3),
    ORDERS[1:],
    [0, -1, (0, 2)],
    [False, True],
)
pattern(
    "permute-between",
    lambda x, c: (x.permute(1, 2, 0) + c).softmax(1).permute(2, 0, 1),
    In(3, 3, 3),
    [Weight(3), Weight(3, 1), Weight(3, 1, 3)],
)
pattern(
    "permute-pad",
    lambda x, pads: F.pad(x.permute(1, 2, 0), pads).permute(2, 0, 1),
    CUBE,
    [(1, 2), (0, -1, 2, 0)],
)
pattern(
    "reshape-reshape",
    lambda x, a, b: x.reshape(a).reshape(b),
    CUBE,
    [(6, 4), (1, -1)],
    [(-1, 3), (2, 3, 4), (4, -1, 1)],
)
pattern(
    "squeeze-unsqueeze",
    lambda x, a, b: x.squeeze(a).unsqueeze(b),
    In(1, 3, 1, 4),
    [0, -2, 1],
    [0, -1, 2],
)
pattern(
    "unsqueeze-unsqueeze", lambda x, a, b: x.unsqueeze(a).unsqueeze(b), X, [0, 1, -1], [0, 1, -2]
)
pattern(
    "expand-then-add",
    lambda x, y, to: x.expand(to) + y,
    In(3, 1),
    [In(1), In(3, 1), In(8)],
    [(3, 8), (1, 3, 1), (2, 3, 8)],
)
pattern(
    "slice-slice",
    lambda x, a, b: x[:, a][:, b],
    X,
    [slice(None, None, 2), slice(-5, None), slice(0, 99)],
    [slice(1, -1), slice(None, None, 3), slice(0, 8)],
)
pattern("halves", lambda x, n: (x[..., :n], x[..., n:]), [X, In(3, 7), In(8, 8)], [3, 4])
pattern("flip-slice", lambda x, dim: (x.flip(dim)[:, :8], x.flip(dim).flip(-1)), In(8, 8), [0, 1])
pattern(
    "split-cat",
    lambda x, n, a, b: torch.cat(x.split(n, a)[::-1], b),
    In(4, 4),
    [1, 2],
    [0, -1],
    [0, 1],
)
pattern("stack-reshape", lambda x, y, dim: torch.stack([x, y], dim).reshape(6, 8), X, X, [0, 1, 2])
pattern("cat-of-nothing", lambda x, n: torch.cat([x[:, :0], x, x[:, n:]], 1), X, [7, 8])
pattern(
    "gather-all",
    lambda x, rows: x[torch.tensor(rows)],
    X,
    [(0, 1, 2), (2, 1, 0), (-3, -2, -1), (0,)],
)
pattern(
    "scatter-all",
    lambda x, y, rows, add: x.index_put((torch.tensor(rows),), y, add),
    X,
    X,
    [(0, 1, 2), (2, 0, 1)],
    [False, True],
)
pattern(
    "pad-pad",
    lambda x, a, b: F.pad(F.pad(x, (1, 2), value=a), b, value=1.0),
    X,
    [0.0, 1.0],
    [(2, 1), (-2, -1)],
)
pattern("crop-pad", lambda x, n: F.pad(F.pad(x, (-n, 0)), (n, 0)), X, [1, 2])
pattern("alike-but-for-sign", lambda x: (x / (x * 0.0 + 1).copysign(x * 0.0), x.atan2(-x.abs())), X)

# What is folded into a convolution, a pool or a product.
PADS = [(1, 1, 1, 1), (0, 2, 1, 0), (-1, 1, 0, 0), (0, 0, 0, 0, 0, 0, 1, 0)]
pattern(
    "pad-conv",
    lambda x, w, pads, n: F.conv2d(F.pad(x, pads, value=n), w, padding=1),
    IMAGE,
    KERNEL,
    PADS,
    [0.0, 1.0],
)
pattern(
    "pad-max-pool",
    lambda x, pads, ceil: F.max_pool2d(F.pad(x, pads), 3, 2, ceil_mode=ceil),
    IMAGE,
    PADS[:2],
    [False, True],
)
pattern(
    "pad-average-pool",
    lambda x, pads, n, count: F.avg_pool2d(F.pad(x, pads), 3, 2, n, count_include_pad=count),
    IMAGE,
    PADS[:2],
    [0, 1],
    [False, True],
)
pattern(
    "conv-add",
    lambda x, w, b, c: F.conv2d(x, w, b) + c,
    IMAGE,
    KERNEL,
    [None, CHANNELS],
    PER_CHANNEL,
)
pattern(
    "conv-times", lambda x, w, b, c: F.conv2d(x, w, b) * c, IMAGE, KERNEL, CHANNELS, PER_CHANNEL
)
pattern(
    "conv-from",
    lambda x, w, c: (c - F.conv2d(x, w), F.conv2d(x, -w) / c),
    IMAGE,
    KERNEL,
    PER_CHANNEL[:2],
)
pattern(
    "affine-conv",
    lambda x, w, b, n: F.conv2d(x * 2 + 1, w, b, padding=n),
    IMAGE,
    KERNEL,
    CHANNELS,
    [0, 1],
)
pattern("conv-clip", lambda x, w, ends: F.conv2d(x, w).clamp(*ends), IMAGE, KERNEL, BOUNDS)
pattern(
    "conv-residual",
    lambda x, w, y: (F.conv2d(x, w, padding=1) + y).relu(),
    In(1, 16, 4, 4),
    Weight(16, 16, 3, 3),
    [In(1, 16, 4, 4), In(1, 16, 1, 1), In(4)],
)


def normed(x: Tensor, mean: Tensor, scale: Tensor, eps: float) -> Tensor:
    return F.batch_norm(x, mean, scale.abs(), scale, mean, eps=eps)


EPSILONS = [1e-5, 0.5]
pattern(
    "conv-norm",
    lambda x, w, b, *n: normed(F.conv2d(x, w, b, groups=2), *n),
    IMAGE,
    Weight(4, 2, 3, 3),
    [None, CHANNELS],
    CHANNELS,
    CHANNELS,
    EPSILONS,
)
pattern(
    "transposed-conv-norm",
    lambda x, w, *n: normed(F.conv_transpose2d(x, w, groups=4 // w.shape[1]), *n),
    IMAGE,
    [KERNEL, Weight(4, 2, 3, 3)],
    CHANNELS,
    CHANNELS,
    EPSILONS,
)
pattern(
    "linear-norm",
    lambda x, w, b, *n: normed(F.linear(x, w, b), *n),
    [In(4, 4), In(2, 4, 4)],
    Weight(4, 4),
    CHANNELS,
    CHANNELS,
    CHANNELS,
    EPSILONS,
)
pattern(
    "addmm-norm",
    lambda x, w, b, a, *n: normed(torch.addmm(b, x, w, alpha=a, beta=2), *n),
    In(4, 4),
    Weight(4, 4),
    CHANNELS,
    [1, 3],
    CHANNELS,
    CHANNELS,
    1e-5,
)
pattern(
    "shared-weight",
    lambda x, w, *n: (normed(F.conv2d(x, w), *n), F.conv2d(-x, w)),
    IMAGE,
    KERNEL,
    CHANNELS,
    CHANNELS,
    1e-5,
)
pattern("matmul-add", lambda x, w, c: x @ w + c, [X, In(2, 3, 8), In(8)], Weight(8, 8), PER_COLUMN)
pattern(
    "matmul-scale",
    lambda x, y, c: ((x * c) @ y, (x @ y) / c),
    X,
    In(8, 8),
    [0.125, Weight(1, 1, 1), Weight(8)],
)
pattern(
    "transpose-matmul",
    lambda x, y, a, b: x.permute(a) @ y.permute(b),
    In(3, 3, 3),
    In(3, 3, 3),
    [(0, 2, 1), *ORDERS],
    [(0, 2, 1), (1, 2, 0)],
)
pattern("transpose-vector", lambda x, y: (x.mT @ y, y @ x.mT), [In(4, 4), In(2, 4, 4)], In(4))
pattern(
    "reshape-matmul",
    lambda x, y, a: (x.reshape(a) @ y).reshape(x.shape),
    In(2, 3, 4, 4),
    [In(4, 4), In(3, 4, 4), In(2, 1, 4, 4)],
    [(2, 3, 4, 4), (-1, 3, 2, 4)],
)
pattern(
    "reshape-both-matmul",
    lambda x, y, a: (x.reshape(a) @ y.reshape(a)).reshape(x.shape),
    In(4, 4),
    In(4, 4),
    [(1, 4, 4), (4, 2, 2)],
)
pattern(
    "gemm-sum",
    lambda x, w, y, a: torch.addmm(y, x, w, alpha=a, beta=0) + y,
    X,
    Weight(8, 8),
    [X, In(8), In(3, 1)],
    [1, 2],
)

# Layers that are written out, and near misses of them.
pattern("gelu", lambda x, a, b: x * a * (1 + torch.erf(x / b)), X, [0.5, 0.51], [2**0.5, 1.4, 1.5])
pattern(
    "tanh-gelu",
    lambda x, a, n: 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + a * x**n))),
    X,
    [0.044715, 0.05],
    [3, 2],
)
pattern(
    "quick-gelu",
    lambda x, y, a: (x * torch.sigmoid(a * x), y * torch.sigmoid(a * x)),
    X,
    X,
    [1.702, -1.0, Weight(1, 1, 1), Weight(8)],
)
pattern("bias-gelu", lambda x, c: F.gelu(x + c), [X, In(3, 1)], PER_COLUMN)
pattern(
    "hard-swish",
    lambda x, a, b: x * (x + a).clamp(0, 6) / b,
    X,
    [3, 3.01, Weight(1, 1, 1, value=3)],
    [6, 6.01],
)
pattern("leaky-relu", lambda x, a: torch.maximum(x, x * a), X, [0.1, 2.0, -1.0, Weight(8)])


def layer_norm(x: Tensor, scale: Tensor, dim: Any, eps: float, power: int) -> Tensor:
    centred = x - x.mean(dim, keepdim=True)
    return centred / (centred.pow(power).mean(dim, keepdim=True) + eps).sqrt() * scale + scale


def rms_norm(x: Tensor, scale: Tensor, dim: Any, eps: float, power: int) -> Tensor:
    return x / (x.pow(power).mean(dim, keepdim=True) + eps).sqrt() * scale


for _name, _norm in (("layer-norm", layer_norm), ("rms-norm", rms_norm)):
    pattern(_name, _norm, In(4, 4, 4), [Weight(4), Weight(4, 1)], [-1, 1, (1, 2)], 0.1, 2)
    pattern(f"{_name}-of-other-power", _norm, In(4, 4, 4), Weight(4), -1, 1e-5, 4)
pattern(
    "skip-layer-norm",
    lambda x, y, w: F.layer_norm(x + y, (8,), w, w, 0.1),
    In(2, 3, 8),
    [In(2, 3, 8), In(1, 3, 8), In(2, 1, 8), In(8)],
    Weight(8),
)
pattern("sum-over-count", lambda x, dim, n: x.sum(dim) / n, X, [0, 1], [3, 8])
pattern(
    "masked-softmax",
    lambda x, y, n, dim: (x + (y > 1) * n).softmax(dim),
    In(2, 4, 4),
    [In(4), In(2, 1, 4)],
    [-1e4, -30.0],
    [-1, 1],
)
pattern(
    "attention",
    lambda q, k, n, dim: (q @ k.mT * n).softmax(dim) @ k,
    In(1, 2, 4, 4),
    In(1, 2, 4, 4),
    [0.5, -0.1],
    [-1, -2],
)
