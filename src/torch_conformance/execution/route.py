"""The second job of a cell: convert, compile, load, run and compare.

It needs only an artifact and the calls to match, so it serves a subgraph as it does a model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.flattening import tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point
from torch_conformance.contracts.tolerance import Numerics, Tolerance
from torch_conformance.core.errors import Mismatch
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import with_program_recipes
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare
from torch_conformance.tensors.reference.eager import fresh


@dataclass(frozen=True)
class Reference:
    calls: Sequence[Call]
    #: Turns the backend's flat outputs into the form of `Call.expected`.
    nest: Callable[[Sequence[torch.Tensor]], Any] = tuple
    tolerance: Tolerance | None = None
    custom: Callable[[Any, Any], None] | None = None


def rule_for(cell: Cell, reference: Reference, backend: Backend | None = None) -> Rule:
    """The cell's rule of comparison. Without a backend, for outputs of eager PyTorch."""
    numerics = backend.numerics() if backend else Numerics()
    tolerances = (reference.tolerance, *cell.tolerances)
    return Rule(numerics, tolerances, reference.custom, cell.axes.precision)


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
) -> Outcome:
    """Stopping after `until`, which may be `convert` or `compile`, gives `converted`."""
    stages = stages or Stages()
    try:
        stages.enter(Stage.CONVERT)
        backend = configured_backend(cell)
        job.report("options", backend.options.model_dump(mode="json"))
        artifact = with_program_recipes(cell, artifact)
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
        runner = backend.load(compiled, job)

        stages.enter(Stage.RUN)
        outputs = [_run(runner, call, artifact) for call in reference.calls]

        stages.enter(Stage.COMPARE)
        rule = rule_for(cell, reference, backend)
        finding = compare(reference.calls, [reference.nest(flat) for flat in outputs], rule)
    except Exception as error:
        return stages.outcome_of(error)
    if finding.problem:
        return Outcome(
            Status.FAIL,
            Stage.COMPARE,
            finding.problem,
            finding.comparison,
            finding.call,
            finding.kind,
        )
    if backend.out_of_reach():
        message = "not executed on this host; its emulation matches eager"
        return Outcome(Status.CONVERTED, Stage.COMPARE, message, finding.comparison)
    return Outcome(Status.PASS, Stage.COMPARE, comparison=finding.comparison)


def _run(runner: Runner, call: Call, artifact: Artifact) -> list[torch.Tensor]:
    inputs = fresh(call.inputs)
    if not artifact.complex_as_real:
        return _own(runner(inputs))
    outputs = _own(runner([torch.view_as_real(x) if x.is_complex() else x for x in inputs]))
    for position, expected in enumerate(tensors_in(call.expected)[: len(outputs)]):
        if expected.is_complex() and outputs[position].shape == (*expected.shape, 2):
            outputs[position] = torch.view_as_complex(outputs[position])
    return outputs


def _own(outputs: Sequence[torch.Tensor | None]) -> list[torch.Tensor]:
    """Copies, because a runtime may reuse its buffers in the next call."""
    tensors = [output for output in outputs if output is not None]
    for output in tensors:
        if not isinstance(output, torch.Tensor):
            raise Mismatch(f"structure differs: a {type(output).__name__} in place of a tensor")
    return fresh(tensors)
