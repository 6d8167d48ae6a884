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


def pretrained():
    """transformers' ViT-Base, trained on ImageNet."""
    # Imported here, so that the tiny model needs torchvision alone.
    import hub
    from transformers import ViTForImageClassification

    name = "google/vit-base-patch16-224"
    inputs = [Inputs(normalised_pictures(1, 224, seed) / 2) for seed in (1, 2)]
    return Case(hub.load(ViTForImageClassification, name), inputs, notes=[f"weights: {name}"])
