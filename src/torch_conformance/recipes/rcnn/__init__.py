"""Static shapes for torchvision's R-CNN family. docs/models.md describes the recipe."""

from torch_conformance.recipes.api import Point, Recipe

RECIPES = (
    Recipe(
        "static-rcnn",
        Point.MODULE,
        f"{__package__}.static:static_rcnn",
        "Pads an R-CNN's proposals and detections to fixed numbers, so no size depends on data.",
        removes=("*Could not guard on data-dependent*", "torchvision*nms*", "*roi_align*"),
    ),
)
