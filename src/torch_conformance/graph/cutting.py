"""Cutting ops out of a graph as a model of their own, fed with the values they really get."""

import functools
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx, nn

from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.flat import (
    Graph,
    Storage,
    aliased,
    dynamic_axes,
    indexing_of,
    written_by,
)
from torch_conformance.tensors.comparison.call import Call

_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)


@dataclass
class Subgraph:
    """Some ops as a model of their own, with its inputs."""

    #: Takes tensors, and returns a tuple.
    module: fx.GraphModule
    #: The inputs of each call.
    calls: list[list[torch.Tensor]]
    dynamic: list[dict[int, str]]
    #: For each output, the op of the graph that made it, and the node that has its value.
    producers: list[tuple[fx.Node, fx.Node]]
    #: As those of a `Subject`.
    ranges: dict[str, tuple[int, int | None]]
    values: dict[int, tuple[float, float]]
    #: For each of `calls`, the call of the whole graph that it is from.
    origins: list[Call]

    def read_operands_again(self) -> None:
        """Make the outputs the last op's result, and then what its operands hold after it."""
        graph = self.module.graph
        output = graph.output_node()
        result = output.all_input_nodes[-1]
        last = result.all_input_nodes[0] if result.target is operator.getitem else result
        operands = [one for one in last.all_input_nodes if one.op != "get_attr"]
        with graph.inserting_before(output):
            # A compiler might spare an operand that goes out as it is.
            again = [graph.call_function(torch.ops.aten.add.Tensor, (one, one)) for one in operands]
        output.args = ((result, *again),)
        self.module.recompile()


def cut(
    graph: Graph,
    ops: Sequence[fx.Node],
    calls: Sequence[Call],
    *,
    connected: bool,
) -> Subgraph:
    """Unless they stay `connected`, each op gets inputs of its own and all its results go out."""
    order = {node: position for position, node in enumerate(graph.nodes.nodes)}
    groups = [
        sorted(_with_items(_with_sizes(_with_indexing(part))), key=order.__getitem__)
        for part in ([ops] if connected else [[op] for op in ops])
    ]
    operands = [_operands(graph, groups, call.inputs, order) for call in calls]
    builder = _Builder(graph, operands, [[] for _ in calls])
    for number, group in enumerate(groups):
        builder.add(number, group, set(ops))
    return builder.finish(calls)


def _with_indexing(ops: Sequence[fx.Node]) -> list[fx.Node]:
    """Exporters take an assignment to an index as one op, and may refuse a part of it."""
    return [*ops, *(view for op in ops for view in indexing_of(op))]


def _is_size(node: fx.Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, _NUMBERS) and value.node.hint is not None


def _with_sizes(ops: Sequence[fx.Node]) -> set[fx.Node]:
    """With the arithmetic on dynamic sizes that they read: only tensors can be inputs."""
    found, pending = set(), list(ops)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += [read for read in node.all_input_nodes if _is_size(read)]
    return found


def _same_size(node: fx.Node, group: Sequence[fx.Node]) -> tuple[fx.Node, int] | None:
    """For a node that reads a size: an operand of the group's ops that has it, and its axis.

    Read from a further input, it would be a size of its own, which the export then has to tie.
    """
    if node.target is not torch.ops.aten.sym_size.int or not _is_size(node):
        return None
    operands = (read for op in group if not _is_size(op) for read in op.all_input_nodes)
    for read in (one for one in operands if one not in group):
        for axis in dynamic_axes(read):
            if read.meta["val"].shape[axis].node.expr == node.meta["val"].node.expr:
                return read, axis
    return None


def _with_items(ops: set[fx.Node]) -> set[fx.Node]:
    return ops | {user for op in ops for user in op.users if user.target is operator.getitem}


