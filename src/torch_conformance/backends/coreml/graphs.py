"""The PyTorch graph that coremltools reads: where each node came from, and what it computes.

Nodes go by the names that coremltools gives them.
"""

import functools
import linecache
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from coremltools.converters.mil.frontend.torch.torchscript_utils import _expand_and_optimize_ir
from coremltools.converters.mil.mil.scope import ScopeSource
from torch.utils import _pytree as pytree

from torch_conformance.backends.coreml.registry import translates
from torch_conformance.backends.coreml.source import Source
from torch_conformance.exporters.ops import op_name
from torch_conformance.results.record import Blocker

_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)|^(\S.*\.py)\((\d+)\): \S+$', re.MULTILINE)
_NOT_THE_MODEL = re.compile(r"__torch__|-packages/torch/|/torch_conformance/exporters/")


def _frames(stack: str) -> list[tuple[str, int]]:
    return [(found[1] or found[3], int(found[2] or found[4])) for found in _FRAME.finditer(stack)]


def _site(op: str, path: str, frames: Iterable[tuple[str, int]], arguments: Any) -> Blocker:
    """`frames` has the innermost first. `path` starts at the wrapper that flattens the call."""
    site = Blocker(op=op, module=re.sub(r"^model(\.|$)", "", path))
    for tensor in pytree.tree_leaves(arguments):
        if isinstance(tensor, torch.Tensor):
            sizes = ",".join(map(str, tensor.shape))
            site.arguments.append(f"{str(tensor.dtype).removeprefix('torch.')}[{sizes}]")
    for file, line in frames:
        if not _NOT_THE_MODEL.search(file):
            site.source, site.code = f"{file}:{line}", linecache.getline(file, line).strip() or None
            break
    return site


class ExportedGraph:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._nodes = {node.name: node for node in source.model.graph.nodes}
        self._results_of = functools.cache(self._record)
        for handle, node in enumerate(self._nodes.values()):
            # coremltools hands this on to every MIL op that comes from the node.
            node.meta["debug_handle"] = handle

    def untranslated(self) -> Iterator[str]:
        """coremltools refuses these before it translates anything, whether used or not."""
        for name, node in self._nodes.items():
            if node.op == "call_function" and not translates(node.target):
                yield name

    def node_behind(self, op: Any) -> str | None:
        (handle,) = op.scopes.get(ScopeSource.EXIR_DEBUG_HANDLE, [None])[-1:]
        return None if handle is None else list(self._nodes)[handle]

    def site(self, name: str) -> Blocker | None:
        node = self._nodes[name]
        op, history = op_name(node.target), node.meta.get("from_node")
        while op and history:
            if history[0].target.startswith(op.partition(".")[0] + "."):
                op = ".".join(history[0].target.split(".")[:2])
            history = history[0].from_node
        modules = list(node.meta.get("nn_module_stack", {}).values())
        return _site(
            op or node.target.__name__,
            modules[-1][0] if modules else "",
            reversed(_frames(node.meta.get("stack_trace") or "")),
            torch.fx.node.map_arg((node.args, node.kwargs), lambda arg: arg.meta.get("val")),
        )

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

    def site(self, name: str) -> Blocker | None:
        if name not in self._nodes:
            return None
        node = self._nodes[name]
        path = re.findall(r"([^.()]+)\(", node.getModuleHierarchy())
        values = self._values_around(node.kind())
        return _site(
            node.kind().replace("::", "."),
            ".".join(part for part in path if part != "UNKNOWN_INSTANCE"),
            [frame for each in _enclosing(node) for frame in _frames(each.sourceRange())],
            [values.get(argument.debugName()) for argument in node.inputs()],
        )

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


def _enclosing(node: Any) -> Iterator[Any]:
    """`node`, then the branches and loops that it is in. Scripted code has no call stack."""
    while node is not None:
        yield node
        node = node.owningBlock().owningNode()
