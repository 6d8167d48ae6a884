"""The last two stages of a route: making the reference's calls, and judging the answers."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Refusal
from torch_conformance.contracts.tolerance import Numerics
from torch_conformance.core import kinds
from torch_conformance.core.comparison_record import Comparison
from torch_conformance.core.vocabulary import THROUGH, Failure, Stage, Status
from torch_conformance.execution import caveats
from torch_conformance.execution.calling import Answer, answers
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.quantization.cost import Cost, judged
from torch_conformance.execution.quantization.model import QuantizedModel
from torch_conformance.execution.reference import Reference
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Call, Finding, Rule, compare, merged
from torch_conformance.tensors.comparison.summary import SampleSummary
from torch_conformance.tensors.reference.blindness import blind_layers, describe_blindness
from torch_conformance.tensors.reference.calls import NO_REPEAT
from torch_conformance.tensors.reference.domain import Domain


def rule_for(cell: Cell, reference: Reference, backend: Backend | None = None) -> Rule:
    """The cell's rule of comparison. Without a backend, for outputs of eager PyTorch."""
    numerics = backend.numerics() if backend else Numerics()
    tolerances = (reference.tolerance, *cell.tolerances)
    if backend and cell.eager_precision != cell.axes.precision:
        numerics = Numerics(
            cell.axes.precision, {"float32": cell.axes.precision, **numerics.narrows}
        )
    return Rule(numerics, tolerances, reference.custom, cell.eager_precision)


def run_and_compare(
    cell: Cell,
    backend: Backend,
    runner: Runner,
    artifact: Artifact,
    reference: Reference,
    job: Job,
    stages: Stages | None = None,
    quantized: QuantizedModel | None = None,
) -> Outcome:
    stages, run = stages or Stages(), _Run(runner, reference, artifact)
    try:
        stages.enter(Stage.RUN)
        rule = rule_for(cell, reference, backend)
        cost = Cost.of(cell, reference, rule, job, quantized)
        made = cost.watching(run.answers) if cost else run.answers
        answered = list(itertools.islice(made, len((quantized or reference).calls)))
        if not reference.repeats:
            return _random_outcome(reference, None, job)
        of_samples = None
        if quantized:
            collections.deque(made if cost else (), maxlen=0)
        # Beside a float32 model the samples take long, and they cannot save a file that is wrong.
        elif not (cost and reference.samples and _compare_calls(answered, reference, rule).problem):
            of_samples = _compare_samples(made, reference, rule)

        stages.enter(Stage.COMPARE)
        if quantized:
            finding = judged(quantized, cost, answered, rule, job)
        else:
            finding = _compare_calls(answered, reference, rule)
        finding = merged(finding, of_samples) if of_samples else finding
        for answer in () if finding.problem else run.sweep():
            if (finding := merged(finding, _compare_calls([answer], reference, rule))).problem:
                break
        finding = cost.of_floats(finding) if cost and not quantized else finding
        if not finding.problem:
            finding.comparison.caveats += _caveats(reference, rule)
    except Exception as error:
        return run.placed(stages.outcome_of(error))
    return unless_faulty(_outcome(finding, reference, backend, job), cell, reference, job)


def unless_faulty(outcome: Outcome, cell: Cell, reference: Reference, job: Job) -> Outcome:
    """A file that is known to be wrong for some input fails, though all its calls have matched."""
    if outcome.status not in THROUGH:
        return outcome
    faults = [
        *reference.faults,
        *(() if cell.new_backend().keeps_state else reference.buffer_writes),
    ]
    if not faults:
        return outcome
    for fault in faults:
        job.report("blockers", fault)
    first = faults[0]
    place = f" at {Path(first.source).name}" if first.source else ""
    message = f"wrong for other inputs: {first.detail}; {first.kind}: {first.op}{place}"
    kind = Failure.LOST_STATE if first.kind == kinds.LOST_STATE else Failure.BAKED_IN
    return Outcome(Status.FAIL, Stage.COMPARE, message, kind=kind)


