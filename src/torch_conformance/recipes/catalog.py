"""The general recipes that ship with the package. docs/recipes.md describes them."""

from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.recipes import rcnn

_TORCH_MLIR = ("tosa", "linalg", "stablehlo")

RECIPES = (
    Recipe(
        "persistent-buffers",
        Point.MODULE,
        f"{__package__}.buffers:persistent_buffers",
        "Puts every buffer in the state dict, the only place where torch-mlir's importer looks.",
        removes=("*Could not find state mapping for buffer*",),
        backends=_TORCH_MLIR,
    ),
    Recipe(
        "reshape-views",
        Point.PROGRAM,
        f"{__package__}.views:reshape_views",
        "Turns view into reshape, since decomposing attention changes the strides a view needs.",
        removes=("aten.view", "*Cannot view a tensor with shape*"),
    ),
    Recipe(
        "drop-none-outputs",
        Point.PROGRAM,
        f"{__package__}.outputs:drop_none_outputs",
        "Removes the outputs that are None, for which converters have no type.",
        removes=("*failed to legalize operation 'func.func'*", "*Torch var not found*"),
        backends=(*_TORCH_MLIR, "coreml", "coreml-nn"),
    ),
    *rcnn.RECIPES,
)
