"""The recipes that torchvision's R-CNN family needs. docs/models.md describes them."""

from torch_conformance.contracts.recipe import Point, Recipe

RECIPES = (
    Recipe(
        "static-rcnn",
        Point.MODULE,
        f"{__package__}.static:static_rcnn",
        "Pads an R-CNN's proposals and detections to fixed numbers, so no size depends on data.",
        removes=("*Could not guard on data-dependent*", "torchvision*nms*", "*roi_align*"),
    ),
    Recipe(
        "decompose-upsampling",
        Point.PROGRAM,
        f"{__package__}.upsampling:decompose_upsampling",
        "Writes nearest-neighbour upsampling as copies and gathers, where it has no lowering.",
        removes=("aten.upsample_nearest2d*", "*aten.__interpolate*"),
    ),
)
