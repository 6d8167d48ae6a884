"""The user's question about a narrow cell: whether enough of the float32 model is left."""

import collections
import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from torch_conformance.contracts.backend import Runner
from torch_conformance.contracts.job import Job
from torch_conformance.core.comparison_record import Fidelity
from torch_conformance.core.errors import CannotExecute
from torch_conformance.core.record import Blocker, Comparison, QuantizationReport
from torch_conformance.core.vocabulary import Failure
from torch_conformance.core.wording import layer_text
from torch_conformance.execution.calling import Answer
from torch_conformance.execution.quantization.float32 import Float32Model
from torch_conformance.execution.quantization.model import QuantizedModel
from torch_conformance.execution.reference import Reference
from torch_conformance.quantization import calibration, losses
from torch_conformance.quantization.fidelity import Meter
from torch_conformance.quantization.floor import STEP_DB, Floor, own_floors, setting_of
from torch_conformance.quantization.half import HalfPrecision, overflow_text
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Call, Finding, Rule, compare
from torch_conformance.tensors.comparison.summary import SampleSummary

#: The layers that lose most are searched for on so many calls, or inputs of so many values.
SEARCHED_CALLS, SEARCHED_VALUES = 4, 100_000
#: By this floor, noise is plainly relative to the signal.
_NO_FLOOR = Floor(0.0, 0.0)
_NUMERICAL = (None, Failure.VALUES, Failure.NOT_FINITE)


