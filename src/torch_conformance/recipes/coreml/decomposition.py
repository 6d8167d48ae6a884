"""Ops that coremltools cannot translate, written in ops that it can."""

import torch

from torch_conformance.backends.coreml.registry import translates


def decompose_untranslated(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Apply PyTorch's own decompositions, but keep whole what Core ML has an op for."""
    table = torch.export.default_decompositions().materialize()
    # An alias is a core op, so PyTorch has no decomposition for it.
    table[torch.ops.aten.alias.default] = torch.clone
    needed = {op: how for op, how in table.items() if not translates(op)}
    decomposed: torch.export.ExportedProgram = program.run_decompositions(needed)
    return decomposed
