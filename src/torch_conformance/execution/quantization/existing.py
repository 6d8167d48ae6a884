"""A quantized file that exists already, against the float model."""

from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.job import Job
from torch_conformance.core.record import Comparison, QuantizationReport
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.execution.calling import answers
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.quantization.cost import below_floor, measure_against_floats
from torch_conformance.execution.quantization.model import setting_of
from torch_conformance.execution.reference import Reference
from torch_conformance.quantization import calibration
from torch_conformance.tensors.comparison.outputs import Rule, compare

#: Nothing else can tell such a file from one of another model, so it always has a floor.
DEFAULT_FLOOR_DB = 20.0
NO_REFERENCE = (
    "A quantized file has no reference that is independent of it, so only its SQNR against the "
    "float model was checked."
)


def compare_with_floats(
    runner: Runner, reference: Reference, rule: Rule, job: Job, stages: Stages, *, emulated: bool
) -> Outcome:
    report, comparison = QuantizationReport(), Comparison(matches=False)
    try:
        stages.enter(Stage.RUN)
        samples = calibration.divide(reference.samples or ())[1]
        calls = [*reference.calls, *samples]
        answered = answers(runner, calls, output_count=reference.output_count)
        outputs = [reference.nest(answer.outputs) for answer in answered]

        stages.enter(Stage.COMPARE)
        layout = compare(calls[:1], outputs[:1], rule)
        if layout.problem and layout.kind in (Failure.STRUCTURE, Failure.SHAPE, Failure.DTYPE):
            return Outcome(Status.FAIL, Stage.COMPARE, layout.problem, comparison, 0, layout.kind)
        pairs = list(zip(calls, outputs, strict=True))
        comparison.calls = len(measure_against_floats(pairs, reference, rule, comparison, report))
    except Exception as error:
        return stages.outcome_of(error)
    job.report("quantized", report)
    job.note(NO_REFERENCE)
    sqnr, agreement = (setting_of(rule, name) for name in ("min_sqnr_db", "min_agreement"))
    if below := below_floor(
        comparison, report, DEFAULT_FLOOR_DB if sqnr is None else sqnr, agreement
    ):
        return Outcome(Status.FAIL, Stage.COMPARE, below, comparison, kind=Failure.BELOW_FLOOR)
    comparison.matches = True
    status = Status.CONVERTED if emulated else Status.PASS
    return Outcome(status, Stage.COMPARE, "emulated, not executed" if emulated else "", comparison)
