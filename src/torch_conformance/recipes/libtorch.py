"""Recipes for TorchScript and LibTorch."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.recipes.api import Point, Recipe

if TYPE_CHECKING:
    from torch_conformance.backends.libtorch import LibTorchOptions

RECIPES = (
    Recipe(
        "torchvision-ops",
        Point.OPTIONS,
        f"{__name__}:load_torchvision_ops",
        "Load torchvision's op library (nms, roi_align) into the C++ process before the model.",
        removes=("torchvision.*",),
        backends=("libtorch",),
    ),
)


def load_torchvision_ops(options: LibTorchOptions) -> None:
    import torchvision

    # _C.so, or _C_stable.so in later releases.
    folder = Path(torchvision.__file__).parent
    options.libraries = [*options.libraries, *sorted(folder.glob("_C*.so"))]
