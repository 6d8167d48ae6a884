"""torchvision's MobileNetV3-Small at a quarter of the width."""

from seeding import calibrate, normalised_pictures, reseed
from torchvision.models import mobilenet_v3_small

from torch_conformance import Case, Inputs


def build():
    model = reseed(mobilenet_v3_small(num_classes=10, width_mult=0.25))
    calibrate(model, normalised_pictures(8, 64, seed=0))
    return Case(model, [Inputs(normalised_pictures(2, 64, seed)) for seed in (1, 2)])
