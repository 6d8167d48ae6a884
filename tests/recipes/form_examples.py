"""For each rewrite, calls that it must replace. A tensor argument is described by `T`."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn

aten = torch.ops.aten


@dataclass(frozen=True)
class T:
    """`kind` is one of those in test_rewrites.py, or a range of indices."""

    kind: str | range
    shape: tuple

    @classmethod
    def of(cls, kind):
        return lambda *shape: cls(kind, shape)


#: Any float, finite ones, finite ones of a moderate size, and so on.
edge, finite, mild = T.of("edge"), T.of("finite"), T.of("mild")
ints, small, divisors, flags = T.of("ints"), T.of("small"), T.of("divisors"), T.of("flags")
numbers = T.of("complex")


def index(size, *shape, start=0):
    return T(range(start, size), shape)


def each(functions, *arguments):
    return [(function, *arguments) for function in functions]


def recurrent(layer):
    return layer.eval(), mild(3, 2, 4)


def written(x, where, values):
    x = x.clone()
    x[where] = values
    return x


def spectrum(x, **settings):
    return torch.stft(
        x, 8, 2, window=torch.hann_window(6), win_length=6, return_complex=True, **settings
    )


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


BAGS = (mild(6, 3), index(6, 7))
OFFSETS = torch.tensor([0, 3, 3, 7])

EXAMPLES = {
    "fold-constants": [(lambda x: x + torch.arange(4.0).cumsum(0).sin(), edge(4))],
    "complex-as-pairs": [
        (lambda x: torch.fft.irfft(torch.fft.rfft(x, norm="ortho") * (1 + 2j), 7), mild(2, 7)),
        (lambda x: torch.fft.fftn(x, dim=(0, 2)).real, mild(3, 2, 4)),
        (lambda x: torch.fft.irfft2(x, (3, 6)), numbers(3, 4)),
        (lambda x: torch.fft.ifft(x).abs(), numbers(2, 5)),
        (lambda x: spectrum(x, normalized=True).abs() ** 2, mild(2, 16)),
        (lambda x: torch.istft(spectrum(x), 8, 2, 6, torch.hann_window(6), length=15), mild(16)),
        (
            lambda x, y: (x * torch.polar(y, y) + y - 1j).conj()[1:].T @ x[1:],
            numbers(3, 2),
            mild(2),
        ),
        (lambda x: torch.cat([x.exp(), x / (x.abs() + 1 + 1j)]).sum(0).imag, numbers(2, 3)),
    ],
    **{f"limit-rank-{limit}": [(high_rank, mild(144))] for limit in (4, 5, 6)},
    "multiply-out-powers": [
        (lambda x: x**3 + x**-2.0, mild(8)),
        (lambda x: x**5, small(8)),
        (torch.pow, small(8), index(8, 8, start=-2)),
        (lambda x, n: x.sign() ** n, small(8), index(200, 8)),
    ],
    "power-of-magnitude": [
        (lambda x, y: x ** y.round(), mild(8), mild(8)),
        (torch.pow, mild(8), mild(8)),
    ],
    "floor-by-truncation": [
        *each([torch.remainder, torch.fmod, torch.floor_divide], ints(16), divisors(16)),
        (lambda x: torch.div(x, -7, rounding_mode="floor"), ints(8)),
        (lambda x: x % -3, finite(16)),
    ],
    "reduce-angles": [
        *each([torch.sin, torch.cos], finite(16)),
        (torch.sin, ints(16)),
        (torch.tan, small(8)),
    ],
    "by-exp-and-log": [
        *each([torch.expm1, torch.log1p, torch.log2, torch.log10, torch.tanh, F.elu], edge(24)),
        *each([torch.sinh, torch.cosh, torch.asinh, torch.acosh, torch.atanh], edge(24)),
        (torch.asinh, ints(8)),
    ],
    "by-atan": [(torch.atan2, edge(32), edge(32)), *each([torch.asin, torch.acos], edge(16))],
    "negate-by-product": [(torch.neg, ints(8)), (torch.neg, edge(8))],
    "reciprocal-by-division": [(torch.reciprocal, edge(8)), (torch.reciprocal, small(8))],
    "clamp-by-comparison": [
        *each([torch.relu, torch.sign, F.relu6, lambda x: x.clamp(2, 1)], edge(16)),
        *each([lambda x: x.clamp(max=0.5), lambda x: x.clamp_max(2)], ints(8)),
    ],
    "masks-by-logic": [(lambda x, y: (x & y) ^ (~x | True) * y, flags(8), flags(8))],
    "masks-by-arithmetic": [
        *each([torch.logical_and, torch.logical_or, torch.logical_xor], flags(8), edge(8)),
        (torch.logical_not, ints(8)),
    ],
    "cast-by-comparison": [(lambda x: x.bool(), edge(8)), (lambda x: x.int(), flags(8))],
    "drop-assertions": [(checked, finite(4))],
    "constant-by-shape": [(lambda x: x.new_ones(3) + torch.full_like(x, 2.5) + x, edge(3))],
    "copy-by-expanding": [(aten.copy, edge(2, 3), ints(3))],
    "pad-by-concatenation": [
        (lambda x: F.pad(x, (2, -1, 0, 1), value=1.5), edge(2, 4)),
        *[
            (lambda x, mode=mode: F.pad(x, (3, 1, 0, 2), mode), edge(1, 3, 4))
            for mode in ("reflect", "replicate", "circular")
        ],
        (lambda x: aten.reflection_pad1d(x, (-1, 2)), edge(1, 5)),
    ],
    "move-by-slices": [
        (lambda x: x.roll((-5, 3), (-1, 0)).roll(2).flip(0, 1).unfold(1, 2, 2), edge(3, 4)),
        (
            lambda x, y: x.slice_scatter(y, -1, -3, -1).select_scatter(y[:, 0], 1, -1),
            ints(3, 4),
            ints(3, 2),
        ),
        (lambda x: torch.cat([torch.empty(0), x, x], 1), edge(2, 2)),
    ],
    "repeat-by-expanding": [(lambda x: x.repeat(2, 1, 3).repeat_interleave(2, -2), edge(2, 3))],
    "triangle-by-mask": [(lambda x: x.tril(-1), edge(2, 3, 4)), (lambda x: x.triu(1), flags(3, 3))],
    "flat-lookup": [
        (lambda x, i: x[:, i, i[0]], edge(2, 3, 4, 2), index(3, 2, 2, start=-3)),
        (lambda x, i: x[:, i, :, i], flags(2, 3, 2, 3), index(3, 4)),
        (lambda x, i: x.gather(-2, i), edge(3, 4, 3), index(4, 2, 5, 2)),
        (lambda x, i: x.index_select(1, i), ints(2, 4, 3), index(4, 5)),
        (F.embedding, index(4, 2, 3), edge(4, 2)),
    ],
    "masked-write-by-select": [
        (lambda x, mask, v: x.index_put((mask,), v, True), finite(4, 3), flags(4), finite(3)),
        (lambda x, mask: written(x, (slice(None), mask), 2.0), edge(2, 3, 2), flags(3, 2)),
        (lambda x, v: written(x, torch.tensor([True, False, True]), v), edge(3, 2), edge(2, 2)),
        (torch.masked_scatter, edge(3, 4), flags(4), edge(12)),
    ],
    "any-by-maximum": [(lambda x: x.any((0, 2), True), flags(2, 2, 2)), (torch.all, edge(3))],
    "reduce-one-dimension": each(
        [lambda x: x.sum((0, -1), keepdim=True), torch.max], small(2, 3, 2)
    ),
    "variance-by-means": [
        (lambda x: torch.var_mean(x, (0, 2), correction=0, keepdim=True), mild(2, 3, 2)),
        *each([torch.std, lambda x: x.var(1, False)], mild(3, 4)),
    ],
    "norm-by-sums": [
        (lambda x, p=p: torch.linalg.vector_norm(x, p, 1), mild(2, 4))
        for p in (0, 1, 2, 3, -torch.inf)
    ],
    "product-by-halving": [(lambda x: x.prod(0, True), small(5, 2)), (torch.prod, mild(3))],
    "argmax-by-comparison": [(torch.argmax, small(3, 4)), (lambda x: x.min(0, True), finite(4, 3))],
    "one-hot-by-comparison": [(lambda i: F.one_hot(i, 4), index(4, 2, 3))],
    "unroll-recurrence": [
        recurrent(nn.LSTM(4, 3, 2, bidirectional=True, proj_size=2)),
        recurrent(nn.GRU(4, 3, batch_first=True)),
        recurrent(nn.RNN(4, 3, nonlinearity="relu", bias=False)),
    ],
    "explicit-attention": [
        (F.scaled_dot_product_attention, *[mild(1, 2, 3, 4)] * 3, flags(3, 3)),
        (
            lambda q, k: F.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True),
            *(mild(1, 4, 2, 2), mild(1, 2, 3, 2)),
        ),
    ],
    "explicit-norms": [
        (layer.eval(), mild(2, 4, 5))
        for layer in (
            nn.LayerNorm([4, 5]),
            nn.GroupNorm(2, 4),
            nn.RMSNorm(5),
            nn.BatchNorm1d(4),
            nn.InstanceNorm1d(4),
        )
    ],
    "max-pool-by-slices": [
        (lambda x: F.max_pool2d(x, 3, 2, 1, (1, 2), True, True), small(1, 2, 4, 6)),
        (lambda x: F.max_pool3d(x, 2, ceil_mode=True), edge(1, 3, 2, 3)),
    ],
    "average-pool-by-slices": [
        (lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), mild(1, 4, 6)),
        (lambda x: F.avg_pool1d(x, 3, 2, 1, True), mild(2, 6)),
        (lambda x: F.avg_pool3d(x, 2, divisor_override=3), mild(1, 2, 2, 4)),
    ],
    "adaptive-max-pool-by-slices": [(lambda x: F.adaptive_max_pool2d(x, (2, 3)), edge(1, 3, 5))],
    "nearest-by-lookup": [
        (lambda x: F.interpolate(x, scale_factor=(2, 1.5)), edge(1, 2, 3, 3)),
        (lambda x: F.interpolate(x, 3, mode="nearest-exact"), edge(1, 1, 7)),
    ],
    "fold-by-sums": [(lambda x: F.fold(x, (4, 5), 2, (1, 2), 1, 2), mild(2, 8, 9))],
    "convolution-in-2d": [
        (nn.Conv1d(2, 4, 3, 2, 1, groups=2), mild(1, 2, 6)),
        (nn.Conv3d(1, 2, 2, (2, 1, 1), 1, (2, 1, 1)), mild(2, 1, 4, 2, 2)),
    ],
    "plain-operands.aten.add": [(lambda x, y: torch.add(x, y, alpha=2), ints(3), mild(3))],
    "plain-operands.aten.ge": [(lambda x: x >= 0.5, small(8))],
    "plain-operands.aten.bitwise_xor": [(lambda x: aten.bitwise_xor.Scalar(x, 5), ints(8))],
    "plain-operands.aten.div": [(lambda x: torch.div(x, x.exp(), rounding_mode=None), mild(8))],
    "plain-operands.aten.erf": [(torch.erf, small(8))],
    "full-operands.aten.mul": [(lambda x: x * 1e-9, edge(2, 3))],
    "decompose.aten.einsum": [(lambda x: torch.einsum("ij,kj->ik", x, x), mild(2, 3))],
    "decompose.aten.mish": [(F.mish, finite(8))],
    "decompose.aten.logit": [(lambda x: x.logit(0.1), finite(8))],
    "positive-dims.aten.scatter_add": [
        (lambda x, i: x.scatter_add(-1, i, x), small(2, 3), index(3, 2, 3))
    ],
    "in-int32.aten.cumsum": [(lambda x: x.cumsum(0), flags(8))],
    "in-float32.aten.sort": [(lambda x: x.sort(stable=True), small(8))],
    "resize-by-matrices": [
        (lambda x: F.interpolate(x, (5, 2), mode="bicubic"), mild(1, 2, 3, 4)),
        (
            lambda x: F.interpolate(x, scale_factor=0.6, mode="bilinear", antialias=True),
            mild(1, 1, 5, 4),
        ),
        (lambda x: F.interpolate(x, 5, mode="linear", align_corners=True), mild(1, 2, 3)),
        (lambda x: F.adaptive_avg_pool3d(x, (2, 3, 1)), mild(1, 3, 5, 2)),
    ],
    "move-by-index-table": [
        (lambda x: F.unfold(x, 2, padding=1).diagonal(1, 1, 2), edge(1, 2, 2, 3)),
        (lambda x: x.T.as_strided((2, 2), (1, 2), 1), ints(2, 3)),
        (lambda x, y: x.slice_scatter(y, 0, 0, 4, 2), flags(4), flags(2)),
    ],
    "transposed-as-plain-convolution": [
        (nn.ConvTranspose1d(2, 4, 4, 3, 1, 2, 2, dilation=4), mild(2, 2, 4)),
        (nn.ConvTranspose2d(2, 1, (2, 3), 2, 2), mild(1, 2, 4, 3)),
    ],
    "convolution-by-group": [(nn.Conv2d(4, 2, 2, groups=2), mild(1, 4, 3, 3))],
    "convolution-by-matmul": [(nn.Conv2d(4, 2, 2, (3, 2), (2, 1), 2, 2), mild(2, 4, 4, 3))],
    "scan-by-doubling": [
        *each(
            [lambda x: x.cumsum(0), lambda x: x.cumprod(0), lambda x: x.cummin(0)[0]], small(5, 2)
        ),
        (lambda x: x.logcumsumexp(-1), mild(7)),
    ],
    "topk-by-maxima": [(lambda x: x.topk(3, 0, False)[0], finite(5, 2))],
    "sort-by-counting": [
        (lambda x: x.sort(dim=0, descending=True, stable=True), small(6, 2)),
        (lambda x: x.gather(1, x.topk(2)[1]), finite(2, 5)),
    ],
    "search-by-counting": [
        (lambda x: torch.bucketize(x, torch.tensor([-1.0, 0.0, 0.5]), right=True), edge(2, 4)),
        (lambda x, y: torch.searchsorted(x.sort()[0], y), small(2, 4), small(2, 3)),
    ],
    "histogram-by-comparison": [(lambda x: x.float().histc(4, -1, 3), small(16))],
    "distances-by-differences": [
        (lambda x, y: torch.cdist(x, y, 1.0), mild(2, 3, 2), mild(2, 4, 2)),
        (lambda x: F.pdist(x, 3), mild(4, 2)),
    ],
    "integer-matmul": [
        (torch.matmul, small(2, 2, 17), small(17, 3)),
        (torch.addmm, *[small(2, 2)] * 3),
    ],
    "triangular-by-substitution": [
        (
            lambda a, b: torch.linalg.solve_triangular(a.abs() + 1, b, upper=True),
            mild(3, 3),
            mild(2, 3, 2),
        ),
        (
            lambda a, b: torch.linalg.solve_triangular(
                a, b, upper=False, left=False, unitriangular=True
            ),
            *(mild(3, 3), mild(2, 3)),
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
                ("prod", False, mild),
                ("amax", False, edge),
            ]
        ],
        (lambda x, i, y: x.scatter(-1, i, y), edge(2, 4), index(4, 2, 3), edge(2, 3)),
        (lambda x, i: x.scatter(1, i, True), flags(2, 4), index(4, 2, 2)),
        (
            lambda x, i, y: written(x, (slice(None), i, i), y),
            edge(2, 3, 3, 2),
            index(3, 2, start=-3),
            edge(2, 1, 2),
        ),
        (lambda x, i, y: x.index_add(1, i, y, alpha=2), mild(2, 3), index(3, 4), mild(2, 4)),
        (lambda x, i, y: x.index_put((i,), y, True), small(3, 2), index(3, 4), small(4, 2)),
        (lambda x, i: x.index_fill(0, i, 2), ints(3, 2), index(3, 2)),
    ],
    "dense-bags": [
        (lambda w, i: F.embedding_bag(i, w, OFFSETS[:3], mode="mean", padding_idx=2), *BAGS),
        (lambda w, i: F.embedding_bag(i, w, OFFSETS, mode="max", include_last_offset=True), *BAGS),
        (
            lambda w, i, s: F.embedding_bag(i, w, OFFSETS[:2], mode="sum", per_sample_weights=s),
            *BAGS,
            mild(7),
        ),
    ],
    "dense-grouped-matmul": [
        (
            lambda x, w: torch._grouped_mm(x.bfloat16(), w.bfloat16(), OFFSETS[1:].int()),
            *(small(7, 8), small(3, 8, 8)),
        )
    ],
    "lookup-by-comparison": [(lambda x, i: x.index_select(0, i), edge(4, 2), index(4, 3))],
    "both-branches": [(cond, mild(3))],
}
