"""The Vision Transformer."""

from seeding import normalised_pictures, reseed
from torchvision.models import VisionTransformer

from torch_conformance import Case, Inputs


def build():
    """torchvision's, with two layers of width 32."""
    model = VisionTransformer(
        image_size=32,
        patch_size=8,
        num_layers=2,
        num_heads=2,
        hidden_dim=32,
        mlp_dim=64,
        num_classes=10,
    )
    inputs = [Inputs(normalised_pictures(2, 32, seed)) for seed in (1, 2)]
    return Case(reseed(model), inputs, dynamic={"x": {0: "batch"}})
