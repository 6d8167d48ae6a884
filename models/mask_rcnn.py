"""torchvision's Mask R-CNN, whole and in parts."""

from collections import OrderedDict
from http.client import HTTPException

import tiny_rcnn
import torch
from seeding import normalised_pictures, pictures, uniform
from tiny_rcnn import CHANNELS, CLASSES
from torch import nn
from torchvision.models.detection import (
    MaskRCNN,
    MaskRCNN_ResNet50_FPN_Weights,
    maskrcnn_resnet50_fpn,
)
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor

from torch_conformance import Case, Inputs


def build():
    """The whole model, on a narrow ResNet with a feature pyramid."""
    return Case(_tiny(), tiny_rcnn.inputs(), values=tiny_rcnn.PIXELS)


def backbone():
    return Case(_tiny().backbone, [Inputs(normalised_pictures(1, 64, seed)) for seed in (1, 2)])


def box_head():
    """From pooled regions to class logits and box deltas."""
    heads = _tiny().roi_heads
    return _on_regions(heads.box_head, heads.box_predictor, heads.box_roi_pool)


def mask_head():
    """From pooled regions to mask logits."""
    heads = _tiny().roi_heads
    return _on_regions(heads.mask_head, heads.mask_predictor, heads.mask_roi_pool)


def pretrained():
    """ResNet-50 FPN at full size: torchvision's weights if they can be had, or else seeded ones."""
    weights = MaskRCNN_ResNet50_FPN_Weights.COCO_V1
    try:
        model = maskrcnn_resnet50_fpn(weights=weights, progress=False).eval()
        origin = f"weights: torchvision's {weights.name}"
    except (OSError, HTTPException):
        resnet50 = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
        model = tiny_rcnn.seeded(MaskRCNN(resnet50, len(weights.meta["categories"])))
        origin = "weights: seeded, since torchvision's could not be downloaded"
    images = [pictures(1, 480, 640, seed)[0] for seed in (1, 2)]
    threshold = _set_threshold_in_a_gap(model, images)
    notes = [origin, f"score threshold: {threshold:.3g}"]
    return Case(model, [Inputs([image]) for image in images], values=tiny_rcnn.PIXELS, notes=notes)


@torch.no_grad()
def _set_threshold_in_a_gap(model, images):
    """Let a few detections of each image through, whatever the weights make of synthetic ones."""
    heads = model.roi_heads
    heads.score_thresh = 0.0
    mask_head, heads.mask_head = heads.mask_head, None  # Half the work, and no score needs it.
    scores = [model([image])[0]["scores"] for image in images]
    heads.mask_head = mask_head
    ceiling = min(each[2] for each in scores)
    pooled = torch.cat(scores).sort(descending=True).values
    below = pooled[pooled <= ceiling][:10]
    widest = (below[:-1] / below[1:]).argmax()
    heads.score_thresh = below[widest : widest + 2].mean().item()
    return heads.score_thresh


def _on_regions(head, predictor, pool):
    model = nn.Sequential(OrderedDict(head=head, predictor=predictor)).eval()
    shape = (5, CHANNELS, *pool.output_size)
    return Case(model, [Inputs(uniform(shape, -2, 2, seed)) for seed in (1, 2)])


def _tiny():
    model = MaskRCNN(
        **tiny_rcnn.settings(),
        mask_roi_pool=tiny_rcnn.roi_pool(4),
        mask_head=MaskRCNNHeads(CHANNELS, [CHANNELS], dilation=1),
        mask_predictor=MaskRCNNPredictor(CHANNELS, CHANNELS, CLASSES),
    )
    return tiny_rcnn.seeded(model)
