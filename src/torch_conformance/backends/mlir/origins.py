"""Marks in the IR's locations that tell which PyTorch op each MLIR op was made from."""

import contextlib
import re
from collections.abc import Iterator

import torch

from torch_conformance.graph.sites import all_nodes

_MARK = re.compile(r'"<op (\d+): [^"]*>"')
_ONNX_NAME = re.compile(r'loc\((?:fused\[)?"([^"]+)"[,)]')


def ops_of(program: torch.export.ExportedProgram) -> list[torch.fx.Node]:
    return [node for node in all_nodes(program.graph_module) if node.op == "call_function"]


@contextlib.contextmanager
def marked(program: torch.export.ExportedProgram) -> Iterator[None]:
    """Give each op one more outer frame. Decompositions and passes hand stacks on as they are."""
    stacks = {node: node.meta.get("stack_trace") for node in ops_of(program)}
    for number, (node, stack) in enumerate(stacks.items()):
        name = getattr(node.target, "__name__", "")
        # A recipe that decomposes has left marks, which count another graph's ops.
        unmarked = _MARK.sub('"<op>"', stack or "")
        node.meta["stack_trace"] = f'File "<op {number}: {name}>", line 0, in graph\n{unmarked}'
    try:
        yield
    finally:
        for node, stack in stacks.items():
            node.meta["stack_trace"] = stack


def origin_of(location: object) -> int | str | None:
    """A position in `ops_of`, or the name of an ONNX node."""
    printed = str(location)
    if mark := _MARK.search(printed):
        return int(mark[1])
    named = _ONNX_NAME.match(printed)
    return named[1] if named else None
