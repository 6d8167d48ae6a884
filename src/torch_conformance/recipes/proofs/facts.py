"""What can be shown about the values in one program, for every input that it is to take."""

import bisect
import contextlib
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

from torch_conformance.core.torch_private import OpOverload, pytree
from torch_conformance.graph import flat, sites
from torch_conformance.recipes.forms.tools import name_of, named, schema_arguments
from torch_conformance.recipes.internals import is_mutable
from torch_conformance.recipes.proofs import intervals
from torch_conformance.recipes.proofs.constants import (
    FOLDED_ELEMENTS,
    is_foldable,
    stored_constants,
)
from torch_conformance.recipes.proofs.intervals import ANY, Interval, hull
from torch_conformance.recipes.views import base_of

#: The ops whose graphs take the op's last operands and run at most once.
_NESTING = ("wrap_with_set_grad_enabled", "wrap_with_autocast", "cond")


class Unproved(Exception):
    """An assumption cannot be shown to hold."""

    def __init__(self, node: fx.Node, doubt: str) -> None:
        blocker = sites.blame(node, "") if node.op == "call_function" else None
        place = f" at {blocker.source}" if blocker and blocker.source else ""
        super().__init__(f"{blocker.op if blocker else 'an input or buffer'}{place} {doubt}")


@dataclass
class Premises:
    """The flat inputs that a proof must cover, by position."""

    examples: Sequence[Any]
    #: The ranges that the user has declared, which a proof covers whole.
    declared: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    #: The ranges to which proofs have had to keep other integer inputs. They hold the examples.
    proved: dict[int, tuple[float, float]] = field(default_factory=dict)

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        """For the rewrites in the block, whose function is given a program alone."""
        token = _IN_FORCE.set(self)
        try:
            yield
        finally:
            _IN_FORCE.reset(token)

    @staticmethod
    def of(program: ExportedProgram) -> "Premises":
        return _IN_FORCE.get() or Premises(pytree.tree_leaves(program.example_inputs))


_IN_FORCE: ContextVar[Premises | None] = ContextVar("premises", default=None)


def op_of(node: fx.Node) -> str:
    """`add` for `aten.add_`, and `and` for `aten.__iand__`. Empty for what is no op."""
    if not isinstance(node.target, OpOverload):
        return ""
    if node.target is torch.ops.aten.view.dtype:
        return "reinterpret"
    name = name_of(node.target)
    if name.startswith("__"):
        return "invert" if name == "__invert__" else name.strip("_").removeprefix("i")
    name = name.removesuffix("_")
    view = name.removesuffix("_copy")
    return view if view in intervals.MOVES and view != "index" else name


def arguments_of(node: fx.Node) -> dict[str, Any]:
    return named(node.target, schema_arguments(node.target, node.args, node.kwargs))


