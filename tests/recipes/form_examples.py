"""For each rewrite, calls that it must replace. A tensor argument is described by `T`."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.ops import roi_align

aten = torch.ops.aten


@dataclass(frozen=True)
class T:
    """`kind` is one of those in form_trials.py, or a range of indices."""

    kind: str | range
    shape: tuple

    @classmethod
    def of(cls, kind):
        return lambda *shape: cls(kind, shape)


#: Any float, finite ones, and finite ones of a moderate size.
floats, finite, mild = T.of("floats"), T.of("finite"), T.of("mild")
ints, small, divisors, flags = T.of("ints"), T.of("small"), T.of("divisors"), T.of("flags")
numbers = T.of("complex")


def index(size, *shape, start=0):
    return T(range(start, size), shape)


def each(functions, *arguments):
    return [(function, *arguments) for function in functions]


def recurrent(layer):
    return layer.eval(), floats(3, 2, 4)


def written(x, where, values):
    x = x.clone()
    x[where] = values
    return x


def spectrum(x, **settings):
    return torch.stft(
        x, 8, 2, window=torch.hann_window(6), win_length=6, return_complex=True, **settings
    )


def dominant(x):
    """A matrix far from singular, whose largest elements are off the diagonal."""
    return x.float() + 99 * torch.eye(x.shape[-1]).roll(1, 0)


def cond(x):
    return torch.cond(x.sum() > 0, torch.sin, lambda y: y * 2, (x,))


def checked(x):
    torch._assert_async(x.abs().sum() >= 0, "never")
    return x + 1


def high_rank(x):
    y = x.reshape(2, 3, 2, 1, 2, 3, 2).permute(5, 0, 2, 6, 4, 3, 1)
    y = torch.stack([y, y.softmax(2)], 3)[:, :, 1:] * x[:2].reshape(2, 1, 1, 1, 1, 1, 1)
    y = F.pad(y, (1, 0, 0, 0, 0, 1)).transpose(0, 4).repeat(1, 1, 2, 1, 1, 1, 1, 1)
    return (y @ y.mT).sum((1, 2, 5), keepdim=True).flatten()


def grouped(x, weights):
    ends = torch.tensor([1, 1, x.shape[0]], dtype=torch.int32)
    return torch._grouped_mm(x.bfloat16(), weights.bfloat16(), ends)


HIGH = (2, 3, 1, 2, 4, 1, 2)
HIGH_RANK = [
    (high_rank, mild(144)),
    (lambda x: x.permute(6, 0, 4, 2, 1, 5, 3).sum((1, 2, 5)), floats(*HIGH)),
    (lambda x, y: (x * y).amax(4), floats(*HIGH), floats(4, 1, 1)),
]
BAGS = (floats(6, 3), index(6, 7))
OFFSETS = torch.tensor([0, 3, 3, 7])

EXAMPLES = {
    "fold-constants": [(lambda x: x + torch.arange(4.0).cumsum(0).sin(), floats(4))],
    "complex-as-pairs": [
        (lambda x: torch.fft.irfft(torch.fft.rfft(x, norm="ortho") * (1 + 2j), 7), floats(2, 7)),
        (lambda x: torch.fft.fftn(x, dim=(0, 2)).real, floats(3, 2, 4)),
        (lambda x: torch.fft.irfft2(x, (3, 6)), numbers(3, 4)),
        (lambda x: torch.fft.ifft(x).abs(), numbers(2, 5)),
        (lambda x: spectrum(x, normalized=True).abs() ** 2, floats(2, 16)),
        (lambda x: torch.istft(spectrum(x), 8, 2, 6, torch.hann_window(6), length=15), floats(16)),
        (
            lambda x, y: (x * torch.polar(y, y) + y - 1j).conj()[1:].T @ x[1:],
            numbers(3, 2),
            floats(2),
        ),
        (lambda x: torch.cat([x.exp(), x / (x.abs() + 1 + 1j)]).sum(0).imag, numbers(2, 3)),
    ],
    **{f"limit-rank-{limit}": HIGH_RANK for limit in (4, 5, 6)},
    "multiply-out-powers": [
        *each([lambda x: x**3, lambda x: x**-2.0], floats(8)),
        (lambda x: x**5, small(8)),
        (torch.pow, small(8), index(8, 8, start=-2)),
        (lambda x, n: x.sign() ** n, small(8), index(200, 8)),
    ],
    "power-of-magnitude": [
        (lambda x, y: x ** y.round(), floats(8), floats(8)),
        (torch.pow, floats(8), floats(8)),
    ],
    "floor-by-truncation": [
        *each([torch.remainder, torch.fmod, torch.floor_divide], ints(16), divisors(16)),
        (lambda x: torch.div(x, -7, rounding_mode="floor"), ints(8)),
        (lambda x: x % -3, floats(16)),
    ],
    "divide-by-estimates": [
        *each([torch.remainder, torch.fmod, torch.floor_divide], ints(64), divisors(64)),
        (lambda x: torch.div(x, -7, rounding_mode="trunc"), ints(8)),
    ],
    "logarithms-without-overflow": [
        *each([F.logsigmoid, F.softplus, lambda x: F.softplus(x, 0.5, 4)], floats(16)),
        *each([torch.logaddexp, torch.logaddexp2], floats(16), floats(16)),
    ],
    "reduce-angles": [
        *each([torch.sin, torch.cos], floats(16)),
        (torch.sin, ints(16)),
        (torch.tan, small(8)),
    ],
    "by-exp-and-log": [
        *each([torch.expm1, torch.log1p, torch.log2, torch.log10, torch.tanh, F.elu], floats(24)),
        *each([torch.sinh, torch.cosh, torch.asinh, torch.acosh, torch.atanh], floats(24)),
        (torch.asinh, ints(8)),
    ],
    "by-atan": [(torch.atan2, floats(32), floats(32)), *each([torch.asin, torch.acos], floats(16))],
    "negate-by-product": [(torch.neg, ints(8)), (torch.neg, floats(8))],
    "reciprocal-by-division": [(torch.reciprocal, floats(8)), (torch.reciprocal, small(8))],
    "clamp-by-comparison": [
        (torch.clamp, floats(8), floats(8), floats(8)),
        *each([torch.relu, torch.sign, F.relu6, lambda x: x.clamp(2, 1)], floats(16)),
        *each([lambda x: x.clamp(max=0.5), lambda x: x.clamp_max(2)], ints(8)),
    ],
    "masks-by-logic": [(lambda x, y: (x & y) ^ (~x | True) * y, flags(8), flags(8))],
    "masks-by-arithmetic": [
        *each([torch.logical_and, torch.logical_or, torch.logical_xor], flags(8), floats(8)),
        (torch.logical_not, ints(8)),
    ],
    "cast-by-comparison": [(lambda x: x.bool(), floats(8)), (lambda x: x.int(), flags(8))],
    "cast-through-int32": [(lambda x: (x.abs() * 99).clamp(max=255).byte(), mild(8))],
    "drop-assertions": [(checked, finite(4))],
    "constant-by-shape": [(lambda x: x.new_ones(3) + torch.full_like(x, 2.5) + x, floats(3))],
    "copy-by-expanding": [(aten.copy, floats(2, 3), ints(3))],
    "pad-by-concatenation": [
        (lambda x: F.pad(x, (2, -1, 0, 1), value=1.5), floats(2, 4)),
        *[
            (lambda x, mode=mode: F.pad(x, (3, 1, 0, 2), mode), floats(1, 3, 4))
            for mode in ("reflect", "replicate", "circular")
        ],
        (lambda x: aten.reflection_pad1d(x, (-1, 2)), floats(1, 5)),
    ],
    "move-by-slices": [
        (lambda x: x.roll((-5, 3), (-1, 0)).roll(2).flip(0, 1).unfold(1, 2, 2), floats(3, 4)),
        (
            lambda x, y: x.slice_scatter(y, -1, -3, -1).select_scatter(y[:, 0], 1, -1),
            ints(3, 4),
            ints(3, 2),
        ),
        (lambda x: torch.cat([torch.empty(0), x, x], 1), floats(2, 2)),
    ],
    "repeat-by-expanding": [(lambda x: x.repeat(2, 1, 3).repeat_interleave(2, -2), floats(2, 3))],
    "triangle-by-mask": [
        (lambda x: x.tril(-1), floats(2, 3, 4)),
        (lambda x: x.triu(1), flags(3, 3)),
    ],
    "flat-lookup": [
        (lambda x, i: x[:, i, i[0]], floats(2, 3, 4, 2), index(3, 2, 2, start=-3)),
        (lambda x, i: x[:, i, :, i], flags(2, 3, 2, 3), index(3, 4)),
        (lambda x, i: x.gather(-2, i), floats(3, 4, 3), index(4, 2, 5, 2)),
        (lambda x, i: x.index_select(1, i), ints(2, 4, 3), index(4, 5)),
        (F.embedding, index(4, 2, 3), floats(4, 2)),
    ],
    "masked-write-by-select": [
        (lambda x, mask, v: x.index_put((mask,), v, True), floats(4, 3), flags(4), floats(3)),
        (lambda x, mask: written(x, (slice(None), mask), 2.0), floats(2, 3, 2), flags(3, 2)),
        (lambda x, v: written(x, torch.tensor([True, False, True]), v), floats(3, 2), floats(2, 2)),
        (torch.masked_scatter, floats(3, 4), flags(4), floats(12)),
    ],
    "any-by-maximum": [(lambda x: x.any((0, 2), True), flags(2, 2, 2)), (torch.all, floats(3))],
    "reduce-one-dimension": [
        *each([lambda x: x.sum((0, -1), keepdim=True), torch.max], small(2, 3, 2)),
        *each([torch.sum, torch.mean, lambda x: x.amin((0, 1))], floats(2, 3, 4)),
    ],
    "sum-by-scan": each([torch.sum, lambda x: x.sum((0, -1), keepdim=True)], ints(2, 3, 2)),
    "variance-by-means": [
        (lambda x: torch.var_mean(x, (0, 2), correction=0, keepdim=True), floats(2, 3, 2)),
        *each([torch.std, lambda x: x.var(1, False)], floats(3, 4)),
    ],
    "norm-by-sums": [
        (lambda x, p=p: torch.linalg.vector_norm(x, p, 1), floats(2, 4))
        for p in (0, 1, 2, 3, -torch.inf)
    ],
    "product-by-halving": [
        (lambda x: x.prod(-1), floats(3, 6)),
        (lambda x: x.prod(0, True), small(5, 2)),
        (torch.prod, floats(3)),
    ],
    "argmax-by-comparison": [
        (lambda x: x.argmax(-1), floats(4, 3)),
        (torch.argmax, small(3, 4)),
        (lambda x: x.min(0, True), floats(4, 3)),
    ],
    "one-hot-by-comparison": [(lambda i: F.one_hot(i, 4), index(4, 2, 3))],
    "unroll-recurrence": [
        recurrent(nn.LSTM(4, 3, 2, bidirectional=True, proj_size=2)),
        recurrent(nn.GRU(4, 3, batch_first=True)),
        recurrent(nn.RNN(4, 3, nonlinearity="relu", bias=False)),
    ],
    "explicit-attention": [
        (
            lambda q, mask: F.scaled_dot_product_attention(q, q, q, mask),
            mild(1, 2, 3, 4),
            floats(3, 3),
        ),
        (F.scaled_dot_product_attention, *[floats(1, 2, 3, 4)] * 3, flags(3, 3)),
        (
            lambda q, k: F.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True),
            *(floats(1, 4, 2, 2), floats(1, 2, 3, 2)),
        ),
    ],
    "explicit-norms": [
        (layer.eval(), floats(2, 4, 5))
        for layer in (
            nn.LayerNorm([4, 5]),
            nn.GroupNorm(2, 4),
            nn.RMSNorm(5),
            nn.BatchNorm1d(4),
            nn.InstanceNorm1d(4),
        )
    ],
    "max-pool-by-slices": [
        (lambda x: F.max_pool2d(x, 2, return_indices=True), floats(1, 4, 5)),
        (lambda x: F.max_pool2d(x, 3, 2, 1, (1, 2), True, True), small(1, 2, 4, 6)),
        (lambda x: F.max_pool3d(x, 2, ceil_mode=True), floats(1, 3, 2, 3)),
    ],
    "average-pool-by-slices": [
        (lambda x: F.avg_pool2d(x, 7), floats(1, 7, 7)),
        (lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), floats(1, 4, 6)),
        (lambda x: F.avg_pool1d(x, 3, 2, 1, True), floats(2, 6)),
        (lambda x: F.avg_pool3d(x, 2, divisor_override=3), floats(1, 2, 2, 4)),
    ],
    "adaptive-max-pool-by-slices": [(lambda x: F.adaptive_max_pool2d(x, (2, 3)), floats(1, 3, 5))],
    "nearest-by-lookup": [
        (lambda x: F.interpolate(x, scale_factor=(2, 1.5)), floats(1, 2, 3, 3)),
        (lambda x: F.interpolate(x, 3, mode="nearest-exact"), floats(1, 1, 7)),
    ],
    "resize-by-lookup": [
        (lambda x: F.interpolate(x, (5, 2), mode="bicubic"), floats(1, 2, 3, 4)),
        (lambda x: F.interpolate(x, scale_factor=1.2, mode="bilinear"), floats(1, 1, 5, 4)),
        (lambda x: F.interpolate(x, 5, mode="linear", align_corners=True), floats(1, 2, 3)),
        (lambda x: F.interpolate(x, (2, 4, 1), mode="trilinear"), floats(1, 1, 3, 5, 2)),
    ],
    "fold-by-sums": [
        (lambda x: F.fold(x, (4, 5), 2, (1, 2), 1, 2), floats(2, 8, 9)),
        (lambda x: F.fold(x, 3, 2), floats(1, 4, 4)),
    ],
    "convolution-in-2d": [
        (nn.Conv1d(2, 4, 3, 2, 1, groups=2), floats(1, 2, 6)),
        (nn.Conv3d(1, 2, 2, (2, 1, 1), 1, (2, 1, 1)), floats(2, 1, 4, 2, 2)),
    ],
    "plain-operands.aten.add": [(lambda x, y: torch.add(x, y, alpha=2), ints(3), floats(3))],
    "plain-operands.aten.ge": [(lambda x: x >= 0.5, small(8))],
    "plain-operands.aten.bitwise_xor": [(lambda x: aten.bitwise_xor.Scalar(x, 5), ints(8))],
    "plain-operands.aten.div": [
        (lambda x: x / 100000, floats(8)),
        (lambda x: torch.div(x, x.exp(), rounding_mode=None), floats(8)),
    ],
    "plain-operands.aten.lt": [(lambda x: x < 0.24, floats(8))],
    "plain-operands.aten.mul": [(lambda x: x * 1e5, floats(8))],
    "plain-operands.aten.erf": [(torch.erf, small(8))],
    "full-operands.aten.mul": [(lambda x: x * 1e-9, floats(2, 3))],
    "decompose.aten.einsum": [(lambda x: torch.einsum("ij,kj->ik", x, x), floats(2, 3))],
    "decompose.aten.mish": [(F.mish, floats(8))],
    "decompose.aten.logit": [(lambda x: x.logit(0.1), floats(8))],
    "positive-dims.aten.scatter_add": [
        (lambda x, i: x.scatter_add(-1, i, x), small(2, 3), index(3, 2, 3))
    ],
    "positive-dims.aten.cosine_similarity": [
        (lambda x, y: F.cosine_similarity(x, y, -1), floats(2), floats(2, 2))
    ],
    "positive-dims.aten.unflatten": [(lambda x: x.unflatten(-1, (1, -1)), floats(1, 4))],
    "keep-apart.aten.clamp": [(lambda x: x.clamp(-2, -1).clamp(1), floats(2, 3))],
    "keep-apart.aten.sort": [(lambda x: x.sort(stable=True), ints(5))],
    "scalars-as-vectors.aten.scatter_reduce": [
        (lambda x, i: x.sum().scatter_reduce(0, i, x.amax(), "mean"), mild(3), index(1))
    ],
    "scalars-as-vectors.aten.add": [(lambda x: (x + 1e-9, x.sum().add(3, alpha=2)), mild(3))],
    "extremes-with-nan": [(lambda x: (x.amax(1), x.amin(keepdim=True)), floats(3, 2))],
    "vectors-as-matrices": [
        (lambda x, y: (x @ y, y @ x, y @ y, x[0].mv(y)), mild(2, 3, 3), mild(3)),
    ],
    "tails-of-erf": [
        *each([torch.erfc, torch.special.ndtr], floats(16)),
        (lambda x: (torch.special.log_ndtr(x.float()), torch.special.erfcx(x.float())), floats(16)),
    ],
    "determinant-by-elimination": each(
        [
            lambda x: dominant(x).logdet(),
            lambda x: torch.linalg.slogdet(dominant(x)),
            lambda x: torch.linalg.det(dominant(x).flip(-1)),
        ],
        mild(2, 3, 3),
    ),
    "in-int32.aten.add": [(torch.add, small(8), flags(8))],
    "in-float32.aten.cumsum": [
        (lambda x: x.clamp(-9, 9).half().cumsum(0, dtype=torch.int64), mild(8))
    ],
    "in-float32.aten.erf": [(lambda x: x.half().erf(), floats(8))],
    "in-float32.aten.mul": [(lambda x: x.byte() * 77, small(8))],
    "in-int32.aten.cumsum": [(lambda x: x.cumsum(0), flags(8))],
    "in-float32.aten.sort": [(lambda x: x.sort(stable=True), small(8))],
    "resize-by-matrices": [
        (lambda x: F.interpolate(x, (5, 2), mode="bicubic"), floats(1, 2, 3, 4)),
        (
            lambda x: F.interpolate(x, scale_factor=0.6, mode="bilinear", antialias=True),
            floats(1, 1, 5, 4),
        ),
        (lambda x: F.interpolate(x, 5, mode="linear", align_corners=True), floats(1, 2, 3)),
        (lambda x: F.adaptive_avg_pool3d(x, (2, 3, 1)), floats(1, 3, 5, 2)),
    ],
    "lookup-in-copy": [
        (lambda x, at: x[:, 1][at], floats(4, 3), index(4, 5, start=-4)),
        (lambda x, at: x.gather(0, at), ints(4), index(4, 5)),
    ],
    "sample-by-lookup": [
        (
            lambda x, grid, how=how: F.grid_sample(x, grid.tanh() * 1.7, *how),
            mild(2, 2, *sizes),
            mild(2, *(2,) * len(sizes), len(sizes)),
        )
        for sizes, how in [
            ((3, 4, 2), ("bilinear", "zeros", False)),
            ((3, 1, 2), ("bilinear", "reflection", True)),
            ((3, 4, 2), ("nearest", "border", False)),
            ((4, 3), ("bilinear", "reflection", False)),
        ]
    ],
    "regions-by-lookup": [
        (
            lambda x, boxes, aligned=aligned: roi_align(
                x, F.pad(boxes.tanh() * 5 + 3, (1, 0)), (2, 3), 0.5, 2, aligned
            ),
            mild(2, 2, 3, 4),
            mild(3, 4),
        )
        for aligned in (False, True)
    ],
    "move-by-index-table": [
        (lambda x: F.unfold(x, 2, padding=1).diagonal(1, 1, 2), floats(1, 2, 2, 3)),
        (lambda x: x.flatten().as_strided((2, 2), (1, 2), 1), ints(2, 3)),
        (lambda x, y: x.slice_scatter(y, 0, 0, 4, 2), flags(4), flags(2)),
    ],
    "transposed-as-plain-convolution": [
        (nn.ConvTranspose1d(2, 4, 4, 3, 1, 2, 2, dilation=4), floats(2, 2, 4)),
        (nn.ConvTranspose2d(2, 1, (2, 3), 2, 2), floats(1, 2, 4, 3)),
    ],
    "convolution-by-group": [(nn.Conv2d(4, 2, 2, groups=2), floats(1, 4, 3, 3))],
    "convolution-by-matmul": [(nn.Conv2d(4, 2, 2, (3, 2), (2, 1), 2, 2), floats(2, 4, 4, 3))],
    "scan-by-doubling": [
        *each(
            [lambda x: x.cumsum(-1), lambda x: x.cumprod(-1), lambda x: x.cummax(0)[0]],
            floats(3, 6),
        ),
        *each(
            [lambda x: x.cumsum(0), lambda x: x.cumprod(0), lambda x: x.cummin(0)[0]], small(5, 2)
        ),
        (lambda x: x.logcumsumexp(-1), floats(7)),
    ],
    "topk-by-maxima": [
        (lambda x: x.gather(1, x.topk(3)[1]), floats(2, 5)),
        (lambda x: x.topk(3, 0, False)[0], floats(5, 2)),
    ],
    "sort-by-counting": [
        *each(
            [lambda x: x.sort(stable=True), lambda x: x.sort(descending=True, stable=True)],
            floats(2, 6),
        ),
        (lambda x: x.sort(dim=0, descending=True, stable=True), small(6, 2)),
        (lambda x: x.gather(1, x.topk(2)[1]), floats(2, 5)),
    ],
    "search-by-counting": [
        (lambda x: torch.bucketize(x, torch.tensor([-1.0, 0.0, 0.5]), right=True), floats(2, 4)),
        (lambda x, y: torch.searchsorted(x.sort()[0], y), small(2, 4), small(2, 3)),
    ],
    "histogram-by-comparison": [
        (lambda x: x.histc(4, -1, 3), finite(16)),
        (lambda x: x.float().histc(4, -1, 3), small(16)),
    ],
    "distances-by-differences": [
        (lambda x, y: torch.cdist(x, y, 1.0), floats(2, 3, 2), floats(2, 4, 2)),
        (lambda x: F.pdist(x, 3), floats(4, 2)),
    ],
    "integer-matmul": [
        (torch.matmul, small(2, 2, 17), small(17, 3)),
        (torch.addmm, *[small(2, 2)] * 3),
    ],
    "triangular-by-substitution": [
        (
            lambda a, b: torch.linalg.solve_triangular(a.abs() + 1, b, upper=True),
            floats(3, 3),
            floats(2, 3, 2),
        ),
        (
            lambda a, b: torch.linalg.solve_triangular(
                a, b, upper=False, left=False, unitriangular=True
            ),
            *(floats(3, 3), floats(2, 3)),
        ),
    ],
    "dense-scatter": [
        *[
            (
                lambda x, i, y, how=how, own=own: x.scatter_reduce(0, i, y, how, include_self=own),
                *(kind(4, 3), index(4, 3, 2), kind(4, 3)),
            )
            for how, own, kind in [
                ("mean", True, small),
                ("mean", False, floats),
                ("prod", False, floats),
                ("amax", False, floats),
            ]
        ],
        (lambda x, i, y: x.scatter(-1, i, y), floats(2, 4), index(4, 2, 3), floats(2, 3)),
        (lambda x, i: x.scatter(1, i, True), flags(2, 4), index(4, 2, 2)),
        (
            lambda x, i, y: written(x, (slice(None), i, i), y),
            floats(2, 3, 3, 2),
            index(3, 2, start=-3),
            floats(2, 1, 2),
        ),
        (lambda x, i, y: x.index_add(1, i, y, alpha=2), floats(2, 3), index(3, 4), floats(2, 4)),
        (lambda x, i, y: x.index_put((i,), y, True), small(3, 2), index(3, 4), small(4, 2)),
        (lambda x, i: x.index_fill(0, i, 2), ints(3, 2), index(3, 2)),
    ],
    "dense-bags": [
        (lambda w, i: F.embedding_bag(i, w, OFFSETS[:3], mode="mean", padding_idx=2), *BAGS),
        (lambda w, i: F.embedding_bag(i, w, OFFSETS, mode="max", include_last_offset=True), *BAGS),
        (
            lambda w, i, s: F.embedding_bag(i, w, OFFSETS[:2], mode="sum", per_sample_weights=s),
            *BAGS,
            floats(7),
        ),
    ],
    "dense-grouped-matmul": [(grouped, floats(7, 8), floats(3, 8, 8))],
    "lookup-by-comparison": [(lambda x, i: x.index_select(0, i), floats(4, 2), index(4, 3))],
    "both-branches": [(cond, floats(3))],
}
