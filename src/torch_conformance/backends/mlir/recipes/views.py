"""A recipe for views over dynamic dimensions."""

import torch

from torch_conformance.backends.mlir.importing import decompose


def flatten_dynamic_views(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Merge dynamic dimensions by way of a flat tensor.

    torch-mlir lowers the view from `[batch, length, 32]` to `[batch * length, 32]`, which every
    linear layer makes, as if `length` were 1.
    """
    # The views in question appear only in torch-mlir's decompositions.
    program = decompose(program)
    view = torch.ops.aten.view.default
    for node in program.graph.find_nodes(op="call_function", target=view):
        source = node.args[0]
        if _dynamic_dimensions(source) > _dynamic_dimensions(node):
            with program.graph.inserting_before(node):
                flat = program.graph.call_function(view, (source, [-1]))
            flat.meta = {**node.meta, "val": source.meta["val"].reshape(-1)}
            node.update_arg(0, flat)
    program.graph_module.recompile()
    return program


def _dynamic_dimensions(node: torch.fx.Node) -> int:
    return sum(isinstance(size, torch.SymInt) for size in node.meta["val"].shape)
