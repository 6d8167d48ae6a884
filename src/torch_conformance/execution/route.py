"""The second job of a cell: convert, compile, load, run and compare.

It needs only an artifact and the calls to match, so it serves a subgraph as it does a model.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.execution.assumptions import with_proofs
from torch_conformance.execution.comparing import run_and_compare, unless_faulty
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


@dataclass
class Route:
    """The steps from an artifact to a verdict, in their order. Those before `compare` raise."""

    cell: Cell
    backend: Backend
    #: After the recipes that change the program, and after quantization.
    artifact: Artifact
    reference: Reference
    job: Job
    quantized: QuantizedModel | None = None

    @classmethod
    def start(
        cls,
        cell: Cell,
        artifact: Artifact,
        reference: Reference,
        job: Job,
        backend: Backend | None = None,
    ) -> Self:
        """Configure the backend, unless one is given, and make what it is to convert."""
        backend = backend or configured_backend(cell)
        job.report("options", backend.options.model_dump(mode="json"))
        artifact = with_program_recipes(cell, artifact)
        # A probe's ops have lost what the model says about their operands.
        artifact = with_proofs(cell, artifact) if reference.whole else artifact
        quantized = QuantizedModel.of(cell, backend, artifact, reference, job)
        if quantized:
            artifact, reference = quantized.artifact, replace(quantized.reference, sweep=())
            quantized.runner_for = lambda other, its_job: cls(
                cell, copy.copy(backend), other, reference, its_job
            ).runner()
        return cls(cell, backend, artifact, reference, job, quantized)

    def convert(self) -> Any:
        converted = self.backend.convert(self.artifact, self.job)
        for recipe in self.cell.recipes_at(Point.IR):
            converted = recipe.apply(converted)
        return converted

    def compile(self, converted: Any) -> Any:
        return self.backend.compile(converted, self.job)

    def load(self, compiled: Any, loader: Loader | None = None) -> Runner:
        backend, job = self.backend, self.job
        if loader:
            runner = loader(backend, compiled, self.artifact, job)
        else:
            runner = backend.load(compiled, job)
        if self.quantized:
            self.quantized.require_integers(lambda: backend.integer_kernels(compiled, job))
        return runner

    def runner(self) -> Runner:
        return self.load(self.compile(self.convert()))

    def walk(self, stages: Stages, until: Stage, loader: Loader | None = None) -> Runner | None:
        """Convert, compile and load, each in its stage. None if `until` is one of those."""
        made = self.convert()
        if until is not Stage.CONVERT:
            stages.enter(Stage.COMPILE)
            made = self.compile(made)
        if until in (Stage.CONVERT, Stage.COMPILE):
            return None
        stages.enter(Stage.LOAD)
        runner = self.load(made, loader)
        return None if until is Stage.LOAD else runner

    def compare(self, runner: Runner, stages: Stages | None = None) -> Outcome:
        cell, artifact, reference = self.cell, self.artifact, self.reference
        return run_and_compare(
            cell, self.backend, runner, artifact, reference, self.job, stages, self.quantized
        )


def route(
    cell: Cell,
    artifact: Artifact,
    reference: Reference,
    job: Job,
    stages: Stages | None = None,
    until: Stage = Stage.COMPARE,
    load: Loader | None = None,
) -> Outcome:
    """Take every step. To stop `until` a stage before `run` gives `converted`."""
    stages = stages or Stages()
    try:
        stages.enter(Stage.CONVERT)
        steps = Route.start(cell, artifact, reference, job)
        if (runner := steps.walk(stages, until, load)) is None:
            return Outcome(Status.CONVERTED, until)
    except Exception as error:
        return unless_faulty(stages.outcome_of(error), cell, reference, job)
    return steps.compare(runner, stages)
