"""Forms that need a size keep it dynamic: one rewritten program is right at every size."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves

from torch_conformance.contracts.registry import find_recipe
from torch_conformance.recipes.rewriting.rewriter import Rewriter


def doubled(x, mode, **settings):
    return F.interpolate(x, (2 * x.shape[2] + 1, 5), mode=mode, **settings)


def to_fours(x, mode):
    return F.pad(x, (0, 0, 0, x.shape[2] % 2 + 1), mode)


def solved(x):
    system = x[0, 0, :, :1] * x[0, 0, :, 0] / 9 + 1
    return torch.linalg.solve_triangular(system, x[0, 1], upper=True)


#: Each takes `[1, 2, height, width]`.
CASES = [
    ("resize-by-matrices", lambda x: F.adaptive_avg_pool2d(x, (3, 2))),
    ("resize-by-matrices", lambda x: F.interpolate(x, (4, 9), mode="bilinear", antialias=True)),
    ("resize-by-matrices", lambda x: doubled(x, "bicubic", antialias=True)),
    ("resize-by-lookup", lambda x: doubled(x, "bilinear")),
    ("resize-by-lookup", lambda x: doubled(x, "bicubic", align_corners=True)),
    ("resize-by-lookup", lambda x: F.interpolate(x, scale_factor=1.2, mode="bilinear")),
    ("nearest-by-lookup", lambda x: doubled(x, "nearest")),
    ("nearest-by-lookup", lambda x: F.interpolate(x, scale_factor=1.2, mode="nearest")),
    ("nearest-by-lookup", lambda x: F.interpolate(x, scale_factor=2.2, mode="nearest")),
    ("nearest-by-lookup", lambda x: F.interpolate(x, scale_factor=1.5, mode="nearest-exact")),
    ("adaptive-max-pool-by-slices", lambda x: F.adaptive_max_pool2d(x, (3, 2))),
    ("pad-by-concatenation", lambda x: F.pad(x, (0, -x.shape[3] % 4), value=2.0)),
    ("pad-by-concatenation", lambda x: to_fours(x, "reflect")),
    ("move-by-slices", lambda x: x.roll(-4, 2)),
    ("move-by-slices", lambda x: x.split([2, x.shape[2] - 2], 2)[1]),
    ("move-by-index-table", lambda x: x.unfold(3, 2, 1)),
    ("scan-by-doubling", lambda x: x.cumsum(2)),
    ("product-by-halving", lambda x: x.prod(3)),
    ("triangular-by-substitution", solved),
    ("complex-as-pairs", lambda x: torch.fft.fftn(x, dim=(2, 3), norm="ortho").real),
    ("complex-as-pairs", lambda x: torch.fft.irfft(torch.fft.rfft(x) * 1j, x.shape[3])),
]


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize(
    "function",
    [torch.sin, lambda x: x * x[:, :1], lambda x: x.softmax(2), lambda x: F.pad(x, (1, 1))],
)
def test_no_tensor_of_a_high_rank_is_left_at_dynamic_sizes(function):
    model = Calling(lambda x: function(x.reshape(-1, 2, 3, 2, 3, 2).transpose(1, 4)).flatten(1))
    program = torch.export.export(model, (torch.randn(2, 72),), dynamic_shapes=({0: Dim.DYNAMIC},))

    rewritten = Rewriter(program, [find_recipe("limit-rank-5")]).run()

    assert max(getattr(node.meta.get("val"), "ndim", 0) for node in rewritten.graph.nodes) <= 5
    torch.testing.assert_close(rewritten.module()(x := torch.randn(5, 72)), model(x))


@pytest.mark.parametrize(("name", "function"), CASES)
def test_one_rewritten_program_is_right_at_every_size(name, function):
    torch.manual_seed(0)
    sizes = {2: Dim.DYNAMIC(min=3, max=12), 3: Dim.DYNAMIC(min=3, max=12)}
    example = (torch.randn(1, 2, 6, 7),)
    program = torch.export.export(Calling(function), example, dynamic_shapes=(sizes,))
    rewriter = Rewriter(program, [find_recipe(name)])

    graph = rewriter.run().module(check_guards=False)

    assert rewriter.used == {name}
    for height in range(3, 13):
        x = torch.randn(1, 2, height, 15 - height)
        torch.testing.assert_close(tree_leaves(graph(x)), [function(x)], rtol=1e-4, atol=1e-4)
