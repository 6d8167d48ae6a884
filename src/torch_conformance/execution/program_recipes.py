"""Applying a cell's `program` recipes: after `export`, or inside an exporter that builds on it."""

from dataclasses import replace

import torch
from torch.export import ExportedProgram

from torch_conformance.contracts import registry
from torch_conformance.contracts.exporter import Artifact, Exporter, Subject
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point, merged
from torch_conformance.execution.assumptions import premises_of
from torch_conformance.graph.flat import tensors_of
from torch_conformance.quantization.mixed import in_mixed_precision
from torch_conformance.suite.matrix.cell import Cell


def with_program_recipes(cell: Cell, artifact: Artifact) -> Artifact:
    """An artifact of another kind than `export` has had them while it was made."""
    artifact = replace(artifact, narrowing=cell.narrowing)
    if artifact.kind == "export":
        premises = premises_of(artifact)
        for recipe in merged(cell.recipes_at(Point.PROGRAM)):
            had_complex = _passes_complex(artifact.value)
            with premises.in_force():
                artifact = holding(artifact, recipe.apply(artifact.value), had_complex)
        artifact = replace(artifact, proved_values=premises.proved)
        if _casts_are_written_out(cell):
            artifact = in_mixed_precision(artifact)
    return artifact


def _casts_are_written_out(cell: Cell) -> bool:
    narrow = cell.narrowing.mixed_precision and cell.axes.precision != "float32"
    return narrow and not registry.backend_class(cell.backend).narrows_floats


def holding(artifact: Artifact, program: ExportedProgram, had_complex: bool) -> Artifact:
    """`had_complex`: the model takes or returns complex values, which `program` may do as pairs."""
    artifact = replace(artifact, value=program, program=program)
    if not had_complex or _passes_complex(program):
        return artifact
    inputs = [torch.view_as_real(x) if x.is_complex() else x for x in artifact.inputs]
    return replace(artifact, inputs=inputs, complex_as_real=True)


def _passes_complex(program: ExportedProgram) -> bool:
    signature = program.graph_signature
    ends = {*signature.user_inputs, *signature.user_outputs}
    values = [node.meta.get("val") for node in program.graph.nodes if node.name in ends]
    return any(tensor.is_complex() for tensor in tensors_of(values))


def program_exporter(cell: Cell) -> Exporter:
    """The exporter that makes the program which the cell's recipes change."""
    exporter = cell.new_exporter()
    return registry.exporter_class(exporter.starts_from)() if exporter.starts_from else exporter


def export_with_recipes(cell: Cell, subject: Subject, job: Job) -> Artifact:
    exporter, proved = cell.new_exporter(), {}
    if exporter.starts_from and (cell.recipes_at(Point.PROGRAM) or _casts_are_written_out(cell)):
        first = Artifact("export", subject.program, subject.inputs, subject.dynamic)
        if subject.program is None:
            first = program_exporter(cell).export(subject, job)
        changed = with_program_recipes(cell, declaring(first, subject))
        subject = replace(subject, program=changed.value, inputs=changed.inputs)
        proved = dict(changed.proved_values)
    return replace(declaring(exporter.export(subject, job), subject), proved_values=proved)


def declaring(artifact: Artifact, subject: Subject) -> Artifact:
    return replace(artifact, ranges=subject.ranges, values=subject.values)
