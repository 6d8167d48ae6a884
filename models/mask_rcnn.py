"""torchvision's Mask R-CNN, whole and in parts."""

from collections import OrderedDict

import tiny_rcnn
from seeding import normalised_pictures, uniform
from tiny_rcnn import CHANNELS, CLASSES
from torch import nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor

from torch_conformance import Case, Inputs


def build():
    """The whole model, on a narrow ResNet with a feature pyramid."""
    return Case(_tiny(), tiny_rcnn.inputs())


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
