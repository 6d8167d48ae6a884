"""Which values of a program are the same in every call."""

from collections.abc import Container

import torch
from torch import fx
from torch.export import ExportedProgram

from torch_conformance.core.torch_private import HigherOrderOperator, OpOverload

#: A value that is computed ahead of time may have this many elements, however small its operands.
FOLDED_ELEMENTS = 1 << 22


def stored_constants(program: ExportedProgram) -> dict[fx.Node, torch.Tensor]:
    """The weights, buffers and constants for which the program returns no new value."""
    signature, stored = program.graph_signature, {**program.state_dict, **program.constants}
    written = {spec.target for spec in signature.output_specs}
    inputs = zip(program.graph.find_nodes(op="placeholder"), signature.input_specs, strict=True)
    return {
        node: value
        for node, spec in inputs
        if isinstance(value := stored.get(spec.target or ""), torch.Tensor)
        and spec.target not in written
    }


def is_foldable(node: fx.Node, known: Container[fx.Node]) -> bool:
    """Whether it reads only what is known, and gives the same on every call."""
    op = node.target
    if node.op != "call_function" or isinstance(op, HigherOrderOperator):
        return False
    # A quantizer's ops are there for the backend to see.
    if isinstance(op, OpOverload) and (
        op.namespace != "aten" or torch.Tag.nondeterministic_seeded in op.tags
    ):
        return False
    return all(read in known for read in node.all_input_nodes)
