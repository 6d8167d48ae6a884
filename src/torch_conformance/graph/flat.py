"""A model as a flat list of ops that can be run in eager PyTorch and looked into."""

import functools
import itertools
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

import torch
from torch import fx
from torch.export.graph_signature import InputKind

from torch_conformance.core.files import digest_of
from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.sites import type_text
from torch_conformance.tensors.reference.observation import sized_by_data

#: Called before an op runs, with the value of each node that it reads.
Observer = Callable[[fx.Node, dict[fx.Node, Any]], None]
#: A constant up to this many elements is likely an index or a size, whose value decides.
SMALL_CONSTANT = 64
#: Every backend takes tensors of this rank.
PORTABLE_RANK = 4


class Storage(Enum):
    """How a module holds a tensor. Converters tell these apart."""

    PARAMETER = auto()
    BUFFER = auto()
    NON_PERSISTENT_BUFFER = auto()
    ATTRIBUTE = auto()


@dataclass(frozen=True)
class OpSummary:
    """What a probe needs to know of an op."""

    #: The same for ops that no converter could tell apart, in any model.
    signature: str
    #: It hands an operand on unchanged, or makes no value.
    is_noop: bool
    #: Of its operands and results.
    size: int


@dataclass
class Graph:
    """Nodes carry `val`, `stack_trace` and `nn_module_stack`, as those of torch.export do."""

    nodes: fx.Graph
    inputs: list[fx.Node]
    #: What the model holds: tensors, and the branches of a `cond`.
    attributes: dict[fx.Node, Any] = field(default_factory=dict)
    storage: dict[fx.Node, Storage] = field(default_factory=dict)
    #: The least and greatest value of the inputs that declare them.
    values: dict[fx.Node, tuple[float, float]] = field(default_factory=dict)

    @functools.cached_property
    def ops(self) -> list[fx.Node]:
        calls = (node for node in self.nodes.nodes if node.op == "call_function")
        return [node for node in calls if node.target is not operator.getitem]

    @functools.cached_property
    def input_dependent(self) -> set[fx.Node]:
        """The nodes that depend on an input."""
        found = set(self.inputs)
        for node in self.nodes.nodes:
            if not found.isdisjoint(node.all_input_nodes):
                found.add(node)
                if written := written_by(node):
                    found.update(aliased(written))
        return found

    @functools.cached_property
    def live(self) -> set[fx.Node]:
        """The nodes that an output, the module's state or a written input depends on."""
        found: set[fx.Node] = set()
        memory = {*self.inputs, *self.attributes}
        for node in reversed(self.nodes.nodes):
            written = written_by(node)
            if node.op == "output" or node in found or (written and aliased(written)[-1] in memory):
                found.update([node, *node.all_input_nodes])
                memory.update(aliased(read)[-1] for read in node.all_input_nodes)
        return found

    def run(
        self,
        inputs: Sequence[torch.Tensor],
        observe: Observer = lambda node, values: None,
        last: fx.Node | None = None,
        instead: Mapping[fx.Node, Any] | None = None,
        *,
        in_place: bool = False,
    ) -> Any:
        """The outputs, unless it stops after `last`. `instead` replaces some nodes' values.

        Only with `in_place` does a write to an input reach the caller's tensor.
        """
        values: dict[fx.Node, Any] = {
            node: value.clone() if self.storage.get(node) in _WRITABLE else value
            for node, value in self.attributes.items()
        }
        values.update(
            zip(self.inputs, inputs if in_place else map(torch.clone, inputs), strict=True)
        )
        last_use = {read: node for node in self.nodes.nodes for read in node.all_input_nodes}
        with torch.no_grad():
            for node in self.nodes.nodes:
                if node.op == "call_function":
                    observe(node, values)
                    values[node] = call(node, values)
                    if instead and node in instead:
                        # A write is seen through every view of its operand.
                        other = instead[node]
                        values[node] = values[node].copy_(other) if written_by(node) else other
                    for read in node.all_input_nodes:
                        if last_use[read] is node:
                            del values[read]
                elif node.op == "output":
                    return fx.node.map_arg(node.args[0], values.__getitem__)
                if node is last:
                    break
        return None

    def summaries(self, inputs: Sequence[torch.Tensor]) -> dict[fx.Node, OpSummary]:
        found: dict[fx.Node, OpSummary] = {}

        def observe(node: fx.Node, values: dict[fx.Node, Any]) -> None:
            if node.target is not operator.getitem:
                found[node] = self._summary_of(node, values)

        self.run(inputs, observe)
        return found

    def _summary_of(self, node: fx.Node, values: dict[fx.Node, Any]) -> OpSummary:
        def outline(read: fx.Node) -> str:
            value = values[read]
            if isinstance(value, fx.GraphModule):
                return value.code
            if not isinstance(value, torch.Tensor):
                return f"{value!r} {read.meta.get('val')}"
            if read in self.input_dependent:
                sizes = {axis: size.range for axis, size in dynamic_axes(read).items()}
                return f"{type_text(value)} {sizes} {self.values.get(read)}"
            small = value.flatten().tolist() if value.numel() <= SMALL_CONSTANT else None
            weight = self.storage.get(read) is Storage.PARAMETER
            return f"{type_text(value)} {self.storage.get(read)} {None if weight else small}"

        text = f"{node.target} {fx.node.map_arg((node.args, node.kwargs), outline)}"
        text += "".join(f" in {view.target} {view.args[1:]}" for view in indexing_of(node))
        operands = tensors_of([values[read] for read in node.all_input_nodes])
        results = tensors_of(node.meta.get("val"))
        handed_on = (
            node.target in _IDENTITIES
            and len(results) == 1
            and type_text(results[0]) == type_text(node.all_input_nodes[0].meta["val"])
        )
        sizes = [tensor.nbytes for tensor in operands]
        return OpSummary(
            digest_of(text),
            is_noop=handed_on or not (results or str(node.target).startswith(_READS_A_NUMBER)),
            size=sum(sizes) + max(sizes, default=0),
        )


