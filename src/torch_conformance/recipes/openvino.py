"""The recipes for OpenVINO."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch_conformance.contracts.recipe import Point, Recipe

if TYPE_CHECKING:
    import torch


def to_core_aten(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    return program.run_decompositions()  # type: ignore[no-any-return]


RECIPES = (
    Recipe(
        "openvino-core-aten",
        Point.PROGRAM,
        f"{__name__}:to_core_aten",
        "Decomposes to Core ATen, for ops that OpenVINO has no conversion rule for.",
        removes=("*No conversion rule found*",),
        backends=("openvino",),
    ),
)
