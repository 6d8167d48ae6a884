"""The recipes for the backends that go through ExecuTorch."""

from torch_conformance.backends.executorch.backend import ExecuTorchOptions
from torch_conformance.contracts.recipe import Point, Recipe


def initialize_buffers(options: ExecuTorchOptions) -> None:
    options.initialize_buffers = True


RECIPES = (
    Recipe(
        "executorch-initialize-buffers",
        Point.OPTIONS,
        f"{__name__}:initialize_buffers",
        "Stores the first value of each buffer that the model updates, which ExecuTorch drops.",
        removes=("values differ*", "state is lost"),
        backends=("executorch", "executorch-tosa", "ethos-u"),
    ),
)
