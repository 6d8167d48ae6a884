"""torchvision's ResNet-18, all 18 layers, at an eighth of the width."""

from seeding import calibrate, narrow, normalised_pictures, reseed
from torchvision.models import resnet18

from torch_conformance import Case, Inputs


def build():
    model = reseed(narrow(resnet18(num_classes=10), width=8, blocks=2))
    calibrate(model, normalised_pictures(8, 64, seed=0))
    inputs = [Inputs(normalised_pictures(2, 64, seed)) for seed in (1, 2)]
    return Case(model, inputs, dynamic={"x": {0: "batch"}})
