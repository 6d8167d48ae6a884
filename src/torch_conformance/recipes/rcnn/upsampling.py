"""Nearest-neighbour upsampling, as a feature pyramid does it, from ordinary ops."""

from collections.abc import Sequence

import torch
from torch import Tensor


def decompose_upsampling(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Replace `interpolate(mode="nearest")` of images by repeating or gathering their pixels."""
    table = {torch.ops.aten.upsample_nearest2d.vec: _upsample}
    decomposed: torch.export.ExportedProgram = program.run_decompositions(table)
    return decomposed


def _upsample(
    images: Tensor, output_size: Sequence[int] | None, scale_factors: Sequence[float] | None
) -> Tensor:
    for axis, dim in enumerate((2, 3)):
        pixels = images.shape[dim]
        if scale_factors:
            images = _stretch(images, dim, int(pixels * scale_factors[axis]), scale_factors[axis])
        elif output_size:
            images = _stretch(images, dim, output_size[axis], output_size[axis] / pixels)
    return images


def _stretch(images: Tensor, dim: int, size: int, factor: float) -> Tensor:
    pixels = images.shape[dim]
    if size == pixels:
        return images
    # torch's kernel doubles exactly whenever the sizes say so, whatever the factor.
    if size == 2 * pixels:
        return torch.stack([images, images], dim + 1).flatten(dim, dim + 1)
    targets = torch.arange(size, dtype=torch.float32, device=images.device)
    return images.index_select(dim, (targets * (1 / factor)).clamp(max=pixels - 1).long())
