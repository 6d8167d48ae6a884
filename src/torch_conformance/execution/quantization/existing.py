"""A narrow file that exists already, against the float32 model."""

from collections import deque
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import torch

from torch_conformance.contracts import registry
from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.job import Job
from torch_conformance.core.axes import VALUES
from torch_conformance.core.comparison_record import Fidelity
from torch_conformance.core.record import Comparison, QuantizationReport
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.execution.calling import answers
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.quantization.cost import Cost
from torch_conformance.execution.reference import Reference
from torch_conformance.quantization.floor import Floor
from torch_conformance.quantization.formats.files import narrow_type_of
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Finding, Rule, compare
from torch_conformance.tensors.comparison.tensors import dtype_name

NO_REFERENCE = (
    "A quantized file has no reference that is independent of it, so it was held only to the "
    "floor against the float32 model."
)
#: Another processor's kernels may cost a shipped file this many dB. Another model costs more.
DRIFT_DB = 3.0


def with_type_of(file: Path, cell: Cell, module: torch.nn.Module, job: Job) -> Cell:
    """The cell in the narrow type that the file has, unless it names one or the model has it."""
    plain = (cell.axes.quantization, cell.axes.precision) == ("none", "float32")
    if not plain or (found := narrow_type_of(file)) is None:
        return cell
    held = {dtype_name(tensor) for tensor in (*module.parameters(), *module.buffers())}
    if held & ({"int8", "uint8"} if found.endswith("weights") else {found} - {"int8"}):
        return cell
    job.note(f"The file is in {found}, and the model in float32.")
    if found in VALUES["quantization"]:
        return replace(cell, axes=cell.axes.model_copy(update={"quantization": found}))
    # The model has been run in float32, as it is for mixed precision.
    recipes = (*cell.recipes, registry.recipes()["mixed-precision"])
    return replace(cell, axes=cell.axes.model_copy(update={"precision": found}), recipes=recipes)


def compare_with_floats(
    cell: Cell,
    backend: Backend,
    runner: Runner,
    reference: Reference,
    job: Job,
    stages: Stages,
    shipped: Fidelity | None = None,
) -> Outcome:
    """For a quantized file. `shipped` is what `ship` measured, if it wrote the file."""
    rule = Rule(backend.numerics(), (reference.tolerance, *cell.tolerances))
    cost = Cost(cell, cell.axes.quantization, reference, rule, job)
    comparison = Comparison(matches=False, calls=len(reference.calls))
    try:
        stages.enter(Stage.RUN)
        calls = chain(reference.calls, reference.samples or ())
        made = cost.watching(answers(runner, calls, output_count=reference.output_count))
        for answer in islice(made, len(reference.calls)):
            layout = compare([answer.call], [reference.nest(answer.outputs)], rule)
            wrong = layout.kind in (Failure.STRUCTURE, Failure.SHAPE, Failure.DTYPE)
            if layout.problem and wrong and not answer.call.extreme:
                return Outcome(
                    Status.FAIL, Stage.COMPARE, layout.problem, comparison, kind=layout.kind
                )
        deque(made, maxlen=0)
        stages.enter(Stage.COMPARE)
        found = cost.measure(comparison)
    except Exception as error:
        return stages.outcome_of(error)
    job.report("quantized", QuantizationReport(top1_agreement=found.agreement))
    job.note(NO_REFERENCE)
    then = None
    if shipped and shipped.data == found.data:
        then = shipped.sqnr_db
    elif shipped and not cost.samples.calls and (shipped.example_sqnr_db or 0) > 2 * DRIFT_DB:
        # The floor was met on samples that are not here, so this must be the same pair.
        then, cost.floor = shipped.example_sqnr_db, Floor()
        found.margin_db = None
        job.note(f"The floor was not checked again. `ship` found: {shipped}.")
    finding = cost.held_to_floor(Finding(comparison))
    now = found.sqnr_db if shipped and shipped.data == found.data else found.example_sqnr_db
    if not finding.problem and then is not None and (now or 0) < min(then, 60) - DRIFT_DB:
        problem = f"the SQNR is {now} dB, and was {then} dB against the model that was shipped"
        finding = replace(finding, problem=problem, kind=Failure.BELOW_FLOOR)
    if finding.problem:
        advice = "" if cost.samples.calls else ". For real inputs to judge it by, pass --data"
        message = finding.problem + advice
        return Outcome(Status.FAIL, Stage.COMPARE, message, comparison, kind=finding.kind)
    comparison.matches = True
    if backend.out_of_reach():
        return Outcome(Status.CONVERTED, Stage.COMPARE, "emulated, not executed", comparison)
    return Outcome(Status.PASS, Stage.COMPARE, comparison=comparison)
