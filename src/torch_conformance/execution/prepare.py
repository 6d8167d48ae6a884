"""The first job of a cell: build, reference and export. Its cells share what it leaves."""

import contextlib
import itertools
import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from torch_conformance.contracts.case import Case
from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.contracts.flattening import input_tensors
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.joined_paths import joined_paths, joined_paths_within
from torch_conformance.contracts.recipe import Point
from torch_conformance.core.comparison_record import Comparison, Fidelity
from torch_conformance.core.messages import one_line
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.execution.building import build, build_in_float32
from torch_conformance.execution.changed_module import takes_state
from torch_conformance.execution.doubts import SizeBranch, aim_at, doubts_about, lost_state
from torch_conformance.execution.model_facts import facts_of
from torch_conformance.execution.original import Original, subject_for, take_reference
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import export_with_recipes
from torch_conformance.execution.reference import Reference
from torch_conformance.execution.sides import Sides
from torch_conformance.graph import sites
from torch_conformance.graph.executed import executed_ops
from torch_conformance.graph.handlers import dropped_handlers
from torch_conformance.graph.torch_hooks import whole_stacks
from torch_conformance.quantization.half import HalfPrecision, overflow_text
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.reference.calls import completed
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.samples import with_targets
from torch_conformance.tensors.reference.sizes import Resizer
from torch_conformance.tensors.reference.state import Snapshot

logger = logging.getLogger(__name__)
MAX_WARNINGS = 20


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
        if changed is not None:
            # A call of the unchanged model has put it back as it was before the recipes.
            snapshot.restore()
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


def settled(
    cell: Cell, original: Original, changed: torch.nn.Module | None, prepared: Prepared, job: Job
) -> Reference:
    """The reference with a call or a fault for each doubt that the export has left."""
    case, subject, reference = prepared.case, prepared.subject, prepared.reference
    artifact, domain = prepared.artifact, original.domain
    assert case and subject and reference and artifact
    resizes = bool(original.eager.observation and original.eager.observation.resizes)
    exporter = cell.new_exporter()
    doubts = doubts_about(
        artifact, exporter, subject, reference.calls, domain, job, resizes=resizes
    )
    faults = doubts.faults
    for joined in joined_paths_within(subject.module):
        doubts.branches += map(SizeBranch, joined.turning_sizes())
    paths = joined_paths(subject.module)
    # A script keeps the model's Python, and a recipe for its flow refuses such calls.
    if not paths and artifact.kind != "script" and artifact.value is not None:
        faults += dropped_handlers(original.eager)
    sides = Sides(paths, reference.calls) if paths else None
    if doubts.branches or (sides and not sides.are_all_taken):
        quiet = replace(job, report=lambda field, value: None)
        # A recipe may have changed the model in place.
        case = case if changed is None else build(cell, quiet)
        eager = original.eager if changed is None else Eager(case.module, case.inputs[0])
        resizer = Resizer(eager, original.reference.calls, domain)
        faults += aim_at(doubts.branches, resizer)
        aimed = resizer.calls[len(original.reference.calls) :]
        if sides and (seen := original.eager.observation) and not original.eager.stateful:
            sides.add(aimed)
            aimed += sides.aimed(eager, domain, seen.ops, seen.work)
        if aimed:
            if original.eager.stateful:
                # The new calls change the state that later ones meet.
                sizes = [domain.sizes(call.inputs) for call in aimed]
                original = take_reference(cell, case, quiet, sizes)
            else:
                calls = [*original.reference.calls, *completed(eager, aimed, cell.eager_precision)]
                original = replace(original, reference=replace(original.reference, calls=calls))
            _, reference = subject_for(original, changed)
    if sides:
        reference = replace(reference, caveats=[*reference.caveats, *sides.caveats()])

    explicit = changed is not None and takes_state(changed)
    state = [one for one in original.unseen_state if not (explicit and one.is_tensor)]
    lost, buffer_writes = lost_state(state, artifact)
    return replace(reference, faults=sites.merged([*faults, *lost]), buffer_writes=buffer_writes)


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
