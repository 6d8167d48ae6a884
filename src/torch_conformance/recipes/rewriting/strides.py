"""Making `as_strided` independent of how the tensors before it lie in memory.

It reads memory, not elements. A rewrite keeps every element's value, but not where it lies.
"""

from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

aten = torch.ops.aten
#: By op, the position of its argument `storage_offset`.
STRIDED: dict[Any, int] = {
    aten.as_strided.default: 3,
    aten.as_strided_copy.default: 3,
    aten.as_strided_scatter.default: 4,
}


def pin_strided_reads(graph: fx.Graph) -> None:
    """Give each such op a flat copy of the memory behind its operand."""
    # From the end, so that the nodes before each one are still as they were traced.
    for node in reversed([node for node in graph.nodes if node.target in STRIDED]):
        if not _is_pinned(node):
            memory = node.all_input_nodes[0].meta["val"].untyped_storage()
            _pin(node, next(one for one in graph.nodes if _lies_in(one, memory)))


def _lies_in(node: fx.Node, memory: torch.UntypedStorage) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.Tensor) and value.untyped_storage() is memory


def _is_pinned(node: fx.Node) -> bool:
    operand = node.all_input_nodes[0]
    return operand.target is aten.clone.default and operand.meta["val"].dim() == 1


def _pin(node: fx.Node, base: fx.Node) -> None:
    operand, memory = node.all_input_nodes[0], base.meta["val"]
    order, view = _dense_order(memory), operand.meta["val"]
    at = STRIDED[node.target]
    offset = node.args[at] if len(node.args) > at else node.kwargs.get("storage_offset")
    offset = view.storage_offset() if offset is None else offset
    is_write = node.target is aten.as_strided_scatter.default
    is_fixed = not isinstance(offset, torch.SymInt) and memory.storage_offset() == 0
    if order is None or not is_fixed or (is_write and view.stride() != memory.stride()):
        raise ValueError(f"{node.target} reads memory whose layout no rewrite can keep")

    def add(op: Any, *args: Any) -> fx.Node:
        with node.graph.inserting_before(node):
            new = node.graph.call_function(op, args)
        values = fx.node.map_arg(args, lambda read: read.meta["val"])
        with memory.fake_mode:
            new.meta = {**node.meta, "val": op(*values)}
        return new

    ordered = base if order == sorted(order) else add(aten.permute.default, base, order)
    flat = add(aten.clone.default, add(aten.reshape.default, ordered, [-1]))
    result = add(node.target, flat, *node.args[1:at], offset)
    if is_write:
        sizes = [size if isinstance(size, int) else -1 for size in ordered.meta["val"].shape]
        inverse = sorted(range(len(order)), key=order.__getitem__)
        result = add(aten.permute.default, add(aten.reshape.default, result, sizes), inverse)
    node.replace_all_uses_with(result)
    node.graph.erase_node(node)


def _dense_order(tensor: torch.Tensor) -> list[int] | None:
    """The dimensions from the outermost in memory. None if elements overlap or leave gaps."""
    left, order, step = list(range(tensor.dim())), list[int](), 1
    while left:
        fits = (
            dim
            for dim in reversed(left)
            if statically_known_true(tensor.shape[dim] == 1)
            or statically_known_true(tensor.stride(dim) == step)
        )
        if (dim := next(fits, None)) is None:
            return None
        left.remove(dim)
        order.insert(0, dim)
        step = step * tensor.shape[dim]
    return order
