"""What quantization cost a cell against the float model, and the floors that a user has set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import CannotExecute
from torch_conformance.core.record import Comparison, QuantizationReport
from torch_conformance.core.vocabulary import Failure
from torch_conformance.core.wording import layer_text
from torch_conformance.execution.calling import Answer
from torch_conformance.execution.quantization.model import (
    BEFORE_QUANTIZING,
    QuantizedModel,
    setting_of,
)
from torch_conformance.execution.reference import Reference
from torch_conformance.quantization.losses import lossiest
from torch_conformance.quantization.noise import decibels, noise_ratio
from torch_conformance.tensors.comparison.outputs import (
    Call,
    Finding,
    Outputs,
    Rule,
    compare,
    tensors_by_path,
)
from torch_conformance.tensors.comparison.summary import SampleSummary

#: Below this, a result carries a warning even where the user has set no floor.
POOR_SQNR_DB = 15.0


def judged(model: QuantizedModel, answered: Sequence[Answer], rule: Rule, job: Job) -> Finding:
    """Both questions: whether the backend is right, and whether enough of the model is left."""
    undecided = None
    try:
        finding = model.compare(answered, rule)
    except CannotExecute as error:
        finding, undecided = Finding(Comparison(matches=False)), error
    measurable = finding.kind in (None, Failure.VALUES) and model.reference.whole
    if measurable and not (finding.problem or "").endswith(BEFORE_QUANTIZING):
        report = _measure(model, answered, finding.comparison, rule, job)
        job.report("quantized", report)
        floors = (setting_of(rule, name) for name in ("min_sqnr_db", "min_agreement"))
        if not finding.problem and (below := below_floor(finding.comparison, report, *floors)):
            return replace(finding, problem=below, kind=Failure.BELOW_FLOOR)
    if undecided:
        sqnr = finding.comparison.sqnr_db
        raise undecided if sqnr is None else CannotExecute(f"{undecided} (SQNR {sqnr} dB)")
    return finding


def _measure(
    model: QuantizedModel, answered: Sequence[Answer], comparison: Comparison, rule: Rule, job: Job
) -> QuantizationReport:
    report = QuantizationReport(quantized_tensors=model.simulation.quantized_tensors)
    if model.unquantized is None:
        report.reference = "the model itself, which was quantized already"
        job.note("The model was quantized already, so there is no float model to measure it by.")
        return report
    report.reference, report.calibration = model.simulation.description, model.calibration
    if model.calibration:
        job.note(f"Calibrated on {model.calibration}.")

    # Eager's own outputs would not do: a model with state met the samples in another order there.
    floats = model.nested(model.run(model.unquantized.runner()))
    pairs = [
        (replace(answer.call, expected=exact, precise=None), outputs)
        for answer, exact, outputs in zip(answered, floats, model.nested(answered), strict=True)
    ]
    calls = measure_against_floats(pairs, model.reference, rule, comparison, report)

    def outputs_of(runner: Runner) -> list[Outputs]:
        alone = model.run(runner, [replace(calls[0], fed={})])
        return list(map(tensors_by_path, model.nested(alone)))

    report.lossiest = lossiest(model.simulation, model.unquantized, outputs_of)
    if comparison.sqnr_db is not None and comparison.sqnr_db < POOR_SQNR_DB:
        left = f"Quantization leaves an SQNR of only {comparison.sqnr_db} dB{_worst(report)}"
        job.note(f"{left}. A floor, `min_sqnr_db`, makes that a failure.")
    return report


def measure_against_floats(
    pairs: Sequence[tuple[Call, Any]],
    reference: Reference,
    rule: Rule,
    comparison: Comparison,
    report: QuantizationReport,
) -> list[Call]:
    """Fills in the last two from the calls and outputs of real data, and returns those calls."""
    samples = [pair for pair in pairs if pair[0].sample is not None]
    pairs = samples or [pair for pair in pairs if pair[0].given]
    summary = SampleSummary(reference.metric if samples else None)
    for call, outputs in pairs:
        measured = compare([call], [outputs], replace(rule, custom=None))
        summary.add(call, outputs, replace(measured, problem=None))
    report.top1_agreement = summary.record().top1_agreement
    comparison.samples = summary.record() if samples else None
    ratio = noise_ratio(
        [tensors_by_path(outputs) for _, outputs in pairs],
        [tensors_by_path(call.expected) for call, _ in pairs],
    )
    comparison.sqnr_db = None if ratio is None else decibels(ratio)
    return [call for call, _ in pairs]


def _worst(report: QuantizationReport) -> str:
    layers = (layer_text(one.module or "forward") for one in report.lossiest[:1])
    return "".join(f"; most is lost in {layer}" for layer in layers)


def below_floor(
    comparison: Comparison, report: QuantizationReport, sqnr: float | None, agreement: float | None
) -> str | None:
    for name, value, setting, floor in (
        ("SQNR in dB", comparison.sqnr_db, "min_sqnr_db", sqnr),
        ("top-1 agreement", report.top1_agreement, "min_agreement", agreement),
    ):
        if floor is None:
            continue
        comparison.tolerance[setting] = floor
        if value is None:
            return f"`{setting}` is set, but this model has no {name} to hold to it"
        if value < floor:
            found = f"the {name} is {value:.3g}, and the floor {floor:g}"
            return f"quantization costs too much: {found}{_worst(report)}"
    return None
