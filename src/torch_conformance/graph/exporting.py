"""Exporting the module of an artifact again, for a tool that takes or returns a module."""

import torch
from torch.export import Dim

from torch_conformance.contracts.exporter import Artifact


def dynamic_shapes_of(artifact: Artifact) -> torch.export.ShapesCollection | None:
    """For a call with `artifact.inputs` themselves, whatever the module names its parameters."""
    shapes = torch.export.ShapesCollection()
    for tensor, axes in zip(artifact.inputs, artifact.dynamic, strict=False):
        bounds = {axis: artifact.ranges.get(name, (None, None)) for axis, name in axes.items()}
        shapes[tensor] = {axis: Dim.DYNAMIC(*bound) for axis, bound in bounds.items()}
    return shapes if any(artifact.dynamic) else None
