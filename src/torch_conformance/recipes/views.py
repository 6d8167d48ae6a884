"""Recipes about the memory layouts that an exported graph relies on."""

import operator
from collections.abc import Iterator

import torch

from torch_conformance.contracts import registry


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
        if isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable:
            written.update(map(_base, node.all_input_nodes[:1]))
        elif node.target is torch.ops.aten.view.default and _base(node) not in written:
            yield node


def _base(node: torch.fx.Node) -> torch.fx.Node:
    """The node that made the memory in which `node`'s result lies."""
    while node.target is operator.getitem or (
        isinstance(node.target, torch._ops.OpOverload)
        and any(result.alias_info for result in node.target._schema.returns)
    ):
        node = node.all_input_nodes[0]
    return node


def __getattr__(name: str) -> object:
    """`flatten_dynamic_views` was released here, and now lives with torch-mlir's backends."""
    if name != "flatten_dynamic_views":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return registry.recipes()["flatten-dynamic-views"].load()
