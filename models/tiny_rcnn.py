"""What the tiny Faster R-CNN and Mask R-CNN have in common."""

import torch
from seeding import calibrate, narrow, normalised_pictures, pictures, reseed
from torchvision.models import resnet18
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import FrozenBatchNorm2d, MultiScaleRoIAlign

from torch_conformance import Inputs

CHANNELS = 8
CLASSES = 4
HEIGHT, WIDTH = 40, 48
#: What torchvision's detectors take.
PIXELS = {"images": (0, 1)}
#: Chosen so that no score, overlap or box edge is near a threshold or a tie.
PICTURE_SEEDS = (373, 79)


def roi_pool(size):
    # The canonical scale is shrunk with the image, so that boxes still spread over the levels.
    return MultiScaleRoIAlign(["0", "1", "2", "3"], size, sampling_ratio=2, canonical_scale=32)


def settings():
    """The arguments that FasterRCNN and MaskRCNN share."""
    resnet = narrow(resnet18(norm_layer=FrozenBatchNorm2d), width=8, blocks=1)
    levels = {f"layer{level + 1}": str(level) for level in range(4)}
    return {
        "backbone": BackboneWithFPN(resnet, levels, [8, 16, 32, 64], CHANNELS),
        # The image is both resized and padded, as a photograph would be.
        "min_size": 60,
        "max_size": 100,
        "rpn_anchor_generator": AnchorGenerator((10, 16, 24, 36, 48), (0.5, 1.0, 2.0)),
        "rpn_pre_nms_top_n_test": 6,
        "rpn_post_nms_top_n_test": 12,
        "box_roi_pool": roi_pool(3),
        "box_head": TwoMLPHead(CHANNELS * 3 * 3, 32),
        "box_predictor": FastRCNNPredictor(32, CLASSES),
        "box_score_thresh": 0.4,
        "box_detections_per_img": 8,
    }


@torch.no_grad()
def seeded(model):
    """Weights under which contrast makes detections, and a flat picture is all background."""
    reseed(model)
    calibrate(model.backbone, normalised_pictures(8, 64, seed=0), centring=0.1)
    model.rpn.head.bbox_pred.weight *= 0.2
    scores = model.roi_heads.box_predictor.cls_score
    scores.weight *= 2
    scores.weight[0] = 0
    scores.bias[0] = 2
    return model


def inputs():
    """Two pictures with detections, then one with none."""
    busy = [pictures(1, HEIGHT, WIDTH, seed)[0] for seed in PICTURE_SEEDS]
    flat = 0.44 + 0.02 * busy[0]
    return [Inputs([image]) for image in (*busy, flat)]
