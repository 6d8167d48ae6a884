"""A traced model behind a forward that has the model's own names for inputs and outputs."""

import operator
from typing import Any, NamedTuple

import torch
from torch import fx

from torch_conformance.contracts.shipping import Names, identifier


def named(traced: torch.jit.ScriptModule, names: Names) -> Any:
    """A trace's own forward takes `argument_1` and so on, and returns a plain tuple."""
    fields = [(identifier(name), torch.Tensor) for name in names.outputs]
    outputs_type: Any = NamedTuple("Outputs", fields)  # type: ignore[misc]
    graph = fx.Graph()
    results = graph.call_module(
        "traced", tuple(map(graph.placeholder, map(identifier, names.inputs)))
    )
    items = [graph.call_function(operator.getitem, (results, at)) for at in range(len(fields))]
    graph.output(graph.call_function(outputs_type, tuple(items)))
    return torch.jit.script(fx.GraphModule({"traced": traced}, graph, "Model").eval())
