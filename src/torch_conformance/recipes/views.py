"""Recipes about the memory layouts that an exported graph relies on."""

import operator
from collections.abc import Iterator

import torch

from torch_conformance.core.torch_private import OpOverload
from torch_conformance.recipes.internals import is_mutable


def reshape_views(program: torch.export.ExportedProgram) -> None:
    """Turn each `view` into a `reshape`, which takes any strides.

    torch.export leaves out a `.contiguous()` that the example's strides did not need. Once
    attention is decomposed its result has other strides, and the `view` after it fails.
    """
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in _views_never_written(module.graph):
                node.target = torch.ops.aten.reshape.default
            module.recompile()


def _views_never_written(graph: torch.fx.Graph) -> Iterator[torch.fx.Node]:
    """A reshape may copy, and a later write would then reach only one of the two tensors."""
    written: set[torch.fx.Node] = set()
    for node in reversed(graph.nodes):
        if is_mutable(node.target):
            written.update(map(base_of, node.all_input_nodes[:1]))
        elif node.target is torch.ops.aten.view.default and base_of(node) not in written:
            yield node


def base_of(node: torch.fx.Node) -> torch.fx.Node:
    """The node that made the memory in which `node`'s result lies."""
    maker = node.all_input_nodes[0] if node.target is operator.getitem else node
    while isinstance(maker.target, OpOverload) and any(
        result.alias_info for result in maker.target._schema.returns
    ):
        node = maker.all_input_nodes[0]
        maker = node.all_input_nodes[0] if node.target is operator.getitem else node
    return node


def flatten_dynamic_views(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Merge dynamic dimensions by way of a flat tensor."""
    from torch_conformance.backends.mlir.dynamic import flatten_merging_views
    from torch_conformance.backends.mlir.importing import decompose

    # The views in question appear only in torch-mlir's decompositions.
    program = decompose(program)
    flatten_merging_views(program.graph)
    program.graph_module.recompile()
    return program
