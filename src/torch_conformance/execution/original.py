"""The reference: what the unchanged model computes, and what is to be exported."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from torch_conformance.contracts.case import Case
from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.flattening import Signature, with_input_tensors
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.joined_paths import Declared, joined_paths_within
from torch_conformance.core.record import Blocker
from torch_conformance.execution import caveats
from torch_conformance.execution.changed_module import fitted_to
from torch_conformance.execution.reference import Reference
from torch_conformance.graph import sites
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.reference.blindness import weak_layers
from torch_conformance.tensors.reference.calls import ChosenCalls, choose_calls
from torch_conformance.tensors.reference.carried import Carried
from torch_conformance.tensors.reference.domain import Domain, Sizes, domain_of
from torch_conformance.tensors.reference.eager import Eager, fresh
from torch_conformance.tensors.reference.samples import record_samples, with_targets

#: The kind and the detail of the blocker that a random op is.
RANDOM = "random numbers"
PASS_IN = "no backend draws the same numbers: pass the noise in as an input"


@dataclass(frozen=True)
class Original:
    """The model before any recipe, and what it computes."""

    eager: Eager
    domain: Domain
    reference: Reference
    unseen_state: Sequence[Carried]


def take_reference(cell: Cell, case: Case, job: Job, aimed: Sequence[Sizes] = ()) -> Original:
    eager = Eager(case.module, case.inputs[0])
    if cell.eager_precision != cell.axes.precision:
        eager.product_type = getattr(torch, cell.axes.precision)
    domain = domain_of(case, dynamic=cell.axes.shapes == "dynamic")
    chosen = choose_calls(case, eager, domain, cell.eager_precision, job, aimed)
    reference = _reference(cell, case, eager, domain, chosen, job)
    return Original(eager, domain, reference, chosen.unseen_state)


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
    for paths in joined_paths_within(changed) if changed is not None else ():
        paths.declare(Declared(domain.axes, domain.ranges, domain.values))
    eager, reference, outputs = fitted_to(changed, original.eager, original.reference)
    inputs = fresh(reference.calls[0].inputs)
    signature = Signature(with_input_tensors(eager.template, inputs), outputs)
    # The state that a recipe has made explicit comes last, and has no dynamic dimension.
    axes = [*domain.axes, *[{}] * len(inputs)][: len(inputs)] if domain.axes else ()
    return Subject(
        eager.module, signature, inputs, axes, domain.ranges, values=domain.values
    ), reference
