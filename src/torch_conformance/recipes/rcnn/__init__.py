"""The recipes that torchvision's R-CNN family needs. docs/models.md describes them."""

from torch_conformance.contracts.recipe import Point, Recipe

RECIPES = (
    Recipe(
        "static-rcnn",
        Point.MODULE,
        f"{__package__}.static:static_rcnn",
        "Pads an R-CNN's proposals and detections to fixed numbers, so no size depends on data.",
        removes=("*Could not guard on data-dependent*", "torchvision*nms*", "*roi_align*"),
        needs=("GeneralizedRCNN",),
        assumption="the images have the sizes of the export, and no chain of overlapping boxes "
        "takes more than 32 rounds to suppress",
        checks_assumption=True,
        cost="the heads run on every slot, and suppression compares all pairs of boxes",
    ),
    Recipe(
        "decompose-upsampling",
        Point.PROGRAM,
        f"{__package__}.upsampling:decompose_upsampling",
        "Writes nearest-neighbour upsampling as copies and gathers, where it has no lowering.",
        removes=("aten.upsample_nearest2d*", "*aten.__interpolate*"),
    ),
)