def _operands(
    graph: Graph,
    groups: Sequence[Sequence[fx.Node]],
    inputs: Sequence[torch.Tensor],
    order: dict[fx.Node, int],
) -> dict[tuple[int, fx.Node], Any]:
    """What each group reads from outside itself, as it is when first read."""
    readers: dict[fx.Node, list[tuple[int, set[fx.Node]]]] = {}
    for number, group in enumerate(groups):
        members = set(group)
        for node in group:
            readers.setdefault(node, []).append((number, members))
    found: dict[tuple[int, fx.Node], Any] = {}

    def observe(node: fx.Node, values: dict[fx.Node, Any]) -> None:
        for number, members in readers.get(node, ()):
            for read in node.all_input_nodes:
                if read not in members and (number, read) not in found:
                    shared = graph.storage.get(read) is Storage.PARAMETER
                    value = values[read]
                    found[number, read] = value if shared else _copied(value)

    if readers:
        graph.run(inputs, observe, max(readers, key=order.__getitem__))
    return found


def _copied(value: Any) -> Any:
    return pytree.tree_map_only(
        torch.Tensor, lambda x: x.detach().clone(memory_format=torch.contiguous_format), value
    )


def _join_lines(names: Sequence[str], body: list[str]) -> list[str]:
    code = "".join(body)
    for name in names:
        # fx frees values after a semicolon, and may number the next line in a comment.
        code = re.sub(rf"(?m)(\b{name} = torch[^;\n]*).*\n(#.*\n)*", r"\1; ", code, count=1)
    return [code]


