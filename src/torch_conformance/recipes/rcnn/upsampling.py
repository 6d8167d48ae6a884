"""Nearest-neighbour upsampling, as a feature pyramid does it, from ordinary ops."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true


def decompose_upsampling(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Replace `interpolate(mode="nearest")` of images by repeating or gathering their pixels."""
    table = {torch.ops.aten.upsample_nearest2d.vec: _upsample}
    decomposed: torch.export.ExportedProgram = program.run_decompositions(table)
    return decomposed


def _upsample(
    images: Tensor, output_size: Sequence[int] | None, scale_factors: Sequence[float] | None
) -> Tensor:
    grid = images.shape[2:]
    if output_size:
        sizes = list(output_size)
        factors = [size / pixels for size, pixels in zip(sizes, grid, strict=True)]
    else:
        factors = list(scale_factors or ())
        sizes = [torch.sym_int(n * factor) for n, factor in zip(grid, factors, strict=True)]
    # torch's CPU kernel for small or channels-last images takes a factor like 2.01 for 2 whenever
    # the sizes do. Its other kernel goes by the factor.
    small = statically_known_true(sum(sizes) <= 128)
    channels_last = statically_known_true((images.shape[1] > 3) & (images.stride(1) == 1))
    for dim, size, factor in zip((2, 3), sizes, factors, strict=True):
        images = _stretch(images, dim, size, factor, by_size=small or channels_last)
    return images


def _stretch(images: Tensor, dim: int, size: int, factor: float, by_size: bool) -> Tensor:
    pixels = images.shape[dim]

    def makes(copies: int) -> bool:
        # A plain comparison would fix a dynamic size at the example's.
        fits = by_size and statically_known_true(size == copies * pixels)
        return bool(fits or statically_known_true(factor == copies))

    if makes(1):
        return images
    if makes(2):
        return torch.stack([images, images], dim + 1).flatten(dim, dim + 1)
    targets = torch.arange(size, dtype=torch.float32, device=images.device)
    return images.index_select(dim, (targets * (1 / factor)).clamp(max=pixels - 1).long())
