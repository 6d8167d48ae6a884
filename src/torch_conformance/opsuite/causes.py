"""Which op of a wrong sample is at fault, and at which step of the route."""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import torch

from torch_conformance.contracts.arrays import to_array, to_tensor
from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.exporter import Artifact, input_name
from torch_conformance.contracts.job import Job
from torch_conformance.core.record import SilentFault
from torch_conformance.core.vocabulary import Failure, Status, Step
from torch_conformance.execution.outcome import Outcome
from torch_conformance.graph.ops import is_uninitialised, op_name
from torch_conformance.opsuite.attempts import Attempt, Wrong, is_wrong
from torch_conformance.opsuite.reproducer import is_long, ramp_like, reproducer_of
from torch_conformance.recipes.internals import is_composite
from torch_conformance.sources.ops.opinfo import FIRST_OUTPUT_ONLY, is_among
from torch_conformance.sources.ops.sample import Sample
from torch_conformance.sources.ops.values import defined_call, is_pointwise, outermost_ops, watched
from torch_conformance.suite.matrix.cell import Cell

#: How many of a sample's ops are tried alone, and how many calls of any one op.
MAX_PARTS = 30
MAX_ALIKE = 3


class Attempter(Protocol):
    def __call__(
        self, samples: Sequence[Sample], cell: Cell | None = ..., stand_in: Backend | None = ...
    ) -> Attempt: ...


class Program(Backend):
    """Runs the exported program in PyTorch."""

    def load(self, compiled: Artifact, job: Job) -> Runner:
        module = compiled.value.module()
        return lambda tensors: module(*tensors)


class Decomposed(Program):
    def convert(self, artifact: Artifact, job: Job) -> Artifact:
        return replace(artifact, value=artifact.value.run_decompositions())


class OnnxSpecification(Backend):
    """ONNX's reference evaluator says what a file means."""

    def load(self, compiled: Artifact, job: Job) -> Runner:
        from onnx.reference import ReferenceEvaluator

        evaluator = ReferenceEvaluator(str(compiled.value))

        def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            feed = {input_name(at): to_array(one) for at, one in enumerate(tensors)}
            return list(map(to_tensor, evaluator.run(None, feed)))

        return run


def through_program(cell: Cell) -> Cell:
    return replace(cell, exporter="export", exporter_options={}, recipes=())


def faults_among(
    wrong: Sequence[tuple[Sample, Outcome]], cell: Cell, folder: Path, attempt: Attempter
) -> list[SilentFault]:
    """The smallest sample that is wrong in each way stands for the others."""
    faults: dict[object, SilentFault] = {}
    smallest = {one.kind: (sample, one) for sample, one in sorted(wrong, key=_size, reverse=True)}
    for sample, outcome in smallest.values():
        sample = _on_failed_call(sample, outcome)
        if not sample.axes:
            parts = list(_parts(sample))[:MAX_PARTS]
            sample, outcome = _first_wrong(parts, attempt) or (sample, outcome)
            simpler = list(_simpler(sample, outcome))
            sample, outcome = _first_wrong(simpler, attempt) or (sample, outcome)
        script, ops = reproducer_of(sample, cell)
        fault = SilentFault(
            ops=ops,
            step=_step(sample, cell, attempt),
            failure=outcome.kind or Failure.VALUES,
            call=str(sample),
            message=outcome.message,
        )
        if faults.setdefault(fault.cause, fault) is fault and script:
            fault.reproducer = f"repro_{len(faults)}.py"
            (folder / fault.reproducer).write_text(script, encoding="utf-8")
    return list(faults.values())


def _size(wrong: tuple[Sample, Outcome]) -> tuple[bool, int]:
    sample = wrong[0]
    return sample.is_empty, sum(one.numel() for one in sample.tensors)


def _on_failed_call(sample: Sample, outcome: Outcome) -> Sample:
    call = sample.calls[outcome.failed_call or 0]
    return replace(sample, calls=[sample.calls[0], call])


