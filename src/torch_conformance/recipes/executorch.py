"""The recipes for the backends that go through ExecuTorch."""

from torch_conformance.backends.executorch.backend import ExecuTorchOptions, XnnpackOptions
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.core import kinds
from torch_conformance.core.vocabulary import Failure


def initialize_buffers(options: ExecuTorchOptions) -> None:
    options.initialize_buffers = True


def mend_dynamic_sizes(options: XnnpackOptions) -> None:
    options.mend_dynamic_sizes = True


RECIPES = (
    Recipe(
        "executorch-initialize-buffers",
        Point.OPTIONS,
        f"{__name__}:initialize_buffers",
        "Stores the first value of each buffer that the model updates, which ExecuTorch drops.",
        removes=(Failure.VALUES, kinds.LOST_STATE, kinds.LOST_FIRST_VALUE),
        needs=(kinds.WRITES_BUFFER,),
        backends=("executorch", "executorch-tosa", "ethos-u"),
    ),
    Recipe(
        "executorch-dynamic-sizes",
        Point.OPTIONS,
        f"{__name__}:mend_dynamic_sizes",
        "Keeps from XNNPACK the reshapes of several dynamic dimensions, which it takes and then "
        "refuses, and mends the arithmetic on sizes that ExecuTorch refuses or gets wrong.",
        removes=(
            "*XNNPACK reshape only supports 1 dynamic dimension*",
            '*__name__ in ("alloc",)*',
            Failure.VALUES,
            Failure.SHAPE,
        ),
        needs=(kinds.DYNAMIC_SIZES,),
        backends=("executorch",),
    ),
)
