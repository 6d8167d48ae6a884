"""The first job of a cell: build, reference and export. Its cells share what it leaves."""

import contextlib
import itertools
import logging
import os
import random
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy
import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.contracts.flattening import Signature, input_tensors, with_input_tensors
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point
from torch_conformance.core.comparison_record import Comparison, Fidelity
from torch_conformance.core.errors import Unavailable
from torch_conformance.core.messages import describe, one_line
from torch_conformance.core.record import Blocker
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.execution import caveats
from torch_conformance.execution.changed_module import fitted_to, put_in_eval_mode, takes_state
from torch_conformance.execution.doubts import doubts_about, lost_state, sizes_to_add
from torch_conformance.execution.model_facts import facts_of
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import export_with_recipes
from torch_conformance.execution.reference import Reference
from torch_conformance.graph import sites
from torch_conformance.graph.executed import executed_ops
from torch_conformance.graph.torch_hooks import whole_stacks
from torch_conformance.quantization.casting import cast, uncast
from torch_conformance.quantization.half import HalfPrecision, overflow_text
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.blindness import weak_layers
from torch_conformance.tensors.reference.calls import ChosenCalls, choose_calls
from torch_conformance.tensors.reference.carried import Carried
from torch_conformance.tensors.reference.domain import Domain, Sizes, domain_of
from torch_conformance.tensors.reference.eager import Eager, fresh
from torch_conformance.tensors.reference.samples import record_samples, with_targets
from torch_conformance.tensors.reference.sizes import Resizer
from torch_conformance.tensors.reference.state import Snapshot

logger = logging.getLogger(__name__)
MAX_WARNINGS = 20
#: The kind and the detail of the blocker that a random op is.
RANDOM = "random numbers"
PASS_IN = "no backend draws the same numbers: pass the noise in as an input"


@dataclass
class Prepared:
    """As far as preparation got."""

    case: Case | None = None
    subject: Subject | None = None
    reference: Reference | None = None
    artifact: Artifact | None = None
    #: Why it stopped, if it did.
    failure: Outcome | None = None
    error: Exception | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Original:
    """The model before any recipe, and what it computes."""

    eager: Eager
    domain: Domain
    reference: Reference
    unseen_state: Sequence[Carried]


def prepare(cell: Cell, job: Job, stages: Stages) -> Prepared:
    prepared = Prepared()
    try:
        stages.enter(Stage.BUILD)
        prepared.case = case = build(cell, job)
        job.report("model_facts", facts_of(cell.source, case))

        stages.enter(Stage.REFERENCE)
        original = take_reference(cell, case, job)

        stages.enter(Stage.EXPORT)
        changed = None
        for recipe in cell.recipes_at(Point.MODULE):
            changed = recipe.apply(case.module if changed is None else changed)
        subject, reference = subject_for(original, changed)
        prepared.subject, prepared.reference = subject, reference
        snapshot = original.eager.snapshot if changed is None else Snapshot(changed)
        try:
            artifact = _export(cell, subject, job)
        finally:
            # Tracing calls the model, and an artifact may share its buffers.
            snapshot.restore()
        prepared.artifact = artifact
        prepared.reference = settled(cell, original, changed, prepared, job)
        for op in executed_ops(prepared.subject, prepared.artifact):
            job.report("ops", op)
    except Exception as error:
        prepared.failure, prepared.error = stages.outcome_of(error), error
        if stages.current is not Stage.BUILD and cell.eager_precision != "float32":
            prepared.failure = _overflow(cell, job) or prepared.failure
    return prepared


def _overflow(cell: Cell, job: Job) -> Outcome | None:
    """A model that overflows after the cast needs mixed precision, whatever else has failed."""
    with contextlib.suppress(Exception):
        case = build_in_float32(cell, job)
        samples = itertools.islice(with_targets(case.samples()), 4) if case.samples else ()
        given = [*case.inputs, *(inputs for inputs, _ in samples)]
        calls = [Call("", input_tensors(inputs), None) for inputs in given]
        half = HalfPrecision(Eager(case.module, case.inputs[0]), calls, cell.axes.precision)
        if overflow := half.first_overflow(cast=True):
            job.report("blockers", overflow)
            fidelity = Fidelity(keep_float=half.overflowing_layers(cell.narrowing))
            comparison = Comparison(matches=False, fidelity=fidelity)
            message = overflow_text(overflow, cell.axes.precision)
            return Outcome(Status.FAIL, Stage.EXPORT, message, comparison, kind=Failure.OVERFLOW)
    return None


def build_in_float32(cell: Cell, job: Job) -> Case:
    """The user's own model, built anew."""
    axes = cell.axes.model_copy(update={"precision": "float32"})
    case = build(replace(cell, axes=axes), replace(job, report=lambda field, value: None))
    return replace(case, module=uncast(case.module))


