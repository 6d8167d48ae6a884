"""torchvision's Faster R-CNN on a narrow ResNet with a feature pyramid."""

import tiny_rcnn
from torchvision.models.detection import FasterRCNN

from torch_conformance import Case


def build():
    return Case(tiny_rcnn.seeded(FasterRCNN(**tiny_rcnn.settings())), tiny_rcnn.inputs())
