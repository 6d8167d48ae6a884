"""The `except` clauses that an export has dropped, where the data decides whether they run."""

import ast
import functools
import linecache

import torch
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker
from torch_conformance.graph import sites
from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.ops import op_name

_DETAIL = "the export has no `except`, and this op may raise for a size that the data decides"


def dropped_handlers(program: ExportedProgram) -> list[Blocker]:
    """For example, around the `max` of a selection that may be empty."""
    found = []
    for node in program.graph.nodes:
        operands = tensors_of([one.meta.get("val") for one in node.all_input_nodes])
        sizes = [size for one in operands for size in one.shape if isinstance(size, torch.SymInt)]
        if (name := op_name(node.target)) and sizes and free_unbacked_symbols(sizes):
            frames = [
                x for x in sites.below_adapter(sites.frames_of(node)) if not sites.is_torch(x)
            ]
            if any(line in _guarded_lines(file) for file, line in frames):
                blocker = Blocker(op=name, kind=kinds.BRANCH, detail=_DETAIL)
                blocker.module = sites.module_of(node)
                found.append(sites.place(blocker, frames))
    return found[-1:]


@functools.cache
def _guarded_lines(file: str) -> set[int]:
    """Those in a `try` with a handler that goes on."""
    return {
        line
        for node in ast.walk(ast.parse("".join(linecache.getlines(file))))
        if isinstance(node, ast.Try)
        and not all(isinstance(one.body[-1], ast.Raise) for one in node.handlers)
        for line in range(node.lineno, (node.body[-1].end_lineno or node.lineno) + 1)
    }
