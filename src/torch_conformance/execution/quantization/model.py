"""A quantized cell: what the backend is given, and whether it computes what that should."""

from __future__ import annotations

import functools
import itertools
import logging
import random
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.tolerance import Numerics, Tolerance
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.record import Blocker, Comparison, QuantizationReport
from torch_conformance.core.vocabulary import Failure
from torch_conformance.core.wording import layer_text
from torch_conformance.execution.calling import Answer, answers
from torch_conformance.execution.reference import Reference
from torch_conformance.quantization import calibration, layers
from torch_conformance.quantization.fidelity import Meter
from torch_conformance.quantization.floor import Floor, setting_of
from torch_conformance.quantization.formats import is_quantized, simulation_of
from torch_conformance.quantization.formats.simulation import Simulation
from torch_conformance.quantization.outputs import Expected, compare_in_steps
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import (
    Call,
    Finding,
    Outputs,
    Rule,
    compare,
    tensors_by_path,
)

logger = logging.getLogger(__name__)

#: So many samples join the calls on which the backend is compared with the quantized reference.
COMPARED_SAMPLES = 6
#: A recipe must leave this share of the weights integers, and dynamic int8 alone the second.
LEAST_SHARE, LEAST_DYNAMIC_SHARE = 0.1, 0.5
#: Kernels that round their input as they run have no steps to count, and must keep this SQNR.
RUN_TIME_FLOOR = Floor(15.0, 15.0)


class NotQuantized(StageFailure):
    """The cell says that it is quantized, and no op is."""

    kind = Failure.NOT_QUANTIZED


