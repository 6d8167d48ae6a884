"""The first job of a cell: build, reference and export. Its cells share what it leaves."""

import os
import random
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy
import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.contracts.flattening import (
    Signature,
    input_tensors,
    tensors_in,
    with_input_tensors,
    with_tensors,
)
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point
from torch_conformance.core.errors import Mismatch, StageFailure
from torch_conformance.core.messages import describe, one_line
from torch_conformance.core.vocabulary import Stage
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import export_with_recipes
from torch_conformance.execution.route import Reference
from torch_conformance.graph.executed import executed_ops
from torch_conformance.graph.sites import whole_stacks
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Call
from torch_conformance.tensors.reference.calls import reference_calls
from torch_conformance.tensors.reference.dynamic import Dimensions, dynamic_dimensions
from torch_conformance.tensors.reference.eager import Eager, fresh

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
        prepared.case = case = _build(cell, job)

        stages.enter(Stage.REFERENCE)
        eager = Eager(case.module, case.inputs[0])
        dimensions = dynamic_dimensions(case) if cell.axes.shapes == "dynamic" else ()
        calls = reference_calls(case, eager, dimensions, cell.axes.precision, job)

        stages.enter(Stage.EXPORT)
        eager, outputs = _with_recipes(cell, eager, calls[0])
        prepared.reference = Reference(
            calls, _nesting(eager, outputs), case.tolerance, case.compare
        )
        prepared.subject = _subject(eager, calls[0], outputs, dimensions)
        try:
            prepared.artifact = _export(cell, prepared.subject, job)
        finally:
            # Tracing calls the model, and an artifact may share its buffers.
            eager.snapshot.restore()
        for op in executed_ops(prepared.subject, prepared.artifact):
            job.report("ops", op)
    except Exception as error:
        prepared.failure, prepared.error = stages.outcome_of(error), error
    return prepared


def _build(cell: Cell, job: Job) -> Case:
    os.chdir(cell.source.folder)
    sys.path.insert(0, str(cell.source.folder))
    # A model that sets no seed still gets the same weights in every cell and every run.
    random.seed(0)
    numpy.random.seed(0)
    torch.manual_seed(0)
    # Python would take its bytecode for a file that is edited again within the same second.
    with mock.patch.object(sys, "dont_write_bytecode", True):
        case = cell.source.load()
    # Eager on one thread gives the same bits at any worker count, and leaves this process forkable.
    torch.set_num_threads(1)
    for note in case.notes:
        job.note(note)
    if any(part.training for part in case.module.modules()) and _can_eval(case.module):
        job.note("The model was in training mode, and was put in eval mode.")
    if cell.axes.device == "cuda":
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
    dtype = None if cell.axes.precision == "float32" else getattr(torch, cell.axes.precision)

    def place(inputs: Inputs) -> Inputs:
        moved = [
            tensor.to(cell.axes.device, dtype if tensor.is_floating_point() else None)
            for tensor in input_tensors(inputs)
        ]
        return with_input_tensors(inputs, moved)

    return replace(
        case,
        module=case.module.to(cell.axes.device, dtype),
        inputs=[place(inputs) for inputs in case.inputs],
        resized=[place(inputs) for inputs in case.resized],
    )


def _can_eval(module: torch.nn.Module) -> bool:
    try:
        module.eval()
    except NotImplementedError:
        # The module of an ExportedProgram has its mode baked in.
        return False
    return True


def _with_recipes(cell: Cell, eager: Eager, first: Call) -> tuple[Eager, Any]:
    """The module after its recipes, and what it returns for the first call."""
    recipes = cell.recipes_at(Point.MODULE)
    if not recipes:
        return eager, first.expected
    module = eager.module
    for recipe in recipes:
        module = recipe.apply(module)
    try:
        _can_eval(module)
        changed = Eager(module, eager.template)
        return changed, changed.once(first.inputs)
    except Exception as error:
        raise StageFailure(f"eager PyTorch fails after the recipes: {describe(error)}") from error


def _nesting(eager: Eager, outputs: Any) -> Callable[[Sequence[torch.Tensor]], Any]:
    """What turns a backend's flat outputs into the unchanged model's."""
    count = len(tensors_in(outputs))
    restore = getattr(eager.module, "restore_outputs", lambda nested: nested)

    def nest(tensors: Sequence[torch.Tensor]) -> Any:
        if len(tensors) != count:
            raise Mismatch(f"structure differs: {len(tensors)} outputs, eager gives {count}")
        return restore(with_tensors(outputs, tensors))

    return nest


def _subject(eager: Eager, first: Call, outputs: Any, dimensions: Dimensions) -> Subject:
    inputs = fresh(first.inputs)
    signature = Signature(with_input_tensors(eager.template, inputs), outputs)
    return Subject(eager.module, signature, inputs, dimensions)


def _export(cell: Cell, subject: Subject, job: Job) -> Artifact:
    with warnings.catch_warnings(record=True) as caught, whole_stacks():
        warnings.simplefilter("default")
        try:
            return export_with_recipes(cell, subject, job)
        finally:
            _report_warnings(caught, job)


def _report_warnings(caught: Sequence[warnings.WarningMessage], job: Job) -> None:
    about_the_model = []
    for one in caught:
        print(warnings.formatwarning(one.message, one.category, one.filename, one.lineno), end="")
        if not issubclass(one.category, DeprecationWarning | FutureWarning | ResourceWarning):
            sentence = one_line(str(one.message)).split(". ")[0]
            place = f"{Path(one.filename).name}:{one.lineno}"
            about_the_model.append(f"{one.category.__name__} at {place}: {sentence}")
    for text in list(dict.fromkeys(about_the_model))[:MAX_WARNINGS]:
        job.report("warnings", text)