class Cost:
    """Watches a backend's answers go by, and then holds them to the floor."""

    def __init__(
        self, cell: Cell, narrow_type: str, reference: Reference, rule: Rule, job: Job
    ) -> None:
        self._cell, self._reference, self._rule, self._job = cell, reference, rule, job
        self._type, self.floor = narrow_type, Floor.of(narrow_type, rule.tolerances)
        self._calibrated = narrow_type == "int8" and not cell.narrowing.int8_dynamic
        self._float32 = Float32Model(cell, job)
        #: Of the model's own input sets, of those and the ones derived from them, and of samples.
        self.given, self._derived, self.samples = Meter(), Meter(), Meter()
        self._summary = SampleSummary(reference.metric)
        #: The first calls that each meter has seen, with the float32 model's inputs and outputs.
        self._seen: dict[int, list[Call]] = collections.defaultdict(list)

    @classmethod
    def of(
        cls, cell: Cell, reference: Reference, rule: Rule, job: Job, model: QuantizedModel | None
    ) -> Self | None:
        """None where nothing is narrow, or where only the conformance question is asked."""
        if not reference.whole:
            return None
        if model:
            came_quantized = model.unquantized is None
            return None if came_quantized else cls(cell, model.scheme, reference, rule, job)
        types = [x for x in (cell.axes.precision, rule.numerics.precision) if x != "float32"]
        cost = cls(cell, types[0], reference, rule, job) if types else None
        return cost if cost and cost.floor else None

    def watching(self, answers: Iterable[Answer]) -> Iterator[Answer]:
        """The reference's calls and then its samples, all of them and in their order."""
        for at, answer in enumerate(answers, start=-len(self._reference.calls)):
            call = self._float32.call(answer.call)
            meters = []
            if call.sample is None and not call.extreme:
                meters = [self._derived, self.given] if call.given else [self._derived]
            elif call.sample and (calibration.is_held_out(at) or not self._calibrated):
                meters = [self.samples]
            # A wrong structure is for the comparison to report.
            with contextlib.suppress(KeyError):
                self._add(call, self._reference.nest(answer.outputs), meters)
            yield answer

    def _add(self, call: Call, outputs: Any, meters: Sequence[Meter]) -> None:
        for meter in meters:
            meter.add(call, call.expected, outputs)
            seen = self._seen[id(meter)]
            values = sum(tensor.numel() for one in seen for tensor in one.inputs)
            if len(seen) < SEARCHED_CALLS and values < SEARCHED_VALUES:
                seen.append(call)
            if meter is self.samples and self._type.startswith("int"):
                measured = compare([call], [outputs], replace(self._rule, custom=None))
                self._summary.add(call, outputs, replace(measured, problem=None))

    @property
    def _meter(self) -> Meter:
        if self.samples.calls:
            return self.samples
        # A calibrated range is not meant for inputs that were made up afterwards.
        return self.given if self._calibrated else self._derived

    def measure(self, comparison: Comparison) -> Fidelity:
        count = self._meter.calls
        if self._meter is self.samples:
            data = f"{count} samples" + " that did not calibrate it" * self._calibrated
        else:
            data = "the model's inputs" + " and others made from them" * (count > self.given.calls)
        comparison.fidelity = fidelity = self._meter.record(data)
        fidelity.example_sqnr_db = self.given.record("").sqnr_db
        comparison.sqnr_db = fidelity.sqnr_db
        if self._summary.count:
            comparison.samples = self._summary.record()
        if self.floor:
            fidelity.margin_db = self.floor.margin_db(self._meter)
            comparison.tolerance |= own_floors(self._rule.tolerances)
        return fidelity

    def held_to_floor(self, finding: Finding, worst: str | None = None) -> Finding:
        """`worst` is the layer that loses most."""
        if finding.problem or not self.floor or not (below := self.floor.shortfall(self._meter)):
            return finding
        problem = f"{self._type} loses too much of the float32 model: {below}"
        if worst is not None:
            problem += f"; most is lost in {layer_text(worst or 'forward')}"
        return replace(finding, problem=problem, kind=Failure.BELOW_FLOOR)

    def of_integers(self, model: QuantizedModel, answered: Sequence[Answer]) -> Finding:
        """Both questions: whether the backend is right, and whether enough of the model is left."""
        undecided = None
        below = self.floor and self.floor.shortfall(self._meter)
        ruined = bool(
            below and setting_of(self._rule.tolerances, "floor") and self._is_ruined(model)
        )
        try:
            finding = model.compare(answered, self._rule, ruined=ruined)
        except CannotExecute as error:
            finding, undecided = Finding(Comparison(matches=False)), error
        if finding.kind in _NUMERICAL:
            fidelity, report = self.measure(finding.comparison), model.report(self._job)
            report.top1_agreement = fidelity.agreement
            if self._cell.diagnose:
                self._find_losses(model, fidelity, report)
            self._job.report("quantized", report)
            worst = next((layer.module for layer in report.lossiest), None)
            finding = self.held_to_floor(finding, worst)
        if undecided and not finding.problem:
            raise CannotExecute(f"{undecided} ({finding.comparison.fidelity})")
        return finding

    def _is_ruined(self, model: QuantizedModel) -> bool:
        """Whether the quantized reference misses the floor too, so the backend is not to blame."""
        calls, meter = [replace(call, fed={}) for call in self._seen[id(self._meter)]], Meter()
        simulated = model.nested(model.run(model.simulation.runner(), calls))
        for call, outputs in zip(calls, simulated, strict=True):
            meter.add(call, call.expected, outputs)
        return bool(self.floor and self.floor.shortfall(meter))

    def _find_losses(
        self, model: QuantizedModel, fidelity: Fidelity, report: QuantizationReport
    ) -> None:
        below = (fidelity.margin_db or 0) < 0
        # Many runs are needed, so a file that meets its floor goes without, as weights alone do.
        if not model.unquantized or not (
            below or (model.simulation.activations and not self.floor)
        ):
            return
        calls = [replace(x, fed={}) for x in self._seen[id(self._meter)][: None if below else 1]]

        @functools.lru_cache(maxsize=2)
        def outputs_of(runner: Runner) -> list[Any]:
            return model.nested(model.run(runner, calls))

        def noise_of(runner: Runner, baseline: Runner) -> float:
            return self._noise(calls, outputs_of(baseline), outputs_of(runner))

        sources, total = losses.quantization_noise(model.simulation, model.unquantized, noise_of)
        report.lossiest = losses.by_layer(sources)
        if below:
            fidelity.keep_float = losses.enough_layers(sources, total, fidelity.margin_db or 0)

    def _noise(
        self, calls: Sequence[Call], expected: Sequence[Any], actual: Iterable[Any]
    ) -> float:
        meter = Meter()
        for triple in zip(calls, expected, actual, strict=True):
            meter.add(*triple)
        return _NO_FLOOR.noise(meter)

    def of_floats(self, finding: Finding) -> Finding:
        """`finding` is the answer to the conformance question."""
        if finding.kind not in _NUMERICAL:
            return finding
        fidelity = self.measure(finding.comparison)
        finding, plan = self.held_to_floor(finding), self._cell.narrowing
        if not finding.problem:
            return finding
        calls = self._seen[id(self._meter)]
        failed = self._reference.calls[finding.call or 0 :][:1]
        half = HalfPrecision(*self._float32.alone([*calls, *failed]), self._type)
        fidelity.keep_float = half.overflowing_layers(plan)
        cast = self._cell.eager_precision != "float32"
        if not plan.mixed_precision and (overflow := half.first_overflow(cast=cast)):
            self._job.report("blockers", overflow)
            problem = f"{overflow_text(overflow, self._type)}; {finding.problem}"
            return replace(finding, problem=problem, kind=Failure.OVERFLOW)
        if plan.mixed_precision and not fidelity.keep_float:
            layers = [layer for layer in half.layers() if not plan.keeps(layer)]

            def noise_of(some: range) -> float:
                results = half.rounded_in({layers[at] for at in some})
                return self._noise(half.calls, half.exact, (call.expected for call in results))

            sites = [Blocker(op="", module=layer) for layer in layers]
            sources = list(losses.noisiest_of(sites, [[x] for x in layers], noise_of))
            margin = min(fidelity.margin_db or 0, -STEP_DB)
            fidelity.keep_float = losses.enough_layers(sources, noise_of(range(len(sites))), margin)
        return finding


def judged(
    model: QuantizedModel, cost: Cost | None, answered: Sequence[Answer], rule: Rule, job: Job
) -> Finding:
    if cost:
        return cost.of_integers(model, answered)
    if model.reference.whole:
        job.report("quantized", model.report(job))
    return model.compare(answered, rule)