def build(cell: Cell, job: Job) -> Case:
    """The model in eval mode, on the cell's device and in its precision."""
    if cell.axes.device == "cuda":
        try:
            torch.cuda.init()
        except (RuntimeError, AssertionError) as error:
            raise Unavailable(f"torch cannot use CUDA on this host: {describe(error)}") from error
    os.chdir(cell.source.folder)
    sys.path.insert(0, str(cell.source.folder))
    # A model that sets no seed still gets the same weights in every cell and every run.
    random.seed(0)
    numpy.random.seed(0)
    torch.manual_seed(0)
    # Python would take its bytecode for a file that is edited again within the same second.
    with mock.patch.object(sys, "dont_write_bytecode", True):
        case = cell.source.load(dynamic=cell.axes.shapes == "dynamic")
    # Eager on one thread gives the same bits at any worker count, and leaves this process forkable.
    torch.set_num_threads(1)
    for note in case.notes:
        job.note(note)
    if any(part.training for part in case.module.modules()) and put_in_eval_mode(case.module):
        job.note("The model was in training mode, and was put in eval mode.")
    if cell.axes.device == "cuda":
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
    dtype = None if cell.eager_precision == "float32" else getattr(torch, cell.eager_precision)

    def place(inputs: Inputs) -> Inputs:
        moved = [
            tensor.to(cell.axes.device, dtype if tensor.is_floating_point() else None)
            for tensor in input_tensors(inputs)
        ]
        return with_input_tensors(inputs, moved)

    def samples() -> Iterator[tuple[Inputs, Any]]:
        assert case.samples is not None
        return ((place(inputs), target) for inputs, target in with_targets(case.samples()))

    return replace(
        case,
        samples=samples if case.samples else None,
        module=cast(case.module, cell.axes.device, dtype),
        inputs=[place(inputs) for inputs in case.inputs],
        resized=[place(inputs) for inputs in case.resized],
    )


def take_reference(cell: Cell, case: Case, job: Job, aimed: Sequence[Sizes] = ()) -> Original:
    eager = Eager(case.module, case.inputs[0])
    domain = domain_of(case, dynamic=cell.axes.shapes == "dynamic")
    chosen = choose_calls(case, eager, domain, cell.eager_precision, job, aimed)
    reference = _reference(cell, case, eager, domain, chosen, job)
    return Original(eager, domain, reference, chosen.unseen_state)


def settled(
    cell: Cell, original: Original, changed: torch.nn.Module | None, prepared: Prepared, job: Job
) -> Reference:
    """The reference with a call or a fault for each doubt that the export has left."""
    case, subject, reference = prepared.case, prepared.subject, prepared.reference
    artifact, domain = prepared.artifact, original.domain
    assert case and subject and reference and artifact
    doubts = doubts_about(artifact, cell.new_exporter(), subject, reference.calls, domain, job)
    faults = doubts.faults
    if doubts.branches:
        quiet = replace(job, report=lambda field, value: None)
        # A recipe may have changed the model in place.
        case = case if changed is None else build(cell, quiet)
        eager = original.eager if changed is None else Eager(case.module, case.inputs[0])
        aimed, untried = sizes_to_add(
            doubts.branches, Resizer(eager, original.reference.calls, domain)
        )
        faults += untried
        if aimed:
            original = take_reference(cell, case, quiet, aimed)
            _, reference = subject_for(original, changed)

    explicit = changed is not None and takes_state(changed)
    state = [one for one in original.unseen_state if not (explicit and one.is_tensor)]
    lost, buffer_writes = lost_state(state, artifact)
    return replace(reference, faults=sites.merged([*faults, *lost]), buffer_writes=buffer_writes)


def _reference(
    cell: Cell, case: Case, eager: Eager, domain: Domain, chosen: ChosenCalls, job: Job
) -> Reference:
    precision = cell.eager_precision
    random_ops = sites.merged(
        sites.place(Blocker(op=one.op, module=one.module, kind=RANDOM, detail=PASS_IN), one.frames)
        for one in chosen.draws
    )
    reference = Reference(
        chosen.calls,
        tolerance=case.tolerance,
        custom=case.compare,
        metric=case.metric,
        caveats=chosen.caveats,
        sweep=chosen.sweep,
        random=random_ops,
        repeats=chosen.repeats,
        whole=True,
    )
    if not chosen.repeats:
        job.note(f"The outputs cannot be compared, as {caveats.of_randomness(random_ops[0])}.")
        return reference
    reference = replace(reference, weak_layers=weak_layers(eager, chosen.calls))
    if case.samples is None:
        return reference
    samples = record_samples(with_targets(case.samples()), eager, chosen, domain, precision)
    if samples.skipped:
        chosen.caveats.append(
            f"{samples.skipped} samples were left out, as this cell does not take their sizes. "
            "To compare them, use dynamic shapes, with those dimensions in Case.dynamic."
        )
    return replace(reference, samples=samples)


def subject_for(original: Original, changed: torch.nn.Module | None) -> tuple[Subject, Reference]:
    """What to export, and to compare it with. `changed` is the module after its recipes, if any."""
    domain = original.domain
    eager, reference, outputs = fitted_to(changed, original.eager, original.reference)
    inputs = fresh(reference.calls[0].inputs)
    signature = Signature(with_input_tensors(eager.template, inputs), outputs)
    # The state that a recipe has made explicit comes last, and has no dynamic dimension.
    axes = [*domain.axes, *[{}] * len(inputs)][: len(inputs)] if domain.axes else ()
    return Subject(
        eager.module, signature, inputs, axes, domain.ranges, values=domain.values
    ), reference


def _export(cell: Cell, subject: Subject, job: Job) -> Artifact:
    with warnings.catch_warnings(record=True) as caught, whole_stacks():
        warnings.simplefilter("default")
        try:
            return export_with_recipes(cell, subject, job)
        finally:
            for text in _about_the_model(caught)[:MAX_WARNINGS]:
                job.report("warnings", text)


def _about_the_model(caught: Sequence[warnings.WarningMessage]) -> list[str]:
    """Each warning in a line. All of them go to the log."""
    lines = []
    for one in caught:
        logger.info(
            warnings.formatwarning(one.message, one.category, one.filename, one.lineno).rstrip()
        )
        if not issubclass(one.category, DeprecationWarning | FutureWarning | ResourceWarning):
            sentence = one_line(str(one.message)).split(". ")[0]
            place = f"{Path(one.filename).name}:{one.lineno}"
            lines.append(f"{one.category.__name__} at {place}: {sentence}")
    return list(dict.fromkeys(lines))