@dataclass
class QuantizedModel:
    artifact: Artifact
    reference: Reference
    scheme: str = "int8"
    #: The float graph that it was made from. None for a model that came quantized.
    unquantized: Simulation | None = None
    #: Where the quantizer's inputs are from.
    calibration: str | None = None
    #: Whether a pass needs each layer to be right, too. Otherwise only a diagnosis asks that.
    by_layer: bool = False
    #: Takes another artifact along the cell's route. Its files go where the job says.
    runner_for: Callable[[Artifact, Job], Runner] | None = None

    @classmethod
    def of(
        cls, cell: Cell, backend: Backend, artifact: Artifact, reference: Reference, job: Job
    ) -> QuantizedModel | None:
        """None for a float model in a float cell."""
        scheme, reference = cell.axes.quantization, replace(reference, weak_layers=())
        if is_quantized(artifact):
            return cls(artifact, reference, scheme)
        if scheme == "none":
            return None
        unquantized = simulation_of(artifact, 4 if scheme == "int4-weights" else 8)
        # A quantizer may still have to call the model once.
        inputs: calibration.Inputs = [artifact.inputs] if scheme == "int8" else []
        origin = None
        if scheme == "int8" and not artifact.narrowing.int8_dynamic:
            only_real = reference.whole and (cell.real_calibration or bool(cell.source.data))
            inputs, origin = calibration.choose(
                reference.calls, reference.samples, unquantized.runner, only_real=only_real
            )
        quantized = backend.quantize(artifact, scheme, inputs, job)
        if origin and reference.whole:
            real = itertools.chain((x for x in reference.calls if x.given), reference.samples or ())
            values = calibration.input_ranges(real, artifact.accepted_values)
            quantized = replace(quantized, calibrated_values=values)
        model = cls(quantized, reference, scheme, unquantized, origin, backend.shows_activations)
        model._require_weights()
        return model

    @functools.cached_property
    def simulation(self) -> Simulation:
        plain = replace(self.artifact.narrowing, int8_dynamic=False)
        return simulation_of(replace(self.artifact, narrowing=plain))

    @functools.cached_property
    def calls(self) -> Sequence[Call]:
        """Those on which the backend is compared."""
        samples = itertools.islice(self.reference.samples or (), COMPARED_SAMPLES)
        return [*self.reference.calls, *samples]

    @property
    def rounds_as_it_runs(self) -> bool:
        return self.artifact.kind == "onnx" and not self.simulation.activations

    @property
    def _integer_share(self) -> float | None:
        total = self.unquantized.float_elements if self.unquantized else 0
        return 1 - self.simulation.float_elements / total if total else None

    def _require_weights(self) -> None:
        plan = self.artifact.narrowing
        if self.reference.whole and (plan.float_layers or plan.int8_dynamic):
            share = self._integer_share or 0.0
            if share < (LEAST_SHARE if plan.float_layers else LEAST_DYNAMIC_SHARE):
                raise NotQuantized(f"too little was quantized: {share:.0%} of the weights")

    def require_integers(self, kernels: Callable[[], int | None]) -> None:
        """Asked of whole models only: a probe may be of an op that no quantizer takes."""
        if not self.reference.whole or self.scheme == "none":
            return
        if not self.simulation.quantized_tensors:
            raise NotQuantized("nothing was quantized: the quantizer found no op that it takes")
        if self.scheme == "int8" and kernels() == 0:
            raise NotQuantized("nothing was quantized: the backend computes every op in floats")

    def report(self, job: Job) -> QuantizationReport:
        report = QuantizationReport(quantized_tensors=self.simulation.quantized_tensors)
        if self.unquantized is None:
            report.reference = "the model itself, which was quantized already"
            job.note("The model was quantized already, so no float model can measure it.")
            return report
        report.reference, report.calibration = self.simulation.description, self.calibration
        report.integer_share = self._integer_share
        if self.calibration:
            job.note(f"Calibrated on {self.calibration}.")
        if self.artifact.narrowing.float_layers:
            job.note(f"{report.integer_share or 0:.0%} of the weights are integers.")
        return report

    def run(self, runner: Runner, calls: Sequence[Call] | None = None) -> list[Answer]:
        made = answers(
            runner,
            self.calls if calls is None else calls,
            output_count=self.reference.output_count,
            complex_as_real=self.artifact.complex_as_real,
        )
        return list(made)

    def nested(self, answered: Sequence[Answer]) -> list[Any]:
        return [self.reference.nest(answer.outputs) for answer in answered]

    def compare(self, answered: Sequence[Answer], rule: Rule, *, ruined: bool = False) -> Finding:
        """Where the model is `ruined`, right kernels differ by much, and only its export counts."""
        if self.unquantized is not None:
            # The reference is made from the exported graph, and would share a fault of it.
            calls = [*self.reference.calls, *self.reference.sweep]
            exported = self.run(self.unquantized.runner(), calls)
            before = self._as_floats(calls, exported, replace(rule, numerics=Numerics()))
            if before.problem:
                problem = f"{before.problem}, before it is quantized"
                return replace(before, problem=problem, kind=Failure.WRONG_IN_FLOATS)
        if ruined:
            return Finding(Comparison(matches=False, calls=len(answered)))
        if self.rounds_as_it_runs and self.unquantized is not None:
            return self._by_noise(answered, rule)
        if not self.simulation.activations:
            return self._as_floats(self._with_rounded_weights(), answered, rule)
        expected, limit = self.expected(), setting_of(rule.tolerances, "steps")
        finding = compare_in_steps(
            self.judged_outputs(answered), expected, rule.numerics.narrows, limit
        )
        positions = [at for at, call in enumerate(self.calls) if not call.extreme]
        if finding.call is not None:
            return replace(finding, call=positions[finding.call])
        by_layer = self.by_layer and self.reference.whole and limit is None
        return self._by_layer(finding) if by_layer and not finding.problem else finding

    def _by_layer(self, finding: Finding) -> Finding:
        try:
            departure = self.first_departure()
        except Exception:
            logger.exception("The backend does not take the graph that returns every activation.")
            return finding
        # The only caveat so far is about the width of the limits at the outputs.
        finding.comparison.caveats.clear()
        if departure is None:
            return finding
        finding.comparison.matches = False
        layer = layer_text(departure.module or "forward")
        problem = f"values differ from the quantized reference in {layer}: {departure.detail}"
        return Finding(finding.comparison, problem, 0, Failure.VALUES)

    def first_departure(self) -> Blocker | None:
        """Sends the graph to the backend once more, with every activation as an output."""
        if not self.simulation.activations or self.runner_for is None:
            return None
        calls = [call.inputs for call in self.calls if not call.extreme]
        with tempfile.TemporaryDirectory() as folder:
            exposed = self.simulation.with_activations_as_outputs(Path(folder))
            runner = self.runner_for(exposed, Job(Path(folder), calls[0][0].device.type))
            return layers.first_departure(self.simulation, runner, [calls[0], *calls[-2:]])

    def _as_floats(self, calls: Sequence[Call], answered: Sequence[Answer], rule: Rule) -> Finding:
        return compare(calls, self.nested(answered), rule, [one.written for one in answered])

    def _by_noise(self, answered: Sequence[Answer], rule: Rule) -> Finding:
        calls, meter = self._with_rounded_weights(), Meter()
        loose = Tolerance(rtol=1e9, atol=1e9, relative_l2=1e9)
        layout = replace(rule, tolerances=[loose], custom=None, numerics=Numerics("float16"))
        finding = self._as_floats(calls, answered, layout)
        finding.comparison.tolerance = {}
        finding.comparison.rule = f"an SQNR of {RUN_TIME_FLOOR.sqnr_db:g} dB against the reference"
        if finding.problem and finding.kind is not Failure.VALUES:
            return finding
        for call, outputs in zip(calls, self.nested(answered), strict=True):
            if not call.extreme:
                meter.add(call, call.expected, outputs)
        below = RUN_TIME_FLOOR.shortfall(meter)
        finding.comparison.matches = below is None
        if below is None:
            return Finding(finding.comparison)
        problem = f"values differ from the quantized reference: {below}"
        return Finding(finding.comparison, problem, 0, Failure.VALUES)

    def _with_rounded_weights(self) -> Sequence[Call]:
        if self.unquantized is None:
            return self.calls
        answered = self.run(self.simulation.runner())
        return [
            replace(one.call, expected=nested, written=_written(one), precise=None, ties={})
            for one, nested in zip(answered, self.nested(answered), strict=True)
        ]

    def judged_outputs(self, answered: Sequence[Answer]) -> list[Outputs]:
        """Each call's outputs and written inputs. No calibrated range is meant for extreme ones."""
        return [
            _by_path(answer.call, nested, _written(answer))
            for answer, nested in zip(answered, self.nested(answered), strict=True)
            if not answer.call.extreme
        ]

    def expected(self) -> Expected:
        simulation = self.simulation
        answered = self.run(simulation.runner())
        simulated = self.judged_outputs(answered)
        calls = [call for call in self.calls if not call.extreme]
        # A model that came quantized is its own reference, whatever the exporter has made of it.
        own = [_by_path(call, call.expected, dict(call.written)) for call in calls]
        coin = random.Random(0)
        mixed = [coin.choice((-size, size)) for size in simulation.leeway]
        runners = [
            simulation.runner(offsets=[sign * size for size in offsets])
            for offsets in (simulation.leeway, mixed)
            for sign in (1, -1)
        ]
        # By their memory, since a recipe may put other tensors in the place of the graph's.
        pairs = zip(answered[0].outputs, simulation.output_scales, strict=False)
        scales = {tensor.data_ptr(): scale for tensor, scale in pairs}
        first = tensors_by_path(self.reference.nest(answered[0].outputs))
        return Expected(
            [call.label for call in calls],
            own if self.unquantized is None else simulated,
            simulated,
            [self.judged_outputs(self.run(runner)) for runner in runners],
            {path: scale for path, one in first.items() if (scale := scales.get(one.data_ptr()))},
        )


def _by_path(call: Call, nested: Any, written: dict[int, torch.Tensor]) -> Outputs:
    inputs: Outputs = {(call.input_name(at),): value for at, value in written.items()}
    return tensors_by_path(nested) | inputs


def _written(answer: Answer) -> dict[int, torch.Tensor]:
    """Of the tensors that may hold a written input, the one that is nearest to eager's."""

    def nearest(candidates: Sequence[torch.Tensor], wanted: torch.Tensor) -> torch.Tensor:
        return min(candidates, key=lambda one: float((one.double() - wanted.double()).norm()))

    return {at: nearest(answer.written[at], value) for at, value in answer.call.written.items()}