@dataclass
class _Builder:
    source: Graph
    #: For each call, what `_operands` found.
    operands: list[dict[tuple[int, fx.Node], Any]]
    calls: list[list[torch.Tensor]]
    graph: fx.Graph = field(default_factory=fx.Graph)
    root: nn.Module = field(default_factory=nn.Module)
    dynamic: list[dict[int, str]] = field(default_factory=list)
    ranges: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    values: dict[int, tuple[float, float]] = field(default_factory=dict)
    outputs: dict[fx.Node, tuple[fx.Node, fx.Node]] = field(default_factory=dict)
    #: The names of the nodes that share a line of code with the next.
    joined: list[str] = field(default_factory=list)
    attributes: int = 0
    last_input: fx.Node | None = None

    def add(self, number: int, group: Sequence[fx.Node], asked: set[fx.Node]) -> None:
        copies: dict[fx.Node, Any] = {}
        members = set(group)
        # Only the copy of an input may be written to: a write to an input is an effect of its own.
        written = {one for op in group if (to := written_by(op)) for one in aliased(to)}

        def operand(read: fx.Node) -> Any:
            if read not in copies:
                copies[read] = self._from_outside(
                    read, [one[number, read] for one in self.operands]
                )
                if read in written:
                    copies[read] = self.graph.call_function(
                        torch.ops.aten.clone.default, (copies[read],)
                    )
            return copies[read]

        for node in group:
            if node not in asked and (source := _same_size(node, group)):
                read, axis = source
                copies[node] = self.graph.create_node(
                    "call_function", node.target, (operand(read), axis)
                )
                continue
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), operand)
            copies[node] = self.graph.create_node("call_function", node.target, args, kwargs)
            self._join_indexing(node, copies)
        for node in group:
            producer = node.all_input_nodes[0] if node.target is operator.getitem else node
            value = node.meta.get("val")
            is_value = isinstance(value, torch.Tensor | torch.SymInt | torch.SymFloat)
            # A result that the model never reads may be anything, like the statistics of a norm.
            unread = not node.users and (written_by(node) or node is producer)
            if is_value and producer in asked and (unread or not members.issuperset(node.users)):
                result = self._read_back(node, copies)
                self.outputs[self._as_tensor(result, value)] = (producer, node)

    def _join_indexing(self, write: fx.Node, copies: dict[fx.Node, Any]) -> None:
        """The TorchScript-based ONNX exporter loses a write to a view made on another line."""
        after = write
        for view in indexing_of(write):
            if len(view.users) > 1 or view.meta.get("stack_trace") != write.meta.get("stack_trace"):
                break
            copies[after].prepend(copies[view])
            self.joined.append(copies[view].name)
            after = view

    def _read_back(self, node: fx.Node, copies: dict[fx.Node, Any]) -> fx.Node:
        """Python never sees the result of `y[0] = x`, so no exporter need get that right."""
        result: fx.Node = copies[node]
        for at, view in enumerate(reversed(indexing_of(node))):
            base, *index = copies[view].args
            result = self.graph.call_function(copies[view].target, (result if at else base, *index))
        return result

    def _as_tensor(self, node: fx.Node, value: Any) -> fx.Node:
        if isinstance(value, torch.Tensor):
            return node
        dtype = torch.int64 if isinstance(value, torch.SymInt) else torch.float32
        wrap = torch.ops.aten.scalar_tensor.default
        return self.graph.call_function(wrap, (node,), {"dtype": dtype})

    def _from_outside(self, read: fx.Node, values: list[Any]) -> Any:
        first = values[0]
        if isinstance(first, torch.Tensor) and read in self.source.input_dependent:
            if read in self.source.values:
                self.values[len(self.dynamic)] = self.source.values[read]
            sizes = dynamic_axes(read)
            self.ranges.update(sizes.values())
            return self._input(values, {axis: size.name for axis, size in sizes.items()})
        if not isinstance(first, torch.Tensor | nn.Module):
            return first
        storage = self.source.storage.get(read, Storage.BUFFER)
        self.attributes += 1
        name = f"{'branch' if isinstance(first, nn.Module) else 'weight'}_{self.attributes}"
        if isinstance(first, nn.Module) or storage is Storage.ATTRIBUTE:
            setattr(self.root, name, first)
        elif storage is Storage.PARAMETER:
            setattr(self.root, name, nn.Parameter(first.detach(), first.requires_grad))
        else:
            self.root.register_buffer(name, first, persistent=storage is Storage.BUFFER)
        return self.graph.get_attr(name)

    def _input(self, values: Sequence[torch.Tensor], axes: dict[int, str]) -> fx.Node:
        for inputs, value in zip(self.calls, values, strict=True):
            inputs.append(value)
        self.dynamic.append(axes)
        with (
            self.graph.inserting_after(self.last_input)
            if self.last_input
            else self.graph.inserting_before()
        ):
            self.last_input = self.graph.placeholder(f"input_{len(self.dynamic) - 1}")
        return self.last_input

    def finish(self, origins: Sequence[Call]) -> Subgraph:
        device = origins[0].inputs[0].device if origins[0].inputs else None
        producers, outputs = list(self.outputs.values()), list(self.outputs)
        if not self.dynamic or not outputs:
            # No tool takes a model without an input or without an output.
            spare = self._input([torch.ones(2, 2, device=device)] * len(self.calls), {})
            outputs.append(self.graph.call_function(torch.ops.aten.add.Tensor, (spare, spare)))
        self.graph.output(tuple(outputs))
        self.graph.on_generate_code(lambda _: functools.partial(_join_lines, self.joined))
        module = fx.GraphModule(self.root, self.graph)
        # Copying the tensors over has made each a persistent buffer.
        module._non_persistent_buffers_set |= self.root._non_persistent_buffers_set
        kept = [at for at, call in enumerate(self.calls) if self._takes(call)]
        calls, origins = [self.calls[at] for at in kept], [origins[at] for at in kept]
        return Subgraph(
            module.eval(), calls, self.dynamic, producers, self.ranges, self.values, origins
        )

    def _takes(self, call: Sequence[torch.Tensor]) -> bool:
        """A size that follows the data is fixed here, at that of the first call."""
        return all(
            size == first.shape[axis] or axis in axes
            for tensor, first, axes in zip(call, self.calls[0], self.dynamic, strict=True)
            for axis, size in enumerate(tensor.shape[: first.dim()])
        )
