"""Each rewritten operation against the one it stands for."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torchvision.models.detection.roi_heads import paste_masks_in_image
from torchvision.ops import MultiScaleRoIAlign, nms

from torch_conformance import Stage, Status
from torch_conformance.recipes.rcnn.resampling import paste_masks
from torch_conformance.recipes.rcnn.roi_align import roi_align
from torch_conformance.recipes.rcnn.selection import suppress, top_indices
from torch_conformance.recipes.rcnn.upsampling import decompose_upsampling

SEEDS = st.integers(0, 10_000)


def boxes_in(height, width, count):
    """Boxes of every size, some cut by the image's edge and some empty."""
    centres = torch.rand(count, 2) * torch.tensor([width, height])
    halves = torch.rand(count, 2) ** 2 * max(height, width) / 2
    boxes = torch.cat([centres - halves, centres + halves], 1)
    boxes[0, 2:] = boxes[0, :2]
    return boxes.relu().minimum(torch.tensor([width, height, width, height]))


@given(SEEDS, st.integers(1, 30_000), st.integers(1, 200), st.sampled_from([3, 10**6]))
def test_top_indices(seed, count, k, distinct_values):
    torch.manual_seed(seed)
    values, k = -torch.randint(distinct_values, (count,)).float(), min(k, count)
    indices = top_indices(values, k)
    assert len(indices.unique()) == k
    assert values[indices].equal(values.topk(k).values)


@given(SEEDS, st.integers(1, 60), st.sampled_from([0.0, 0.1, 0.5, 0.9]))
def test_suppress(seed, count, threshold):
    torch.manual_seed(seed)
    boxes, scores = boxes_in(40, 40, count), torch.randint(20, (count,)) / 20
    eligible = torch.rand(count) < 0.8
    kept, unsettled = suppress(boxes[None], scores[None], eligible[None], threshold, rounds=60)
    expected = eligible.nonzero()[nms(boxes[eligible], scores[eligible], threshold), 0]
    assert kept[0].nonzero()[:, 0].tolist() == sorted(expected.tolist())
    assert not unsettled


def test_suppress_says_when_a_chain_is_longer_than_its_rounds():
    chain = torch.tensor([[[left, 0, left + 1.5, 1] for left in range(10)]])
    arguments = (chain, -torch.arange(10.0)[None], torch.ones(1, 10, dtype=torch.bool), 0.1)
    assert suppress(*arguments, rounds=5)[1]
    kept, unsettled = suppress(*arguments, rounds=32)
    assert kept.tolist() == [[1, 0] * 5] and not unsettled


@given(SEEDS, st.integers(1, 4), st.integers(0, 3), st.sampled_from([(1, 1), (2, 5), (7, 7)]))
def test_roi_align(seed, levels, sampling_ratio, bins):
    torch.manual_seed(seed)
    maps = {str(level): torch.randn(1, 3, 16 >> level, 24 >> level) for level in range(levels)}
    pool = MultiScaleRoIAlign(list(maps), bins, sampling_ratio, canonical_scale=24)
    boxes = boxes_in(60, 96, count=20)
    actual = roi_align(pool, {name: level[0] for name, level in maps.items()}, boxes, (60, 96))
    torch.testing.assert_close(actual, pool(maps, [boxes], [(60, 96)]), rtol=0, atol=2e-5)


@given(SEEDS, st.sampled_from([2, 7, 28]))
def test_paste_masks(seed, side):
    torch.manual_seed(seed)
    masks, boxes = torch.rand(8, side, side), boxes_in(33, 50, count=8)
    expected = paste_masks_in_image(masks[:, None], boxes, (33, 50))
    torch.testing.assert_close(paste_masks(masks, boxes, (33, 50)), expected)


class Upsamplings(nn.Module):
    def __init__(self, sizes, factors):
        super().__init__()
        self.sizes, self.factors = sizes, factors

    def forward(self, x):
        by_size = [nn.functional.interpolate(x, size) for size in self.sizes]
        return by_size + [nn.functional.interpolate(x, scale_factor=each) for each in self.factors]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize("shape", [(2, 3, 5, 7), (1, 4, 70, 80)], ids=str)
def test_decomposed_upsampling_is_unchanged(shape, layout):
    sizes = [(10, 14), (9, 13), (5, 21), (3, 4), (41, 23)]
    model = Upsamplings(sizes, [2.0, 3.0, 0.5, 1.01, 1.1, 2.01, 2.1, (1.7, 2.0)])
    images = torch.randn(shape).contiguous(memory_format=layout)
    program = decompose_upsampling(torch.export.export(model, (images,)))
    assert not any("upsample" in str(node.target) for node in program.graph.nodes)
    torch.testing.assert_close(program.module()(images), model(images), rtol=0, atol=0)


def test_decomposed_upsampling_keeps_sizes_dynamic():
    model, other = Upsamplings([(10, 20)], [2.0, 3.0, 1.5]), torch.randn(1, 2, 6, 9)
    shapes = (dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC),)
    program = torch.export.export(model, (torch.randn(1, 2, 5, 7),), dynamic_shapes=shapes)
    torch.testing.assert_close(decompose_upsampling(program).module()(other), model(other))


@pytest.mark.parametrize(
    ("recipes", "outcome"),
    [([], (Status.FAIL, Stage.CONVERT)), (["decompose-upsampling"], (Status.PASS, Stage.COMPARE))],
)
def test_upsampling_reaches_tosa_only_decomposed(run_cell, recipes, outcome):
    source = """
        def build():
            return nn.Upsample((4, 6)), (torch.randn(1, 2, 2, 3),)
    """
    result = run_cell(source, "export", "tosa", recipes)
    assert (result.status, result.stage) == outcome, result.message


def test_an_inverted_box_suppresses_no_other():
    boxes = torch.tensor([[[100.0, 0, 60, 50], [200, 200, 220, 220], [300, 300, 330, 330]]])
    scores = torch.tensor([[0.9, 0.8, 0.7]])

    assert suppress(boxes, scores, scores > 0, 0.5, 3)[0].tolist() == [[1, 1, 1]]
