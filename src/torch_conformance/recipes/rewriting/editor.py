"""A copy of an ExportedProgram whose graph can be changed, and whose constants can be folded."""

import copy
import dataclasses
import itertools
import operator
from typing import Any, cast

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import (
    ExportGraphSignature,
    InputKind,
    InputSpec,
    TensorArgument,
)
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.flat import tensors_of
from torch_conformance.recipes.internals import FakeTensorMode, detect_fake_mode, is_mutable
from torch_conformance.recipes.proofs.constants import (
    FOLDED_ELEMENTS,
    is_foldable,
    stored_constants,
)

aten = torch.ops.aten
#: What tells the diagnosis and the converters where an op comes from.
PLACE = ("stack_trace", "nn_module_stack", "torch_fn")
_WRAPPERS = ("wrap_with_set_grad_enabled", "wrap_with_autocast")


def functional(program: ExportedProgram) -> ExportedProgram:
    """`program` if no op of it writes in place or wraps others, or else such a form of it."""
    for node in program.graph.nodes:
        if is_mutable(node.target) or getattr(node.target, "__name__", "") in _WRAPPERS:
            return cast(torch.export.ExportedProgram, program.run_decompositions({}))
    return program


class Editor:
    """Its graph is functional, so a node's value never changes once it is computed."""

    def __init__(self, program: ExportedProgram) -> None:
        self._program = program = functional(program)
        self.graph = fx.Graph(program.graph_module)
        copies: dict[fx.Node, fx.Node] = {}
        self.graph.output(self.graph.graph_copy(program.graph, copies))
        self.graph.output_node().meta = dict(program.graph.output_node().meta)
        placeholders = [copies[node] for node in program.graph.find_nodes(op="placeholder")]
        self._specs = dict(zip(placeholders, program.graph_signature.input_specs, strict=True))
        self.inputs = [n for n, spec in self._specs.items() if spec.kind is InputKind.USER_INPUT]
        self.example_inputs = program.example_inputs
        self._constants = dict(program.constants)
        self.fake_mode = detect_fake_mode([node.meta.get("val") for node in self.graph.nodes]) or (
            FakeTensorMode(shape_env=ShapeEnv())
        )
        #: The value of each node that is known to depend on no input and no state.
        self.known: dict[fx.Node, Any] = {
            copies[node]: value for node, value in stored_constants(program).items()
        }

    def attribute(self, node: fx.Node) -> Any:
        """The branch or loop body that a `get_attr` node names."""
        return operator.attrgetter(str(node.target))(self._program.graph_module)

    def add_constant(self, value: torch.Tensor) -> fx.Node:
        names = (f"folded_{number}" for number in itertools.count(len(self._constants)))
        target = next(name for name in names if name not in self._constants)
        value = value.detach().resolve_conj().clone(memory_format=torch.contiguous_format)
        first_other = next(n for n in self.graph.nodes if n in self.inputs or n.op != "placeholder")
        with self.graph.inserting_before(first_other):
            node = self.graph.placeholder(f"c_{target}")
        node.meta["val"] = self.fake_mode.from_tensor(value, static_shapes=True)
        self._specs[node] = InputSpec(InputKind.CONSTANT_TENSOR, TensorArgument(node.name), target)
        self._constants[target] = self.known[node] = value
        return node

    def fold(self, node: fx.Node) -> bool:
        """Compute `node` now, if it reads only what is known and gives the same on every call."""
        if not is_foldable(node, self.known):
            return False
        args, kwargs = fx.node.map_arg((node.args, node.kwargs), self.known.__getitem__)
        assert callable(node.target)
        with torch.no_grad():
            value = node.target(*args, **kwargs)
        if _elements(value) > max(FOLDED_ELEMENTS, _elements((args, kwargs))):
            return False
        self.known[node] = value
        return True

    def finish(self) -> ExportedProgram:
        self._store_folded()
        self.graph.eliminate_dead_code()
        self._copy_constants_in_lists()
        for node, spec in list(self._specs.items()):
            if node in self.known and not node.users:
                self.graph.erase_node(node)
                del self._specs[node]
                self._constants.pop(spec.target or "", None)
        original = self._program
        returned: Any = self.graph.output_node().args[0]
        outputs = zip(original.graph_signature.output_specs, returned, strict=True)
        signature = ExportGraphSignature(
            [_renamed(self._specs[n], n) for n in self.graph.find_nodes(op="placeholder")],
            [_renamed(spec, node) for spec, node in outputs],
        )
        kept = {spec.target for spec in signature.input_specs}
        module = fx.GraphModule(original.graph_module, self.graph)
        module.meta.update(original.graph_module.meta)
        return ExportedProgram(
            root=module,
            graph=module.graph,
            graph_signature=signature,
            state_dict={name: one for name, one in original.state_dict.items() if name in kept},
            range_constraints=original.range_constraints,
            module_call_graph=copy.deepcopy(original.module_call_graph),
            example_inputs=self.example_inputs,
            constants=self._constants,
            verifiers=original.verifiers,
        )

    def _copy_constants_in_lists(self) -> None:
        """torch-mlir's importer refuses a constant as an item of a list, as in a `cat`."""
        for node in list(self.graph.nodes):
            for at, items in enumerate(node.args if node.op == "call_function" else ()):
                if isinstance(items, list | tuple) and any(map(self._is_stored, items)):
                    node.update_arg(
                        at, [self._copy(x, node) if self._is_stored(x) else x for x in items]
                    )

    def _is_stored(self, item: Any) -> bool:
        return isinstance(item, fx.Node) and item in self._specs and item not in self.inputs

    def _copy(self, constant: fx.Node, reader: fx.Node) -> fx.Node:
        with self.graph.inserting_before(reader):
            node = self.graph.call_function(aten.clone.default, (constant,))
        node.meta = {key: reader.meta[key] for key in PLACE if key in reader.meta}
        node.meta["val"] = constant.meta["val"].detach()
        return node

    def _store_folded(self) -> None:
        folded = [
            node for node in self.graph.nodes if node in self.known and node not in self._specs
        ]
        for node in reversed(folded):
            if node.users:
                value = self.known[node]
                stored = pytree.tree_map_only(torch.Tensor, self.add_constant, value)
                for user in list(node.users):
                    user.args, user.kwargs = fx.node.map_arg(
                        (user.args, user.kwargs),
                        {**{n: n for n in user.all_input_nodes}, node: stored}.get,
                    )
            self.graph.erase_node(node)


def _elements(tree: Any) -> int:
    return sum(tensor.numel() for tensor in tensors_of(tree))


def _renamed(spec: Any, node: Any) -> Any:
    if not isinstance(node, fx.Node):
        return spec
    if node.op == "placeholder":
        node.target = node.name
    return dataclasses.replace(spec, arg=dataclasses.replace(spec.arg, name=node.name))
