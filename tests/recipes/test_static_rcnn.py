import pytest
import torch
from torch import nn
from torchvision.models.detection import FasterRCNN, KeypointRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.ops import MultiScaleRoIAlign

from torch_conformance import Stage, StageFailure, Status
from torch_conformance.core.functions import load_function
from torch_conformance.recipes.rcnn.static import static_rcnn


@pytest.fixture
def case(repository):
    with torch.no_grad():
        yield load_function(f"{repository}/models/mask_rcnn.py:build")()


def pictures(seed, *sizes):
    torch.manual_seed(seed)
    return [
        nn.functional.interpolate(torch.rand(1, 3, 7, 7), size)[0] / 1.2 + torch.rand(size) / 6
        for size in sizes
    ]


def assert_unchanged(model, images):
    """Returns how many things were detected."""
    static = static_rcnn(model)
    # The recipe runs first, so that it cannot lean on what torchvision caches in a call.
    actual = static.restore_outputs(static(images))
    expected = model(images)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=2e-4)
    return sum(len(found["scores"]) for found in expected)


def test_detections_are_unchanged_also_when_there_are_none(case):
    assert [assert_unchanged(case.module, *inputs.args) for inputs in case.inputs] == [6, 4, 0]


def test_rows_after_the_count_are_zero(case):
    (padded,) = static_rcnn(case.module)(*case.inputs[0].args)
    assert padded.pop("count").tolist() == [6]
    assert all(len(rows) == 8 and not rows[6:].any() for rows in padded.values())


MANY = {
    "rpn._pre_nms_top_n": {"testing": 200},
    "rpn._post_nms_top_n": {"testing": 150},
    "roi_heads.detections_per_img": 30,
    "roi_heads.score_thresh": 0.05,
}
SETTINGS = {
    "as built": {},
    "many proposals": MANY,
    "tight suppression": MANY | {"rpn.nms_thresh": 0.2, "roi_heads.nms_thresh": 0.1},
    "few proposals pass": MANY | {"rpn.score_thresh": 0.6, "rpn.min_size": 9.0},
    "more room than candidates": {"roi_heads.detections_per_img": 99, "roi_heads.score_thresh": 0},
    "fixed size": {"transform.fixed_size": (96, 64)},
    "longer side limits": {"transform.min_size": (200,), "transform.size_divisible": 64},
    "adaptive sampling": {
        "roi_heads.box_roi_pool.sampling_ratio": 0,
        "roi_heads.mask_roi_pool.sampling_ratio": -1,
    },
    "two levels": {"roi_heads.box_roi_pool.featmap_names": ["1", "2"]},
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_detections_are_unchanged_under_other_settings(case, settings, seed):
    for path, value in settings.items():
        owner, _, name = path.rpartition(".")
        assert hasattr(case.module.get_submodule(owner), name)
        setattr(case.module.get_submodule(owner), name, value)
    assert assert_unchanged(case.module, pictures(seed, (60, 90), (75, 41))) > 0


def test_proposals_whose_scores_all_round_to_one_keep_their_order(case):
    rpn = case.module.rpn
    rpn._pre_nms_top_n, rpn._post_nms_top_n = {"testing": 200}, {"testing": 1000}
    rpn.nms_thresh = 0.3
    rpn.head.cls_logits.bias += 20
    assert assert_unchanged(case.module, pictures(0, (60, 90))) > 0


def test_an_image_without_proposals_has_no_detections(case):
    case.module.rpn.score_thresh = 1.1
    assert assert_unchanged(case.module, *case.inputs[0].args) == 0


def one_level_backbone():
    torch.manual_seed(0)
    backbone = nn.Conv2d(3, 4, kernel_size=8, stride=8)
    backbone.out_channels = 4
    return backbone


@torch.no_grad()
def test_a_backbone_without_a_pyramid():
    model = FasterRCNN(
        one_level_backbone(),
        num_classes=2,
        min_size=64,
        rpn_anchor_generator=AnchorGenerator(((16, 32),), ((0.5, 1.0),)),
        box_roi_pool=MultiScaleRoIAlign(["0"], 2, 2),
        box_detections_per_img=5,
    )
    assert assert_unchanged(model.eval(), pictures(0, (64, 64))) == 5


def test_too_few_rounds_are_an_error_and_not_a_wrong_answer(case):
    static = static_rcnn(case.module, suppression_rounds=1)
    with pytest.raises(StageFailure, match="did not settle in 1 rounds"):
        static.restore_outputs(static(*case.inputs[0].args))


def test_what_it_cannot_rewrite_is_refused(case):
    with pytest.raises(StageFailure, match=r"takes a torchvision FasterRCNN.*not Sequential"):
        static_rcnn(nn.Sequential(case.module))
    with pytest.raises(StageFailure, match="Keypoint R-CNN"):
        static_rcnn(KeypointRCNN(one_level_backbone(), num_classes=2))
    case.module.rpn.__class__ = type("OwnProposals", (type(case.module.rpn),), {})
    with pytest.raises(StageFailure, match=r"rewrites rpn .* OwnProposals"):
        static_rcnn(case.module)


def test_an_export_holds_for_other_images(case):
    static = static_rcnn(case.module)
    exported = torch.export.export(static, case.inputs[0].args).module()
    for inputs in case.inputs[1:]:
        actual = static.restore_outputs(exported(*inputs.args))
        torch.testing.assert_close(actual, case.module(*inputs.args), rtol=1e-4, atol=2e-4)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_trace_holds_for_other_images(case):
    static = static_rcnn(case.module)

    class FirstImage(nn.Module):
        def __init__(self):
            super().__init__()
            self.static = static

        def forward(self, image):
            return self.static([image])[0]

    traced = torch.jit.trace(FirstImage(), case.inputs[0].args[0][0], strict=False)
    for inputs in case.inputs[1:]:
        actual = static.restore_outputs([traced(*inputs.args[0])])
        torch.testing.assert_close(actual, case.module(*inputs.args), rtol=1e-4, atol=2e-4)


def test_mask_rcnn_does_not_export_without_it(run_cell):
    result = run_cell("models/mask_rcnn.py:build", "export", "tosa")
    assert (result.status, result.stage) == (Status.FAIL, Stage.EXPORT)
    assert "data-dependent" in (result.tool_message or result.message)


def test_mask_rcnn_runs_on_the_tosa_reference_model_with_it(run_cell):
    recipes = ["static-rcnn", "decompose-upsampling", "tosa-int32"]
    result = run_cell("models/mask_rcnn.py:build", "export", "tosa", recipes)
    assert result.status == Status.PASS, result.message