class _Run:
    """A reference's calls and then its samples, made as their answers are asked for."""

    def __init__(self, runner: Runner, reference: Reference, artifact: Artifact) -> None:
        self._reference = reference
        self._answer = functools.partial(
            answers,
            runner,
            output_count=reference.output_count,
            complex_as_real=artifact.complex_as_real,
            proved=Domain(values=artifact.proved_values),
        )
        self._current: tuple[int, Call] | None = None
        self.answers = self._answer(
            self._calls(itertools.chain(reference.calls, reference.samples or ()))
        )

    def _calls(self, calls: Iterable[Call]) -> Iterator[Call]:
        for call in calls:
            self._current = (self._current[0] + 1 if self._current else 0, call)
            yield call

    def sweep(self) -> Iterator[Answer]:
        return self._answer(self._calls(self._reference.sweep))

    def placed(self, outcome: Outcome) -> Outcome:
        """With the call in which the runtime failed, where earlier ones went through."""
        if outcome.stage is not Stage.RUN or not self._current or not self._current[0]:
            return outcome
        at, call = self._current
        message = f"{outcome.message} ({call.label})"
        return replace(outcome, message=message, tool_message=outcome.message, failed_call=at)


def _compare_calls(answered: Sequence[Answer], reference: Reference, rule: Rule) -> Finding:
    calls = [answer.call for answer in answered]
    outputs = [_nested(answer, reference) for answer in answered]
    return compare(calls, outputs, rule, [answer.written for answer in answered])


def _nested(answer: Answer, reference: Reference) -> Any:
    """A file may refuse a derived call that is outside a recipe's assumption. That is no fault."""
    try:
        return answer.call.expected if answer.refused else reference.nest(answer.outputs)
    except Refusal:
        if answer.call.given:
            raise
        return answer.call.expected


def _compare_samples(
    answered: Iterable[Answer], reference: Reference, rule: Rule
) -> Finding | None:
    if reference.samples is None:
        return None
    summary, total = SampleSummary(reference.metric), compare([], [], rule)
    for answer in answered:
        outputs = reference.nest(answer.outputs)
        finding = compare([answer.call], [outputs], rule, [answer.written])
        summary.add(answer.call, outputs, finding)
        total = merged(total, finding)
    total.comparison.samples = summary.record(reference.samples.skipped)
    return total


def _caveats(reference: Reference, rule: Rule) -> list[str]:
    found = list(reference.caveats)
    if rule.custom is None:
        found += caveats.of_offsets(reference.calls, rule)
    if blind := blind_layers(reference.weak_layers, rule):
        found.append(describe_blindness(blind))
    return found


def _outcome(finding: Finding, reference: Reference, backend: Backend, job: Job) -> Outcome:
    comparison = finding.comparison
    if finding.problem:
        failure = Outcome(
            Status.FAIL, Stage.COMPARE, finding.problem, comparison, finding.call, finding.kind
        )
        return _random_outcome(reference, failure, job) if reference.random else failure
    for caveat in comparison.caveats:
        job.note(caveat)
    return matched_on(backend, comparison)


def matched_on(backend: Backend, comparison: Comparison) -> Outcome:
    if backend.out_of_reach():
        matched = "eager" if comparison.max_steps is None else "the quantized reference"
        message = f"not executed on this host; its emulation matches {matched}"
        return Outcome(Status.CONVERTED, Stage.COMPARE, message, comparison)
    return Outcome(Status.PASS, Stage.COMPARE, comparison=comparison)


def _random_outcome(reference: Reference, failure: Outcome | None, job: Job) -> Outcome:
    """No backend draws PyTorch's random numbers, even from the same seed."""
    for blocker in reference.random:
        job.report("blockers", blocker)
    cause = caveats.of_randomness(reference.random[0])
    if failure:
        return replace(failure, message=f"{failure.message}; {cause}")
    message = f"{NO_REPEAT}: {cause}. Every stage up to run succeeded"
    return Outcome(Status.INVALID, Stage.REFERENCE, message)
