"""Every op that keeps a model from Core ML, found in one conversion.

coremltools stops at the first op that it cannot translate. Here that op's result is replaced
with a stand-in of the right type and shape, and conversion goes on, through to the rules of the
compiler.
"""

import functools
import tempfile
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.frontend.torch import ops
from coremltools.converters.mil.frontend.torch.torch_op_registry import TorchOpsRegistry
from coremltools.converters.mil.mil import Operation, Var, types
from coremltools.converters.mil.mil.block import curr_block
from torch.utils import _pytree as pytree

from torch_conformance.backends.coreml import compile_checks
from torch_conformance.backends.coreml.conversion import convert
from torch_conformance.backends.coreml.graphs import ExportedGraph, TracedGraph, graph_of
from torch_conformance.backends.coreml.registry import translation_of
from torch_conformance.backends.coreml.source import Source
from torch_conformance.core import kinds
from torch_conformance.core.messages import describe
from torch_conformance.core.record import Blocker
from torch_conformance.graph.sites import merged

_MISSING = (kinds.NO_TRANSLATION, "coremltools has no translation for this op")
_translate = ops.convert_single_node


class _AlreadyBlamed(Exception):
    """The fault is noted, so a branch or loop around it is not to blame."""


def survey(source: Source, format_arguments: Mapping[str, Any]) -> list[Blocker]:
    conversion = _Survey(graph_of(source))
    conversion.run(source, format_arguments)
    blamed = (conversion.graph.blame(name, *fault) for name, fault in conversion.faults.items())
    return merged(filter(None, blamed))


class _Survey:
    def __init__(self, graph: ExportedGraph | TracedGraph) -> None:
        self.graph = graph
        #: For each node at fault, the kind of fault and its detail.
        self.faults = dict.fromkeys(graph.untranslated(), _MISSING)
        self._function: Any = None

    def run(self, source: Source, format_arguments: Mapping[str, Any]) -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.object(ops, "convert_single_node", self._translate_or_stand_in),
            mock.patch.object(TorchOpsRegistry, "__contains__", lambda *_: True),
        ):
            try:
                model = convert(source, format_arguments, Path(folder)).model
            except Exception as error:
                # The cell has reported a failure of conversion. This looks for the op in it.
                self._read(error)
                return
        for rejection in compile_checks.rejections(model):
            self._blame(rejection.op, rejection.kind, rejection.reason)

    def _translate_or_stand_in(self, context: Any, node: Any) -> None:
        block, depth = curr_block(), len(context._current_graph)
        if block.outer_op is None:
            self._function = block
        try:
            _translate(context, node)
            if node.kind == "if":
                self._check_branches(block.operations[-1])
        except Exception as error:
            for inner in _with_nested(node):
                if translation_of(inner.kind) is None:
                    self.faults[inner.name] = _MISSING
            if not isinstance(error, _AlreadyBlamed):
                self.faults.setdefault(node.name, ("translation fails", describe(error)))
            if block.outer_op is not None:
                raise _AlreadyBlamed from error
            del context._current_graph[depth:]
            results = self.graph.results(node.name)
            stand_in = functools.partial(_stand_in, results=results)
            # As a translation, so that its MIL ops get the scope that coremltools insists on.
            with mock.patch.object(TorchOpsRegistry, "get_func", return_value=stand_in):
                _translate(context, node)

    def _check_branches(self, cond: Any) -> None:
        """A cond claims its first branch's type, which would get innocent ops after it blamed."""
        if cond.op_type == "cond":  # A user's translation may make something else.
            for rejection in compile_checks.branch_rejections(cond):
                self._blame(cond, rejection.kind, rejection.reason)
                raise _AlreadyBlamed

    def _blame(self, op: Any, kind: str, detail: str) -> None:
        if op is not None and (name := self.graph.node_behind(op)):
            self.faults.setdefault(name, (kind, detail))

    def _read(self, error: Exception) -> None:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        steps = {frame.f_code.co_name for frame in frames}
        if "_perform_torch_convert" in steps or self._function is None:
            return
        # Before the last pass, a program may break rules that a later one mends.
        if "apply_pipeline" not in steps:
            for rejection in compile_checks.program_rejections(self._function):
                self._blame(rejection.op, rejection.kind, rejection.reason)
        if "_check_invalid_tensor_rank" not in steps:
            # Passes and backends all call the op that they are working on `op`.
            held = [frame.f_locals.get("op") for frame in reversed(frames)]
            op = next((each for each in held if isinstance(each, Operation)), None)
            self._blame(op, "translation fails", describe(error))


def _with_nested(node: Any) -> Iterator[Any]:
    yield node
    for block in node.blocks:
        for inner in block.nodes:
            yield from _with_nested(inner)


def _stand_in(context: Any, node: Any, results: Sequence[Any]) -> None:
    """Give `node` results that are constant if its operands are, and else depend on them."""
    names = pytree.tree_leaves((node.inputs, node.kwinputs))
    operands = pytree.tree_leaves([context[name] for name in names if name in context])
    variables = [each for each in operands if isinstance(each, Var) and each.val is None]

    def like(result: Any) -> Any:
        if result is None:
            return None
        example = torch.as_tensor(result).detach()
        if not variables or not isinstance(result, torch.Tensor):
            return mb.const(val=example.numpy() if example.dim() else example.numpy()[()])
        # Unused operands would be pruned, and with them whatever is wrong further up.
        value = mb.fill(shape=list(example.shape), value=0.0) if example.dim() else 0.0
        for variable in variables:
            flat = mb.cast(x=variable, dtype="fp32")
            value = mb.add(x=value, y=mb.reduce_sum(x=flat) if variable.rank else flat)
        dtype = types.builtin_to_string(mb.const(val=example.new_zeros(1).numpy()).dtype)
        return mb.cast(x=value, dtype=dtype if dtype in ("fp16", "fp32", "bool") else "int32")

    for name, result in zip(node.outputs, results, strict=True):
        context.add(pytree.tree_map(like, result), torch_name=name, override=True)
