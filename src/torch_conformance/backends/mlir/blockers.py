"""What the IR says about a failed cell, in terms of the PyTorch model."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import torch
from torch_mlir import ir

from torch_conformance.backends.mlir import importing, lowering, origins
from torch_conformance.backends.mlir.dynamic import (
    make_importable,
    refused_by_importer,
    sizes_taken_for_one,
)
from torch_conformance.backends.mlir.surgery import name_of, operations
from torch_conformance.backends.mlir.unlowered import (
    ROUND_SECONDS,
    Fault,
    memory_for_passes,
    unlowered,
)
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.core import kinds
from torch_conformance.core.errors import Crash
from torch_conformance.core.messages import describe
from torch_conformance.core.record import Blocker
from torch_conformance.core.vocabulary import Stage
from torch_conformance.graph import sites

#: Lets TOSA's conversion go on past an op that it cannot lower, as the other two do.
_TO_BACKEND = lowering.TO_BACKEND | {
    "tosa": "builtin.module(torch-backend-to-tosa-backend-pipeline"
    "{require-full-tosa-conversion=false})"
}


def lowering_blockers(
    artifact: Artifact, dialect: str, stage: Stage, job: Job, *, mended: bool
) -> list[Blocker]:
    """`mended`: the cell avoids what torch-mlir does wrong with dynamic sizes."""
    merges = dialect == "linalg" and artifact.kind == "export" and any(artifact.dynamic)
    looks_at_views = merges and not mended and stage not in (Stage.COMPILE, Stage.LOAD)
    if stage is not Stage.CONVERT and not looks_at_views:
        return []
    folder = job.folder
    found: list[Blocker] = []
    module: ir.Module | None = None
    if (folder / lowering.IMPORTED_FILE).exists():
        module = lowering.load(folder / lowering.IMPORTED_FILE)
    elif artifact.kind == "export":
        found += _non_persistent_buffers(artifact.value)
        module = _import_anyway(artifact.value, found, mended)
    if module is None:
        return found
    views = _wrong_views(module, artifact, job) if looks_at_views else []
    if stage is not Stage.CONVERT:
        return views
    pipelines = (lowering.TO_TORCH[artifact.kind], _TO_BACKEND[dialect])
    faults = unlowered(module, pipelines, job, resume=artifact.kind == "onnx")
    found += as_blockers(faults, artifact, folder)
    # The cell has not got as far as these would fail it.
    return found and found + [one.model_copy(update={"confirmed": False}) for one in views]


def _wrong_views(module: ir.Module, artifact: Artifact, job: Job) -> list[Blocker]:
    """The ops that are lowered as if a dynamic size were 1."""
    try:
        look = functools.partial(sizes_taken_for_one, module)
        found = job.in_fork(look, ROUND_SECONDS, memory_for_passes())
    except Crash:
        return []
    ops = origins.ops_of(artifact.value)
    detail = "torch-mlir merges its dynamic dimensions as if one of them were 1"
    return [sites.blame(ops[at], kinds.WRONG_LOWERING, detail) for at in found]


def as_blockers(faults: Iterable[Fault], artifact: Artifact, folder: Path) -> list[Blocker]:
    faults = list(faults)
    found = [
        Blocker(op=fault.name, module="", kind=fault.kind, detail=fault.detail)
        for fault in faults
        if fault.origin is None
    ]
    if artifact.kind == "export":
        ops = origins.ops_of(artifact.value)
        marked = {fault.origin: fault for fault in faults if isinstance(fault.origin, int)}
        return found + [
            sites.blame(ops[at], marked[at].kind, marked[at].detail) for at in sorted(marked)
        ]
    by_name = {fault.origin: fault for fault in faults}
    imported = lowering.load(folder / lowering.IMPORTED_FILE)
    for op in operations(imported.operation):
        name = origins.origin_of(op.location)
        if op.name == "torch.operator" and isinstance(name, str) and name in by_name:
            fault = by_name.pop(name)
            blocker = Blocker(op=name_of(op), module=name, kind=fault.kind, detail=fault.detail)
            blocker.confirmed = fault.confirmed
            found.append(blocker)
    return found


def _non_persistent_buffers(program: torch.export.ExportedProgram) -> Iterator[Blocker]:
    placeholders = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    for placeholder, name in program.graph_signature.inputs_to_buffers.items():
        if name not in program.state_dict:
            buffer = program.constants[name]
            path = sites.module_path(name)
            blocker = Blocker(
                op="non-persistent buffer",
                module=path.rpartition(".")[0],
                kind="not imported",
                detail=f"Could not find state mapping for buffer {path}",
                arguments=[sites.type_text(buffer)],
            )
            users = list(placeholders[placeholder].users)
            yield sites.place(blocker, sites.frames_of(users[0]) if users else [])


def _refused_sizes(
    decomposed: torch.export.ExportedProgram, ops: Sequence[torch.fx.Node]
) -> Iterator[Blocker]:
    for node in decomposed.graph.nodes:
        at = origins.origin_of(node.meta.get("stack_trace"))
        if isinstance(at, int) and (reason := refused_by_importer(node)):
            yield sites.blame(ops[at], "import fails", reason)


def _import_anyway(
    program: torch.export.ExportedProgram, found: list[Blocker], mended: bool
) -> ir.Module | None:
    """Import the program, noting the op at which decomposition or the importer raises."""
    ops = origins.ops_of(program)
    while True:
        try:
            decomposed = importing.decompose(program)
            # The importer looks for every buffer in the state dict.
            for name, buffer in decomposed.named_buffers():
                decomposed.state_dict.setdefault(name, buffer)
            if mended:
                make_importable(decomposed)
            if refused := list(_refused_sizes(decomposed, ops)):
                found += refused
                return None
            return importing.import_program(decomposed)
        except Exception as error:
            node = sites.node_being_processed(error)
            at = origins.origin_of(node.meta.get("stack_trace")) if node else None
            if not isinstance(at, int):
                raise
            is_view = ops[at].target is torch.ops.aten.view.default
            # There is no IR to read the other blockers from, so probes do better. But they would
            # blame every op that reads a buffer which is already found.
            if is_view or found:
                found.append(sites.blame(ops[at], "import fails", describe(error)))
            if not is_view:
                return None
            # Only its operand's strides are wrong. A reshape stands in for every view, even one
            # that is written to later, since this program is never run.
            views = [op for op in ops if op.target is torch.ops.aten.view.default]
            for view in views:
                view.target = torch.ops.aten.reshape.default
            for module in {view.graph.owning_module for view in views}:
                assert module is not None
                module.recompile()
