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
    import torch
    import torchvision

    # The file's name changes between releases, so ask which one torchvision itself loaded.
    folder = Path(torchvision.__file__).resolve().parent
    loaded = sorted(Path(file) for file in torch.ops.loaded_libraries)
    ours = [file for file in loaded if file.parent == folder and file.name.startswith("_C")]
    options.libraries = [*options.libraries, *ours]
