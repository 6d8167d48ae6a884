"""torchvision's Faster R-CNN on a narrow ResNet with a feature pyramid."""

import tiny_rcnn
from torchvision.models.detection import FasterRCNN

from torch_conformance import Case


def build():
    model = tiny_rcnn.seeded(FasterRCNN(**tiny_rcnn.settings()))
    return Case(model, tiny_rcnn.inputs(), values=tiny_rcnn.PIXELS)
