"""Recipes about what a program returns."""

import copy

import torch

from torch_conformance.core.torch_private import pytree


def drop_none_outputs(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Return the other outputs as a flat tuple. MLIR's backends have no type for None."""
    # A copy in functional form, with the same weights.
    program = program.run_decompositions({})
    output = program.graph.output_node()
    specs = program.graph_signature.output_specs
    values = tuple(pytree.tree_leaves(output.args))
    specs[:] = [spec for spec, value in zip(specs, values, strict=True) if value is not None]
    output.args = (tuple(value for value in values if value is not None),)
    program.graph_module.recompile()
    root = program.module_call_graph[0]
    root.signature = copy.copy(root.signature)
    assert root.signature is not None
    root.signature.out_spec = pytree.tree_structure(tuple(program.graph_signature.user_outputs))
    return program
