"""Where torch-mlir goes wrong on dynamic sizes: finding that in the IR, and avoiding it."""

import math
import operator
from collections.abc import Iterable
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch_mlir import ir

from torch_conformance.backends.mlir import lowering
from torch_conformance.backends.mlir.origins import origin_of
from torch_conformance.backends.mlir.surgery import operations, users_of
from torch_conformance.graph.size_arithmetic import (
    Add,
    dynamic_dimensions,
    floor_remainders,
    replace_calls,
)

aten = torch.ops.aten
#: The start of the backend's pipeline. What follows it would fold the evidence away.
_TO_LINALG = "builtin.module(func.func(convert-torch-to-tmtensor,convert-torch-to-linalg))"
#: By Python's function and the type of its first operand, the TorchScript op that does the same.
#: The importer knows none of these functions.
_ON_SIZES: dict[tuple[Any, type], Any] = {
    (torch.sym_max, int): torch.ops.prim.max.int,
    (torch.sym_min, int): torch.ops.prim.min.int,
    (torch.sym_float, int): aten.Float.Scalar,
    (math.ceil, float): aten.ceil.float,
}


def sizes_taken_for_one(module: ir.Module) -> list[int]:
    """The origins of the views that are lowered as if a dynamic size were 1.

    `module` is as it was imported, and stays so.
    """
    copy: Any = module.operation.clone()
    try:
        lowering.run_passes(copy, lowering.TO_TORCH["export"])
        merging = _origins(op for op in operations(copy) if _narrows(op, "torch.aten.view"))
        lowering.run_passes(copy, _TO_LINALG)
    except lowering.PipelineFailure:
        return []
    casts = (op for op in operations(copy) if _narrows(op, "tensor.cast"))
    fixing = (
        op for op in casts if any(one.name == "tensor.collapse_shape" for one in users_of(op))
    )
    return sorted(merging & _origins(fixing))


def _narrows(op: ir.Operation, name: str) -> bool:
    """Whether it is such an op, whose result has fewer dynamic dimensions than its operand."""
    if op.name != name:
        return False
    return str(op.results[0].type).count("?") < str(op.operands[0].type).count("?")


def _origins(ops: Iterable[ir.Operation]) -> set[int]:
    return {origin for op in ops if isinstance(origin := origin_of(op.location), int)}


def flatten_merging_views(graph: fx.Graph) -> None:
    """Merge dynamic dimensions by way of a flat tensor.

    torch-mlir lowers the view from `[batch, length, 32]` to `[batch * length, 32]`, which every
    linear layer makes, as if `length` were 1.
    """
    for node in graph.find_nodes(op="call_function", target=aten.view.default):
        source = node.args[0]
        if dynamic_dimensions(source) > dynamic_dimensions(node) and node.meta["val"].dim() > 1:
            with graph.inserting_before(node):
                flat = graph.call_function(aten.view.default, (source, [-1]))
            value = source.meta["val"]
            flat.meta = {**node.meta, "val": value.new_empty(value.numel())}
            flat.meta.pop("tensor_meta", None)
            node.update_arg(0, flat)


def refused_by_importer(node: fx.Node) -> str | None:
    """Why the importer raises at this node of a decomposed program, if a dynamic size is why."""
    if node.target is aten.as_strided.default and len(node.all_input_nodes) > 1:
        return "as_strided needs constant sizes"
    if node.target in (math.trunc, torch.sym_int, *(function for function, _ in _ON_SIZES)):
        return f"the importer does not know {getattr(node.target, '__name__', '')} of a size"
    return None


def make_importable(decomposed: torch.export.ExportedProgram) -> None:
    """Afterwards only the importer can read the program."""
    for module in decomposed.graph_module.modules():
        if isinstance(module, fx.GraphModule):
            floor_remainders(module.graph)
            for function in (math.trunc, torch.sym_int):
                replace_calls(module.graph, function, _truncated)
            for node in module.graph.nodes:
                if node.target is aten.as_strided.default and _only_restrides(node):
                    node.target, node.args = aten.view.default, node.args[:2]
                elif node.op == "call_function" and node.args:
                    node.target = _ON_SIZES.get((node.target, _type_of(node.args[0])), node.target)
            flatten_merging_views(module.graph)


def _truncated(add: Add, number: Any) -> fx.Node:
    """Of the ways to round a float, torch-mlir lowers only the one upwards."""
    negated = add(operator.mul, number, -1.0)
    ends = (add(torch.sym_min, add(math.ceil, one), 0) for one in (number, negated))
    return add(operator.sub, *ends)


def _type_of(operand: Any) -> type:
    value = operand.meta.get("val") if isinstance(operand, fx.Node) else operand
    return {torch.SymInt: int, torch.SymFloat: float}.get(type(value), type(value))


def _only_restrides(node: fx.Node) -> bool:
    """Decompositions drop, add and restride dimensions of size 1 that way."""
    before, after = (
        [
            number
            for pair in zip(x.shape, x.stride(), strict=True)
            if not statically_known_true(pair[0] == 1)
            for number in pair
        ]
        + [x.storage_offset()]
        for x in (node.all_input_nodes[0].meta["val"], node.meta["val"])
    )
    return len(before) == len(after) and all(
        statically_known_true(one == other) for one, other in zip(before, after, strict=True)
    )
