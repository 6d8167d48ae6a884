"""The PyTorch graph that coremltools reads: where each node came from, and what it computes.

Nodes go by the names that coremltools gives them.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from coremltools.converters.mil.frontend.torch.torchscript_utils import _expand_and_optimize_ir
from coremltools.converters.mil.mil.scope import ScopeSource
from torch.utils import _pytree as pytree

from torch_conformance.backends.coreml.registry import translates
from torch_conformance.backends.coreml.source import Source
from torch_conformance.core.record import Blocker
from torch_conformance.graph import sites


def graph_of(source: Source) -> "ExportedGraph | TracedGraph":
    is_trace = isinstance(source.model, torch.jit.ScriptModule)
    return TracedGraph(source) if is_trace else ExportedGraph(source)


class ExportedGraph:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._nodes = {node.name: node for node in source.model.graph.nodes}
        self._results_of = functools.cache(self._record)

    def untranslated(self) -> Iterator[str]:
        """coremltools refuses these before it translates anything, whether used or not."""
        for name, node in self._nodes.items():
            if node.op == "call_function" and not translates(node.target):
                yield name

    def node_behind(self, op: Any) -> str | None:
        (handle,) = op.scopes.get(ScopeSource.EXIR_DEBUG_HANDLE, [None])[-1:]
        return None if handle is None else list(self._nodes)[handle]

    def blame(self, name: str, kind: str, detail: str) -> Blocker | None:
        return sites.blame(self._nodes[name], kind, detail)

    def results(self, name: str) -> Sequence[Any]:
        return [self._results_of(self._nodes[name].target)[name]]

    def _record(self, target: Any) -> dict[str, Any]:
        """One run serves all nodes of an op, and holds no other node's result for long."""
        results = {}

        class Recorder(torch.fx.Interpreter):
            def run_node(self, node: torch.fx.Node) -> Any:
                result = super().run_node(node)
                if node.target is target:
                    results[node.name] = result
                return result

        program = self._source.model
        with torch.no_grad():
            inputs = program._graph_module_flat_inputs(tuple(self._source.inputs), {})
            Recorder(program.graph_module).run(*inputs, enable_io_processing=False)
        return results


class TracedGraph:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._graph, _, _ = _expand_and_optimize_ir(source.model)
        self._nodes = {
            output.debugName(): node for node in _nested(self._graph) for output in node.outputs()
        }
        self._values_around = functools.cache(self._record)

    def untranslated(self) -> Iterator[str]:
        """None in advance: coremltools rewrites some nodes away, and meets the rest in turn."""
        return iter(())

    def node_behind(self, op: Any) -> str | None:
        (name,) = op.scopes.get(ScopeSource.TORCHSCRIPT_MODULE_NAME, [None])[-1:]
        return str(name) if name in self._nodes else None

    def blame(self, name: str, kind: str, detail: str) -> Blocker | None:
        if name not in self._nodes:
            return None
        node = self._nodes[name]
        path = re.findall(r"([^.()]+)\(", node.getModuleHierarchy())
        values = self._values_around(node.kind())
        operands = pytree.tree_leaves([values.get(value.debugName()) for value in node.inputs()])
        blocker = Blocker(
            op=node.kind().replace("::", "."),
            module=sites.module_path(".".join(p for p in path if p != "UNKNOWN_INSTANCE")),
            kind=kind,
            detail=detail,
            arguments=[sites.type_text(x) for x in operands if isinstance(x, torch.Tensor)],
        )
        return sites.place(blocker, _frames(node))

    def results(self, name: str) -> Sequence[Any]:
        node = self._nodes[name]
        return [self._values_around(node.kind())[output.debugName()] for output in node.outputs()]

    def _record(self, kind: str) -> dict[str, Any]:
        """What goes into and out of each node of this kind, unless it is in a branch or loop."""
        probe, names = self._graph.copy(), []
        probe.eraseOutput(0)
        for node, twin in zip(self._graph.nodes(), probe.nodes(), strict=True):
            if node.kind() == kind:
                names += [value.debugName() for value in (*node.inputs(), *node.outputs())]
                for value in (*twin.inputs(), *twin.outputs()):
                    probe.registerOutput(value)
        if not names:
            return {}
        probe.makeMultiOutputIntoTuple()
        inputs = [tensor.clone() for tensor in self._source.inputs]
        with torch.no_grad():
            run = torch._C._create_function_from_graph("probe", probe)
            return dict(zip(names, run(self._source.model._c, *inputs), strict=True))


def _nested(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from _nested(inner)


def _frames(node: Any) -> list[sites.Frame]:
    """Scripted code has no call stack, so the branches and loops around it stand in for one."""
    outer = node.owningBlock().owningNode()
    original = node.sourceRange().partition("Serialized ")[0]
    return [*(_frames(outer) if outer else ()), *sites.frames_in(original)]
