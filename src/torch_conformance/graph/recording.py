"""The graph of one eager call, for the routes that have no exported program.

Like a trace, it holds the branches that this call took and the numbers that it read.
"""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import fx, nn
from torch.utils.weak import WeakIdKeyDictionary

from torch_conformance.contracts.exporter import Subject
from torch_conformance.core.torch_private import DispatchMode, pytree
from torch_conformance.graph.flat import Graph, Storage, tensors_of
from torch_conformance.graph.sites import live_stack, module_paths
from torch_conformance.tensors.reference.eager import fresh, without_attention_fast_path
from torch_conformance.tensors.reference.state import Snapshot


def record(subject: Subject, inputs: Sequence[torch.Tensor], *, twice: bool = False) -> Graph:
    """A node whose op returned a Python number has that number as its `val`.

    With `twice` it holds two calls in a row, and each node has the `call` in which it ran.
    """
    module, inputs = subject.flattened(), fresh(inputs)
    again = fresh(inputs) if twice else []
    recorder, snapshot = _Recorder(module, inputs), Snapshot(module)
    try:
        # Inference mode leaves out autograd, and with it the decomposition of composite ops.
        with (
            tracking_modules(module) as recorder.modules,
            without_attention_fast_path(),
            torch.inference_mode(),
            recorder,
        ):
            outputs = module(*inputs)
            if twice:
                recorder.call += 1
                outputs = module(*again)
        recorder.graph.nodes.output([recorder.node_of(tensor) for tensor in outputs])
    finally:
        snapshot.restore()
    recorder.graph.values = {recorder.graph.inputs[at]: one for at, one in subject.values.items()}
    return recorder.graph


@contextlib.contextmanager
def tracking_modules(root: nn.Module) -> Iterator[list[str]]:
    """A list that holds the paths of the modules that are being called, outermost first."""
    paths = module_paths(root)
    active: list[str] = []

    def enter(module: nn.Module, args: Any) -> None:
        active.append(paths.get(id(module), active[-1] if active else ""))

    def leave(module: nn.Module, args: Any, outputs: Any) -> None:
        active.pop()

    hooks = nn.modules.module
    with hooks.register_module_forward_pre_hook(enter), hooks.register_module_forward_hook(leave):
        yield active


def current_stack() -> str:
    return "".join(f'File "{frame.f_code.co_filename}", line {n}\n' for frame, n in live_stack())


class _Recorder(DispatchMode):
    def __init__(self, module: nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.graph = Graph(fx.Graph(), [])
        self.modules: list[str] = []
        self.call = 0
        self._nodes = WeakIdKeyDictionary()
        self._storage = {id(buffer): Storage.BUFFER for buffer in module.buffers()}
        self._storage |= {id(weight): Storage.PARAMETER for weight in module.parameters()}
        self.graph.inputs += [self._bind(self.graph.nodes.placeholder("x"), one) for one in inputs]

    def node_of(self, tensor: torch.Tensor) -> fx.Node:
        if tensor not in self._nodes:
            node = self._bind(self.graph.nodes.placeholder("held"), tensor)
            node.meta["id"] = id(tensor)
            storage = self.graph.storage[node] = self._storage.get(id(tensor), Storage.ATTRIBUTE)
            with torch.inference_mode(False):
                kept = tensor if storage is Storage.PARAMETER else tensor.clone()
            self.graph.attributes[node] = kept
        found: fx.Node = self._nodes[tensor]
        return found

    def _branch(self, module: fx.GraphModule) -> fx.Node:
        node = self.graph.nodes.placeholder("branch")
        self.graph.attributes[node] = module
        return node

    def _bind(self, node: fx.Node, value: Any) -> fx.Node:
        node.meta["val"] = pytree.tree_map_only(torch.Tensor, _outline, value)
        if isinstance(value, torch.Tensor):
            self._nodes[value] = node
        elif tensors_of(value):
            for position, item in enumerate(value):
                self._bind(self.graph.nodes.call_function(operator.getitem, (node, position)), item)
        return node

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands = pytree.tree_map_only(torch.Tensor, self.node_of, (args, kwargs or {}))
        operands = pytree.tree_map_only(fx.GraphModule, self._branch, operands)
        result = func(*args, **(kwargs or {}))
        if func.namespace != "profiler":
            node = self.graph.nodes.call_function(func, tuple(operands[0]), operands[1])
            node.meta["call"] = self.call
            node.meta["stack_trace"] = current_stack()
            node.meta["nn_module_stack"] = {path: (path, "") for path in self.modules[-1:]}
            self._bind(node, result)
        return result


def _outline(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")