_WRITABLE = (Storage.BUFFER, Storage.NON_PERSISTENT_BUFFER, Storage.ATTRIBUTE)
_READS_A_NUMBER = ("aten.item", "aten._local_scalar_dense", "aten.sym_size")
_aten = torch.ops.aten
_INDEXING = (_aten.select.int, _aten.slice.Tensor, _aten.alias.default)
#: These do nothing in inference, if the result has the operand's type and shape.
_IDENTITIES = {
    getattr(packet, overload)
    for packet in (
        *(_aten.alias, _aten.detach, _aten.clone, _aten.contiguous, _aten.dropout, _aten.to),
        *(_aten.view, _aten.reshape, _aten.expand, _aten.slice, _aten.type_as, _aten.flatten),
        *(_aten.lift_fresh, _aten.lift_fresh_copy, _aten._to_copy, _aten.squeeze),
    )
    for overload in packet.overloads()
}


def tensors_of(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def call(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
    args, kwargs = fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
    assert callable(node.target)
    return node.target(*args, **kwargs)


def written_by(node: fx.Node) -> fx.Node | None:
    """The operand that an op changes in place."""
    schema = getattr(node.target, "_schema", None)
    alias = schema.arguments[0].alias_info if schema and schema.arguments else None
    first = node.args[0] if node.args else None
    return first if alias and alias.is_write and isinstance(first, fx.Node) else None


def aliased(node: fx.Node) -> list[fx.Node]:
    """`node`, and then each node of which it is a view."""
    schema = getattr(node.target, "_schema", None)
    is_view = node.target is operator.getitem or (
        schema and schema.returns and schema.returns[0].alias_info
    )
    return [node, *aliased(node.all_input_nodes[0])] if is_view else [node]


def selects_by_value(node: fx.Node) -> bool:
    """Whether the values of its operands decide how many elements it reads or writes."""
    args: Any = fx.node.map_arg(node.args, lambda read: read.meta.get("val"))
    if "index_put" in str(node.target):
        return any(index.dtype == torch.bool for index in tensors_of(args[1]))
    return sized_by_data(node.target, args)


def indexing_of(op: fx.Node) -> list[fx.Node]:
    """The views through which `op` writes, as in `y[0, 1:] = x`, the last one first."""
    written = written_by(op)
    views = aliased(written) if written else []
    return list(itertools.takewhile(lambda view: view.target in _INDEXING, views))


class Size(NamedTuple):
    """A dynamic size: a name that equal sizes share, and the least and most that it can be."""

    name: str
    range: tuple[int, int | None]


def dynamic_axes(node: fx.Node) -> dict[int, Size]:
    """The dimensions that follow the sizes of the inputs, and not their values."""
    found = {}
    for axis, size in enumerate(getattr(node.meta.get("val"), "shape", ())):
        symbolic: Any = size.node if isinstance(size, torch.SymInt) else None
        # An export takes a size of 0 or 1 in its example as fixed.
        if (
            symbolic is not None
            and (symbolic.hint or 0) > 1
            and not (expression := symbolic.expr).is_number
        ):
            bounds = symbolic.shape_env.bound_sympy(expression)
            # An export takes every size to be 2 or more, whatever was declared.
            least = int(bounds.lower) if expression.is_symbol and bounds.lower > 2 else 1
            most = int(bounds.upper) if bounds.upper < sys.maxsize - 1 else None
            found[axis] = Size(f"size_{digest_of(expression)[:6]}", (least, most))
    return found


def from_program(
    program: torch.export.ExportedProgram, values: Mapping[int, tuple[float, float]] | None = None
) -> Graph:
    """`values` are by the position of an input."""
    graph = Graph(fx.Graph(), [])
    placeholders = program.graph.find_nodes(op="placeholder")
    operands = []
    for original, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
        node = graph.nodes.node_copy(original)
        operands.append(node)
        if spec.kind is InputKind.USER_INPUT:
            graph.inputs.append(node)
        elif spec.target is None:
            # The token that orders ops with side effects.
            graph.attributes[node] = torch.empty(0)
        else:
            tables: Any = program.state_dict if spec.target in program.state_dict else None
            graph.attributes[node] = (tables or program.constants)[spec.target]
            graph.storage[node] = _storage(spec)
    graph.values = {graph.inputs[at]: bounds for at, bounds in (values or {}).items()}
    graph.nodes.output(_copy(program.graph_module, operands, graph))
    return graph


def _storage(spec: Any) -> Storage:
    if spec.kind is InputKind.BUFFER:
        return Storage.BUFFER if spec.persistent else Storage.NON_PERSISTENT_BUFFER
    return Storage.PARAMETER if spec.kind is InputKind.PARAMETER else Storage.ATTRIBUTE


def _copy(module: fx.GraphModule, operands: Sequence[Any], graph: Graph) -> Any:
    """Append `module`'s ops, and open up the `no_grad` blocks, which export wraps as one op."""
    copies = dict(zip(module.graph.find_nodes(op="placeholder"), operands, strict=True))
    for node in module.graph.nodes:
        args: Any = fx.node.map_arg(node.args, copies.__getitem__)
        if node.op == "output":
            return args[0]
        if node.target is torch.ops.higher_order.wrap_with_set_grad_enabled:
            copies[node] = _copy(graph.attributes[args[1]], args[2:], graph)
        elif node.target is operator.getitem and not isinstance(args[0], fx.Node):
            copies[node] = args[0][args[1]]
        elif node.op != "placeholder":
            copies[node] = graph.nodes.node_copy(node, copies.__getitem__)
            if node.op == "get_attr":
                graph.attributes[copies[node]] = operator.attrgetter(node.target)(module)
    return None
