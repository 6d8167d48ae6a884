"""Recipes for TorchScript and LibTorch."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from torch_conformance.contracts.recipe import Point, Recipe

if TYPE_CHECKING:
    from torch_conformance.backends.libtorch import LibTorchOptions

RECIPES = (
    Recipe(
        "torchvision-ops",
        Point.OPTIONS,
        f"{__name__}:load_torchvision_ops",
        "Loads torchvision's op library (nms, roi_align) into the C++ process before the model.",
        removes=("torchvision.*",),
        backends=("libtorch",),
    ),
    Recipe(
        "no-attention-fast-path",
        Point.MODULE,
        f"{__name__}:disable_attention_fast_path",
        "Turns off nn.MultiheadAttention's fused path, which only the check of a trace takes.",
        removes=(
            "*only the second has aten::_native_multi_head*",
            "*only the second has aten::_transformer*",
        ),
    ),
)


def disable_attention_fast_path(module: object) -> None:
    import torch

    # There is no switch for one module. The process serves this export alone.
    torch.backends.mha.set_fastpath_enabled(False)


def load_torchvision_ops(options: LibTorchOptions) -> None:
    import torchvision

    # _C.so, or _C_stable.so in later releases.
    folder = Path(torchvision.__file__).parent
    options.libraries = [*options.libraries, *sorted(folder.glob("_C*.so"))]
