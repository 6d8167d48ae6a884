"""One graph of samples on a route, with a verdict for each sample."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.contracts.flattening import Signature
from torch_conformance.contracts.job import Job, Reported
from torch_conformance.contracts.tolerance import DEFAULTS
from torch_conformance.core.errors import Mismatch
from torch_conformance.core.record import Comparison
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.execution.calling import answers
from torch_conformance.execution.comparing import rule_for
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import export_with_recipes
from torch_conformance.execution.reference import Reference
from torch_conformance.execution.route import Route, configured_backend
from torch_conformance.sources.ops.opinfo import is_among
from torch_conformance.sources.ops.sample import Sample, SideBySide
from torch_conformance.sources.ops.values import is_pointwise
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare, merged
from torch_conformance.tensors.comparison.tensors import all_same, is_inexact
from torch_conformance.tensors.reference.eager import fresh

#: These exist to keep the digits of a tiny result.
EXACT_NEAR_ZERO = "expm1 log1p sinh asinh atanh"
#: Any other op may be off by this many rounding steps of 1, or of the largest element of a result
#: in which elements meet.
ROUNDING_STEPS = 2


@dataclass(frozen=True)
class Wrong(Outcome):
    #: The flat position in the first output that is furthest off.
    element: int = 0


@dataclass
class Attempt:
    #: For each sample. Empty where the graph as a whole was refused.
    outcomes: list[Outcome] = field(default_factory=list)
    refusal: Outcome | None = None
    #: What the exporter and the backend have reported.
    reported: list[tuple[Reported, Any]] = field(default_factory=list)

    @property
    def alone(self) -> Outcome:
        """Of a graph with one sample."""
        return self.refusal or self.outcomes[0]


def is_wrong(outcome: Outcome) -> bool:
    return outcome.status is Status.FAIL and outcome.stage is Stage.COMPARE


def attempt(
    cell: Cell,
    samples: Sequence[Sample],
    job: Job,
    stages: Stages,
    until: Stage = Stage.COMPARE,
    stand_in: Backend | None = None,
) -> Attempt:
    """`stand_in` takes the place of the cell's backend, and is held to the same tolerance."""
    made = Attempt()
    with tempfile.TemporaryDirectory() as folder:
        job = replace(job, folder=Path(folder), report=lambda *item: made.reported.append(item))
        try:
            stages.enter(Stage.EXPORT)
            module = SideBySide(samples)
            artifact = export_with_recipes(cell, _subject(module), job)
            stages.enter(Stage.CONVERT)
            backend = configured_backend(cell)
            route = Route.start(cell, artifact, Reference(()), job, stand_in or backend)
            if (runner := route.walk(stages, until)) is None:
                return made
            rule = rule_for(cell, route.reference, backend)
            made.outcomes = _judged(module, runner, route.artifact, rule, stages)
            made.reported += [("ops", op) for op in artifact.ops]
        except Exception as error:
            made.refusal = stages.outcome_of(error)
    return made


def _subject(module: SideBySide) -> Subject:
    calls = [one.calls[0] for one in module.samples]
    named = module.inputs(calls)
    inputs = fresh(list(named.values()))
    signature = Signature(
        Inputs(**dict(zip(named, inputs, strict=True))),
        tuple(one for call in calls for one in call.expected),
    )
    axes = module.axes if any(module.axes) else []
    ranges = {name: (1, None) for one in axes for name in one.values()}
    return Subject(module, signature, inputs, axes, ranges)