def _first_wrong(samples: Sequence[Sample], attempt: Attempter) -> tuple[Sample, Outcome] | None:
    outcomes = attempt(samples).outcomes if samples else []
    if not outcomes and len(samples) > 1:
        half = len(samples) // 2
        return _first_wrong(samples[:half], attempt) or _first_wrong(samples[half:], attempt)
    return next((x for x in zip(samples, outcomes, strict=False) if is_wrong(x[1])), None)


def _simpler(sample: Sample, outcome: Outcome) -> Iterator[Sample]:
    """With operands that take less room in a reproducer: one element, or values by a formula."""
    call = sample.calls[-1]
    tensors, shape = call.inputs, call.expected[0].shape
    others = []
    if isinstance(outcome, Wrong) and shape.numel() > 1 and is_pointwise(sample, tensors):
        at = outcome.element
        with contextlib.suppress(RuntimeError):
            others += [[x.expand(shape).flatten()[at : at + 1] if x.ndim else x for x in tensors]]
    if any(map(is_long, tensors)):
        others += [[ramp_like(one) if is_long(one) else one for one in tensors]]
    for other in others:
        if own := defined_call(sample, other, call.label):
            yield replace(sample.with_tensors(other), calls=[own])


def _parts(sample: Sample) -> Iterator[Sample]:
    """Each op that eager runs, on eager's own operands, and then the ops that only call those."""
    call = sample.calls[-1]
    ops = watched(sample, call.inputs)[1].ops
    ops += [one for one in outermost_ops(sample, call.inputs) if is_composite(one[0])]
    counts: collections.Counter[object] = collections.Counter()
    for op, args, kwargs in ops:
        # The name decides what is left open, such as the order of a tie.
        name = (op_name(op) or "").removeprefix("aten.").removesuffix("_with_indices")
        has_workspace = is_among(name, f"{FIRST_OUTPUT_ONLY} *_bag* *_forward _linalg_*")
        part = Sample(name, op, args, kwargs, (), has_workspace)
        is_idle = op.is_view or torch.Tag.data_dependent_output in op.tags or is_uninitialised(op)
        if is_idle or not part.tensors or counts[op] == MAX_ALIKE:
            continue
        if own := defined_call(part, part.tensors, call.label):
            counts[op] += 1
            yield replace(part, calls=[own])


def _step(sample: Sample, cell: Cell, attempt: Attempter) -> Step | None:
    """Take the route's steps away one by one, until the result is right."""

    def passes(other: Cell, stand_in: Backend | None = None) -> bool | None:
        outcome = attempt([sample], other, stand_in).alone
        return False if is_wrong(outcome) else outcome.status is Status.PASS or None

    exporter, backend = cell.new_exporter(), cell.new_backend()
    if exporter.without_optimizer:
        optimized, options = cell, {**cell.exporter_options, **exporter.without_optimizer}
        is_right = passes(cell := replace(cell, exporter_options=options))
        if is_right is None and exporter.makes == "onnx":
            # The runtime may have no kernel for an op that the optimizer takes out.
            means = [passes(one, OnnxSpecification()) for one in (optimized, cell)]
            is_right = means == [False, True]
        if is_right:
            return Step.EXPORTERS_OPTIMIZER
    if backend.without_optimizer:
        cell = replace(cell, backend_options={**cell.backend_options, **backend.without_optimizer})
        if passes(cell):
            return Step.RUNTIMES_OPTIMIZER
    specified = passes(cell, OnnxSpecification()) if exporter.makes == "onnx" else None
    if specified:
        return Step.BACKEND
    if exporter.makes == "export" or exporter.starts_from:
        program = through_program(cell)
        if not (decomposed := passes(program, Decomposed())):
            if passes(program, Program()) is False:
                return Step.EXPORT
            if decomposed is False:
                return Step.DECOMPOSITION
        if exporter.makes == "export":
            return Step.BACKEND
    return Step.TRANSLATION if specified is False else None
