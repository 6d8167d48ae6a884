"""A quantized cell: what the backend is given, and whether it computes what that should."""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.tolerance import Numerics
from torch_conformance.core.errors import StageFailure
from torch_conformance.core.vocabulary import Failure
from torch_conformance.execution.calling import Answer, answers
from torch_conformance.execution.reference import Reference
from torch_conformance.quantization import calibration
from torch_conformance.quantization.formats import is_quantized, simulation_of
from torch_conformance.quantization.formats.simulation import Simulation
from torch_conformance.quantization.outputs import Expected, compare_in_steps
from torch_conformance.tensors.comparison.outputs import (
    Call,
    Finding,
    Outputs,
    Rule,
    compare,
    tensors_by_path,
)

BEFORE_QUANTIZING = ", before it is quantized"


class NotQuantized(StageFailure):
    """The cell says that it is quantized, and no op is."""

    kind = Failure.NOT_QUANTIZED


@dataclass
class QuantizedModel:
    artifact: Artifact
    #: Its calls end with the samples that the quantizer has not seen.
    reference: Reference
    #: The float graph that it was made from. None for a model that came quantized.
    unquantized: Simulation | None = None
    #: Where the quantizer's inputs are from.
    calibration: str | None = None

    @classmethod
    def of(
        cls, scheme: str, backend: Backend, artifact: Artifact, reference: Reference, job: Job
    ) -> QuantizedModel | None:
        """None for a float model in a float cell."""

        def with_samples(samples: Sequence[Call]) -> Reference:
            calls = [*reference.calls, *samples]
            return replace(reference, calls=calls, samples=None, weak_layers=())

        samples = reference.samples or ()
        unseen = itertools.islice(samples, calibration.MAX_SAMPLES // calibration.HELD_OUT)
        if is_quantized(artifact):
            return cls(artifact, with_samples(list(unseen)))
        if scheme == "none":
            return None
        unquantized = simulation_of(artifact)
        if scheme == "int8":
            split = calibration.split(reference.calls, samples, unquantized.runner)
        else:
            split = calibration.Split((), list(unseen), None)
        quantized = backend.quantize(artifact, scheme, split.calibration, job)
        return cls(quantized, with_samples(split.held_out), unquantized, split.description)

    @functools.cached_property
    def simulation(self) -> Simulation:
        return simulation_of(self.artifact)

    def require_integers(self, scheme: str, kernels: Callable[[], int | None]) -> None:
        """Asked of whole models only: a probe may be of an op that no quantizer takes."""
        if not self.reference.whole or scheme == "none":
            return
        if not self.simulation.quantized_tensors:
            raise NotQuantized("nothing was quantized: the quantizer found no op that it takes")
        if scheme == "int8" and kernels() == 0:
            raise NotQuantized("nothing was quantized: the backend computes every op in floats")

    def run(self, runner: Runner, calls: Sequence[Call] | None = None) -> list[Answer]:
        made = answers(
            runner,
            self.reference.calls if calls is None else calls,
            output_count=self.reference.output_count,
            complex_as_real=self.artifact.complex_as_real,
        )
        return list(made)

    def nested(self, answered: Sequence[Answer]) -> list[Any]:
        return [self.reference.nest(answer.outputs) for answer in answered]

    def compare(self, answered: Sequence[Answer], rule: Rule) -> Finding:
        if self.unquantized is not None:
            # The reference is made from the exported graph, and would share a fault of it.
            calls = [call for call in self.reference.calls if call.sample is None]
            exported = self.run(self.unquantized.runner(), calls)
            before = self._as_floats(calls, exported, replace(rule, numerics=Numerics()))
            if before.problem:
                return replace(before, problem=f"{before.problem}{BEFORE_QUANTIZING}")
        if not self.simulation.activations:
            return self._as_floats(self._with_rounded_weights(), answered, rule)
        expected, limit = self.expected(), setting_of(rule, "steps")
        finding = compare_in_steps(
            self.judged_outputs(answered), expected, rule.numerics.narrows, limit
        )
        positions = [at for at, call in enumerate(self.reference.calls) if not call.extreme]
        return finding if finding.call is None else replace(finding, call=positions[finding.call])

    def _as_floats(self, calls: Sequence[Call], answered: Sequence[Answer], rule: Rule) -> Finding:
        return compare(calls, self.nested(answered), rule, [one.written for one in answered])

    def _with_rounded_weights(self) -> Sequence[Call]:
        if self.unquantized is None:
            return self.reference.calls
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
        calls = [call for call in self.reference.calls if not call.extreme]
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


def setting_of(rule: Rule, name: str) -> float | None:
    """A field of `Tolerance`, from the last one that sets it."""
    values = (getattr(tolerance, name, None) for tolerance in reversed(rule.tolerances))
    return next((value for value in values if value is not None), None)


def _by_path(call: Call, nested: Any, written: dict[int, torch.Tensor]) -> Outputs:
    inputs: Outputs = {(call.input_name(at),): value for at, value in written.items()}
    return tensors_by_path(nested) | inputs


def _written(answer: Answer) -> dict[int, torch.Tensor]:
    """Of the tensors that may hold a written input, the one that is nearest to eager's."""

    def nearest(candidates: Sequence[torch.Tensor], wanted: torch.Tensor) -> torch.Tensor:
        return min(candidates, key=lambda one: float((one.double() - wanted.double()).norm()))

    return {at: nearest(answer.written[at], value) for at, value in answer.call.written.items()}