def _judged(
    module: SideBySide, runner: Runner, artifact: Artifact, rule: Rule, stages: Stages
) -> list[Outcome]:
    samples = module.samples
    usable = [[at for at, x in enumerate(one.calls) if _fits(x, rule)] or [0] for one in samples]
    findings = [compare([], [], rule) for _ in samples]
    wrong: dict[int, Outcome] = {}
    errors: list[Exception] = []
    stages.enter(Stage.RUN)
    for turn in range(max(map(len, usable))):
        positions = [own[turn if turn < len(own) else 0] for own in usable]
        calls = [one.calls[at] for one, at in zip(samples, positions, strict=True)]
        try:
            outputs = _outputs(module, calls, runner, artifact)
        except Exception as error:
            # A call that is refused must not hide a wrong result in the next one.
            if len(samples) > 1:
                raise
            errors.append(error)
            continue
        for at, (sample, call, got) in enumerate(zip(samples, calls, outputs, strict=True)):
            if at in wrong or turn >= len(usable[at]):
                continue
            if all_same(got, call.expected):
                findings[at].comparison.calls += 1
                continue
            found = compare([call], [tuple(got)], rule)
            if found.problem:
                found = compare([call], [rounded := _rounded(sample, got, call, rule)], rule)
            findings[at] = merged(findings[at], found)
            if found.problem:
                how = found.problem, found.comparison, positions[at], found.kind
                element = _worst_element(rounded[0], call.expected[0])
                wrong[at] = Wrong(Status.FAIL, Stage.COMPARE, *how, element=element)
    if errors and not wrong:
        raise errors[0]
    return [wrong.get(at) or _right(one.comparison) for at, one in enumerate(findings)]


def _right(comparison: Comparison) -> Outcome:
    return Outcome(Status.PASS, Stage.COMPARE, comparison=comparison)


def _fits(call: Call, rule: Rule) -> bool:
    """Whether its values are within the types that the backend says it computes in."""
    numerics = rule.numerics
    for one in (*call.inputs, *call.expected):
        if one.dtype == torch.int64 and one.numel() and "int64" in numerics.narrows:
            if one.abs().max() >= 2**31:
                return False
        elif one.dtype == torch.float64 and "float64" in numerics.narrows:
            if not torch.equal(one.isinf(), one.float().isinf()):
                return False
        elif one.dtype == torch.float32 and one.any() and numerics.precision == "float16":
            largest = one.abs().nan_to_num(1, 1).max()
            if not 1e-3 < largest < 1e3:
                return False
    return True


def _outputs(
    module: SideBySide, calls: Sequence[Call], runner: Runner, artifact: Artifact
) -> list[list[torch.Tensor]]:
    expected = [one for call in calls for one in call.expected]
    whole = Call("", list(module.inputs(calls).values()), expected)
    [answer] = answers(runner, [whole], complex_as_real=artifact.complex_as_real)
    if len(answer.outputs) != len(expected):
        counts = f"{len(answer.outputs)} outputs, eager gives {len(expected)}"
        raise Mismatch(f"structure differs: there are {counts}")
    supply = iter(answer.outputs)
    return [[next(supply) for _ in call.expected] for call in calls]


def slack_of(sample: Sample, expected: torch.Tensor, precision: str) -> float:
    """An error that is only rounding, however small the element is that has it."""
    if not is_inexact(expected) or not expected.numel() or is_among(sample.name, EXACT_NEAR_ZERO):
        return 0.0
    largest = float(expected.abs().nan_to_num(0, 0).max())
    size = 1.0 if largest <= 1 or is_pointwise(sample, sample.calls[0].inputs) else largest
    return ROUNDING_STEPS * float(torch.finfo(getattr(torch, precision)).eps) * size


def precision_of(rule: Rule) -> str:
    return max(rule.precision, rule.numerics.precision, key=list(DEFAULTS).index)


def _rounded(
    sample: Sample, outputs: Sequence[torch.Tensor], call: Call, rule: Rule
) -> tuple[torch.Tensor, ...]:
    """With eager's value wherever only rounding tells the two apart."""
    return tuple(
        want.to(got.dtype).where(
            (got - want).abs() <= slack_of(sample, want, precision_of(rule)), got
        )
        if is_inexact(got) and is_inexact(want) and got.shape == want.shape
        else got
        for got, want in zip(outputs, call.expected, strict=True)
    )


def _worst_element(got: torch.Tensor, want: torch.Tensor) -> int:
    if got.shape != want.shape or not got.numel() or got.is_complex() or want.is_complex():
        return 0
    error = ((got.double() - want.double()) / want.double().abs().clamp(min=1e-30)).abs()
    same = (got == want) | (got.isnan() & want.isnan())
    return int(error.nan_to_num(1e30).clamp(min=1e-30).masked_fill(same, 0).argmax())
