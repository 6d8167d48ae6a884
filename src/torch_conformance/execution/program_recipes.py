"""Applying a cell's `program` recipes: after `export`, or inside an exporter that builds on it."""

from dataclasses import replace

from torch_conformance.contracts import registry
from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point, merged
from torch_conformance.suite.matrix.cell import Cell


def with_program_recipes(cell: Cell, artifact: Artifact) -> Artifact:
    """An artifact of another kind than `export` has had them while it was made."""
    if artifact.kind == "export":
        for recipe in merged(cell.recipes_at(Point.PROGRAM)):
            program = recipe.apply(artifact.value)
            artifact = replace(artifact, value=program, program=program)
    return artifact


def export_with_recipes(cell: Cell, subject: Subject, job: Job) -> Artifact:
    exporter = cell.new_exporter()
    if not exporter.starts_from or not cell.recipes_at(Point.PROGRAM):
        return exporter.export(subject, job)
    first = registry.exporter_class(exporter.starts_from)().export(subject, job)
    changed = with_program_recipes(cell, first)
    return exporter.export(replace(subject, program=changed.value, inputs=changed.inputs), job)
