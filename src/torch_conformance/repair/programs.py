"""An exported program as the ops that repair probes, and the order in which it takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, fx

from torch_conformance.diagnosis.probes.parts import Program
from torch_conformance.graph.flat import from_program, tensors_of
from torch_conformance.tensors.comparison.call import Call


def to_probe(
    program: torch.export.ExportedProgram,
    calls: Sequence[Call],
    values: Mapping[int, tuple[float, float]],
) -> Program:
    """`program` is functional. It may take as pairs what is complex in `calls`."""
    graph, signature = from_program(program, values), program.graph_signature
    # State is no constant: a probe takes it as an input, so that it is not folded.
    written = set(signature.buffers_to_mutate.values())
    state = {name for name, one in signature.inputs_to_buffers.items() if one in written}
    varying = graph.input_dependent
    for node in graph.nodes.nodes:
        if node.name in state or not varying.isdisjoint(node.all_input_nodes):
            varying.add(node)

    def as_taken(x: Tensor, node: fx.Node) -> Tensor:
        as_pairs = x.is_complex() and not node.meta["val"].is_complex()
        return torch.view_as_real(x) if as_pairs else x

    taken = [replace(call, inputs=list(map(as_taken, call.inputs, graph.inputs))) for call in calls]
    return Program(graph, taken, is_rewritten=True)


def distinct_ops(program: Program) -> list[fx.Node]:
    """One of each kind of call. Sizes are left out: they are probed with the ops they feed."""
    found: dict[str, fx.Node] = {}
    for node in program.graph.ops:
        if tensors_of(node.meta.get("val")) or "assert" in str(node.target):
            found.setdefault(program.summaries[node].signature, node)
    return list(found.values())


def by_urgency(program: Program, nodes: Sequence[fx.Node]) -> list[fx.Node]:
    """First the ops whose repair changes the whole program, and so may repair others."""

    def urgency(node: fx.Node) -> tuple[bool, bool, int, str]:
        values = tensors_of([one.meta.get("val") for one in (*node.all_input_nodes, node)])
        rank = max((5, *(value.dim() for value in values)))
        is_real = not any(value.is_complex() for value in values)
        return node in program.graph.input_dependent, is_real, -rank, str(node.target)

    return sorted(nodes, key=urgency)