class Facts:
    def __init__(
        self,
        graph: fx.Graph,
        inputs: Sequence[fx.Node],
        constants: Mapping[fx.Node, Any],
        premises: Premises,
    ) -> None:
        self.graph, self._inputs, self._premises = graph, inputs, premises
        self._written = {base_of(node) for node in graph.nodes if is_write(node)}
        self._given_constants = constants
        self._constants: dict[fx.Node, Any] = {}
        self._constant_bounds: dict[fx.Node, Any] = {}

    @classmethod
    def of(cls, program: ExportedProgram, premises: Premises) -> Self:
        specs = program.graph_signature.input_specs
        pairs = zip(program.graph.find_nodes(op="placeholder"), specs, strict=True)
        inputs = [node for node, spec in pairs if spec.kind is InputKind.USER_INPUT]
        return cls(program.graph, inputs, stored_constants(program), premises)

    def varying(self) -> set[fx.Node]:
        """The nodes of the outer graph whose values depend on an input or on state."""
        fixed = {node for node in self._given_constants if node not in self._written}
        for node in self.graph.nodes:
            if is_foldable(node, fixed) and base_of(node) not in self._written:
                fixed.add(node)
        return set(self.graph.nodes) - fixed

    def show_below(
        self, limit: int, nodes: Collection[fx.Node], saturating: Collection[fx.Node] = ()
    ) -> None:
        """Prove that no value of `nodes` reaches `limit` in size, or raise `Unproved`.

        Where that needs it, integer inputs are kept to the widest ranges for which it holds.
        `saturating` are casts from floats whose results count as within half of the limit.
        """
        needed, premises = self._leading_to(nodes), self._premises
        ranges = {
            at: Interval(*ends) for at, ends in {**premises.proved, **premises.declared}.items()
        }

        def too_large(sizes: Mapping[int, int]) -> fx.Node | None:
            given = {node: ranges[at] for at, node in enumerate(self._inputs) if at in ranges}
            given |= {self._inputs[at]: Interval(-size, size) for at, size in sizes.items()}
            given |= dict.fromkeys(saturating, Interval(-limit // 2, limit // 2))
            found = self._bounds(needed, given, {})
            return next((one for one in nodes if _first(found.get(one, ANY)).size >= limit), None)

        if too_large({}) is None:
            return
        free = {
            at: int(intervals.of_tensor(example).size)
            for at, (node, example) in enumerate(zip(self._inputs, premises.examples, strict=False))
            if node in needed and at not in premises.declared and _is_wide_integer(example)
        }
        if culprit := too_large(free):
            raise Unproved(culprit, f"may give a value of {limit} or more in size")
        # All inputs together first, so that none takes the room that another needs.
        for group in (list(free), *([at] for at in free if len(free) > 1)):
            steps = [
                free
                | {
                    at: max(free[at], min(2**bits - 1, int(ranges.get(at, (0, limit))[1])))
                    for at in group
                }
                for bits in range(limit.bit_length())
            ]
            free = steps[bisect.bisect(steps, False, key=lambda one: bool(too_large(one))) - 1]
        premises.proved |= {at: (-size, size) for at, size in free.items()}

    def _leading_to(self, nodes: Collection[fx.Node]) -> dict[fx.Node, None]:
        """In the graph's order. A write in place may reach a node that is none of its users."""
        needed = set(nodes)
        if self._written or any(node.graph is not self.graph for node in nodes):
            return dict.fromkeys(self.graph.nodes)
        for node in reversed(self.graph.nodes):
            needed.update(node.all_input_nodes if node in needed else ())
        return dict.fromkeys(node for node in self.graph.nodes if node in needed)

    def _bounds(
        self, nodes: Iterable[fx.Node], given: Mapping[fx.Node, Any], found: dict[fx.Node, Any]
    ) -> dict[fx.Node, Any]:
        """Adds to `found` an interval for each node, or a list of them for several results."""
        writes: dict[fx.Node, list[fx.Node]] = {}

        def read(node: fx.Node) -> Any:
            later = writes.get(base_of(node), []) if writes else []
            if isinstance(found[node], list):
                return found[node]
            bounds = hull(found[one] for one in (node, *(later if later[-1:] != [node] else ())))
            dtype = getattr(node.meta.get("val"), "dtype", torch.float64)
            fits = intervals.of_type(dtype)
            return bounds if hull([bounds, fits]) == fits else fits

        for node in nodes:
            if node.op == "placeholder" and node in given:
                found[node] = given[node]
            else:
                found[node] = self._constant(node) or self._computed(node, read, found)
                found[node] = (
                    intervals.clipped(found[node], given[node]) if node in given else found[node]
                )
            if is_write(node):
                writes.setdefault(base_of(node), []).append(node)
        return found

    def _constant(self, node: fx.Node) -> Any:
        if node not in self._constant_bounds:
            self._constant_bounds[node] = None
            if node.graph is not self.graph or base_of(node) in self._written:
                return None
            sizes = [one.numel() for one in flat.tensors_of(node.meta.get("val"))]
            if node in self._given_constants:
                self._constants[node] = self._given_constants[node]
            elif is_foldable(node, self._constants) and sizes and max(sizes) <= FOLDED_ELEMENTS:
                with torch.no_grad():
                    self._constants[node] = flat.call(node, self._constants)
            value = self._constants.get(node)
            if isinstance(value, torch.Tensor):
                self._constant_bounds[node] = intervals.of_tensor(value)
        return self._constant_bounds[node]

    def _computed(
        self, node: fx.Node, read: Callable[[fx.Node], Any], found: dict[fx.Node, Any]
    ) -> Any:
        value, reads = node.meta.get("val"), node.all_input_nodes
        if node.target is operator.getitem:
            results, at = read(reads[0]), node.args[1]
            return results[min(at, len(results) - 1)] if isinstance(results, list) else results  # type: ignore[type-var,index]
        if getattr(node.target, "__name__", "") in _NESTING:
            return self._nested(node, read, found)
        if isinstance(value, torch.SymInt) and op_of(node) not in intervals.MOVES:
            return intervals.of_number(value)
        dtype = next((one.dtype for one in flat.tensors_of(value)), torch.float64)
        if (dtype == torch.bool and isinstance(value, torch.Tensor)) or not op_of(node):
            return intervals.of_type(dtype)

        def bounds(argument: Any) -> Interval:
            items = [one for one in pytree.tree_leaves(argument) if one is not None] or [0]
            return hull(
                read(one) if isinstance(one, fx.Node) else intervals.of_number(one) for one in items
            )

        given = {key: one for key, one in arguments_of(node).items() if one is not None}
        examples = fx.node.map_arg(given, lambda one: one.meta.get("val"))
        first, others = intervals.results_of(
            op_of(node), {key: bounds(one) for key, one in given.items()}, examples
        )
        first = first if dtype.is_floating_point else intervals.whole(first)
        return [first, others] if isinstance(value, tuple | list) else first

    def _nested(
        self, node: fx.Node, read: Callable[[fx.Node], Any], found: dict[fx.Node, Any]
    ) -> Any:
        operands, results = pytree.tree_leaves(node.args), []
        for graph in graphs_in(node):
            inputs = graph.find_nodes(op="placeholder")
            pairs = zip(reversed(inputs), reversed(operands), strict=False)
            given = {own: read(one) for own, one in pairs if isinstance(one, fx.Node)}
            self._bounds(graph.nodes, given, found)
            results.append(
                [found.get(one, ANY) for one in pytree.tree_leaves(graph.output_node().args)]
            )
        return [hull(alike) for alike in zip(*results, strict=True)] or ANY


def graphs_in(node: fx.Node) -> list[fx.Graph]:
    """The branches or the loop body that the node runs."""
    names = (str(read.target) for read in node.all_input_nodes if read.op == "get_attr")
    parts = (operator.attrgetter(name)(node.graph.owning_module) for name in names)
    return [part.graph for part in parts if isinstance(part, fx.GraphModule)]


def all_nodes(graph: fx.Graph) -> Iterator[fx.Node]:
    for node in graph.nodes:
        yield node
        for inner in graphs_in(node):
            yield from all_nodes(inner)


def is_write(node: fx.Node) -> bool:
    return is_mutable(node.target) and op_of(node) != "detach" and bool(node.all_input_nodes)


def _first(bounds: Interval | list[Interval]) -> Interval:
    return bounds[0] if isinstance(bounds, list) else bounds


def _is_wide_integer(example: Any) -> bool:
    return isinstance(example, torch.Tensor) and example.dtype in (torch.int32, torch.int64)
