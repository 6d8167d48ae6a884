"""The second job of a cell: convert, compile, load, run and compare.

It needs only an artifact and the calls to match, so it serves a subgraph as it does a model.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.execution.comparing import run_and_compare
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import with_program_recipes
from torch_conformance.execution.quantization.model import QuantizedModel
from torch_conformance.execution.reference import Reference
from torch_conformance.suite.matrix.cell import Cell

#: Stands in for `Backend.load`. It is given what `compile` returned, and the artifact.
Loader: TypeAlias = Callable[[Backend, Any, Artifact, Job], Runner]


def configured_backend(cell: Cell) -> Backend:
    """The cell's backend after its `options` recipes, which may change this process for good."""
    backend = cell.new_backend()
    for recipe in cell.recipes_at(Point.OPTIONS):
        backend.options = recipe.apply(backend.options)
    return backend


def route(
    cell: Cell,
    artifact: Artifact,
    reference: Reference,
    job: Job,
    stages: Stages | None = None,
    until: Stage = Stage.COMPARE,
    load: Loader | None = None,
) -> Outcome:
    """Stopping after `until`, which may be `convert` or `compile`, gives `converted`."""
    stages = stages or Stages()
    try:
        stages.enter(Stage.CONVERT)
        backend = configured_backend(cell)
        job.report("options", backend.options.model_dump(mode="json"))
        artifact = with_program_recipes(cell, artifact)
        scheme = cell.axes.quantization
        if quantized := QuantizedModel.of(scheme, backend, artifact, reference, job):
            artifact, reference = quantized.artifact, replace(quantized.reference, optional=())
        converted = backend.convert(artifact, job)
        for recipe in cell.recipes_at(Point.IR):
            converted = recipe.apply(converted)
        if until is Stage.CONVERT:
            return Outcome(Status.CONVERTED, until)

        stages.enter(Stage.COMPILE)
        compiled = backend.compile(converted, job)
        del converted
        if until is Stage.COMPILE:
            return Outcome(Status.CONVERTED, until)

        stages.enter(Stage.LOAD)
        runner = load(backend, compiled, artifact, job) if load else backend.load(compiled, job)
        if quantized:
            quantized.require_integers(scheme, lambda: backend.integer_kernels(compiled, job))
    except Exception as error:
        return stages.outcome_of(error)
    return run_and_compare(cell, backend, runner, artifact, reference, job, stages, quantized)
