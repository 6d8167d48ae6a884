"""Recipes about the memory layouts that an exported graph relies on."""

import torch


def reshape_views(program: torch.export.ExportedProgram) -> None:
    """Turn each `view` into a `reshape`, which takes any strides.

    torch.export leaves out a `.contiguous()` that the example's strides did not need. Once
    attention is decomposed its result has other strides, and the `view` after it fails.
    """
    aten = torch.ops.aten
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in module.graph.find_nodes(op="call_function", target=aten.view.default):
                node.target = aten.reshape.default
            module.recompile()
