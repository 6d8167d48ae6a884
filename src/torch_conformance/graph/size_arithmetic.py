"""Python's arithmetic on dynamic sizes, in the few functions that every runtime gets right."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import fx

#: Puts a call of a function on sizes into the graph.
Add: TypeAlias = Callable[..., fx.Node]


def dynamic_dimensions(node: fx.Node) -> int:
    return sum(isinstance(size, torch.SymInt) for size in node.meta["val"].shape)


def replace_calls(graph: fx.Graph, function: Any, form: Callable[..., fx.Node]) -> None:
    """`form` is given an `Add`, and then the operands of each call of `function`."""
    for node in graph.find_nodes(op="call_function", target=function):

        def add(function: Any, *operands: Any, node: fx.Node = node) -> fx.Node:
            with graph.inserting_before(node):
                new = graph.call_function(function, operands)
            values: Any = fx.node.map_arg(operands, lambda read: read.meta["val"])
            new.meta = {**node.meta, "val": function(*values)}
            return new

        node.replace_all_uses_with(form(add, *node.args))
        graph.erase_node(node)


def floor_remainders(graph: fx.Graph) -> None:
    """Runtimes take `%` for C's, which differs for a negative size, as in `-width % 8`."""

    def remainder(add: Add, dividend: Any, divisor: Any) -> fx.Node:
        whole = add(operator.mul, add(operator.floordiv, dividend, divisor), divisor)
        return add(operator.sub, dividend, whole)

    replace_calls(graph, operator.mod, remainder)
