"""From a node of an ONNX file back to the PyTorch op that it was made from."""

import difflib
import functools
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import fx

from torch_conformance.contracts.job import Job
from torch_conformance.core.record import Blocker
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.graph import sites
from torch_conformance.graph.onnx_nodes import exported_op, metadata, scope

#: The ATen ops behind the ONNX ops whose names say nothing about them.
_MADE_FROM = {
    "Reshape": ("view", "unflatten", "flatten"),
    "Gemm": ("linear", "addmm"),
    "MatMul": ("linear", "bmm", "mm"),
    "Gather": ("select", "embedding", "index"),
    "Concat": ("cat", "stack"),
    "Cast": ("to", "type_as"),
    "Transpose": ("permute", "t"),
}


def named_in(failed: FailedCell) -> list[Blocker]:
    """The node that the tool's own message names, where probes could not show the same."""
    artifact = failed.prepared.artifact
    # A recording has its sizes built in, so it cannot fail at another size.
    if artifact is None or artifact.kind != "onnx" or artifact.program or not any(artifact.dynamic):
        return []
    message, kind = failed.failure.message, f"fails at {failed.stage}"
    quoted = set(re.findall(r"['(]([^'() ]+)[')]", message))
    return [
        Blocker(op=f"onnx.{node.op_type}", module=name, kind=kind, detail=message)
        for name, node in _nodes(Path(artifact.value)).items()
        if name in quoted
    ]


def trace_back(blockers: Sequence[Blocker], failed: FailedCell) -> list[Blocker]:
    if not any(blocker.op.startswith("onnx.") for blocker in blockers):
        return list(blockers)
    assert failed.prepared.artifact is not None
    program = failed.program
    nodes = _nodes(Path(failed.prepared.artifact.value)) if program else _with_stacks(failed)
    found: dict[tuple[Any, str], Blocker] = {}
    for position, blocker in enumerate(blockers):
        node = nodes.get(blocker.module or "") if blocker.op.startswith("onnx.") else None
        if node is None:
            found[position, ""] = blocker
            continue
        op = exported_op(node, program) if program else _recorded_op(node, failed)
        if op is None:
            blocker.module = scope(node.name)
            stack = node.doc_string or metadata(node).get("pkg.torch.onnx.stack_trace", "")
            found[position, ""] = sites.place(blocker, sites.frames_in(stack))
        else:
            detail = (
                blocker.detail
                if blocker.op in blocker.detail
                else f"as {blocker.op}: {blocker.detail}"
            )
            traced = sites.blame(
                op, blocker.kind, detail.removesuffix(": "), confirmed=blocker.confirmed
            )
            # Several nodes come from one op.
            found.setdefault((op, blocker.kind), traced)
    return list(found.values())


def _nodes(file: Path) -> dict[str, Any]:
    import onnx

    found, graphs = {}, [onnx.load(file, load_external_data=False).graph]
    while graphs:
        for node in graphs.pop().node:
            found[node.name] = node
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    return found


def _with_stacks(failed: FailedCell) -> dict[str, Any]:
    """The TorchScript-based exporter writes each node's Python stack only when it is verbose."""

    def export(job: Job, stages: Any) -> Any:
        verbose = functools.partial(torch.onnx.export, verbose=True)
        with mock.patch.object(torch.onnx, "export", verbose):
            return failed.export_again(job).value

    with tempfile.TemporaryDirectory() as folder:
        file = failed.prober.value_of(export, Path(folder))
        return _nodes(file) if file else {}


def _recorded_op(node: Any, failed: FailedCell) -> fx.Node | None:
    """Of the ops that eager runs from the same stack, the one most like it in name and place."""
    stack = _comparable(sites.frames_in(node.doc_string))

    def likeness(op: fx.Node) -> tuple[float, float]:
        name = sites.original_name(op).partition(".")[2]
        name = node.op_type.lower() if name in _MADE_FROM.get(node.op_type, ()) else name
        pairs = ((sites.module_of(op), scope(node.name)), (name, node.op_type.lower()))
        by_module, by_name = (difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)
        return by_module, by_name

    ops = [op for op in failed.graph.ops if stack and _stack_of(op) == stack]
    return max(ops, key=likeness, default=None)


@functools.cache
def _stack_of(op: fx.Node) -> tuple[sites.Frame, ...]:
    return _comparable(sites.frames_of(op))


def _comparable(frames: Sequence[sites.Frame]) -> tuple[sites.Frame, ...]:
    """Without the frames that differ when a tracer or a hook is on."""
    passed = ("module.py", "_dynamo", "_compile.py", "_ops.py")
    return tuple(
        frame
        for frame in sites.below_adapter(frames)
        if not (sites.is_torch(frame) and any(name in frame[0] for name in passed))
    )
