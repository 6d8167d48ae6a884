"""The recipes for the backends that go through ExecuTorch."""

from torch_conformance.backends.executorch.backend import ExecuTorchOptions
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.core import kinds
from torch_conformance.core.vocabulary import Failure


def initialize_buffers(options: ExecuTorchOptions) -> None:
    options.initialize_buffers = True


RECIPES = (
    Recipe(
        "executorch-initialize-buffers",
        Point.OPTIONS,
        f"{__name__}:initialize_buffers",
        "Stores the first value of each buffer that the model updates, which ExecuTorch drops.",
        removes=(Failure.VALUES, kinds.LOST_STATE),
        backends=("executorch", "executorch-tosa", "ethos-u"),
    ),
)
