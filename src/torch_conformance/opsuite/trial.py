"""An op's cell. Its samples share a graph, which is split only where the route refuses it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from torch_conformance.contracts.backend import Backend
from torch_conformance.contracts.job import Job, Reported
from torch_conformance.core import kinds
from torch_conformance.core.record import Blocker, SampleTally
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.core.wording import plural
from torch_conformance.execution.comparing import matched_on
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.tasks import announced_stages
from torch_conformance.graph.flat import tensors_of
from torch_conformance.opsuite.attempts import Attempt, attempt, is_wrong
from torch_conformance.opsuite.causes import faults_among
from torch_conformance.opsuite.survival import Guard, surviving
from torch_conformance.recipes.internals import decomposition_of, is_composite
from torch_conformance.sources.ops.catalog import OpSpec
from torch_conformance.sources.ops.choice import samples_of
from torch_conformance.sources.ops.sample import Sample
from torch_conformance.sources.ops.values import outermost_ops, watched
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Finding, merged

#: What the backend says of each graph, and that holds for the cell too.
_PASSED_ON = ("delegation", "notes", "ops", "options")


def try_op(cell: Cell, spec: OpSpec, job: Job) -> Outcome:
    stages = announced_stages()
    try:
        stages.enter(Stage.REFERENCE)
        torch.set_num_threads(1)
        samples = samples_of(spec, dynamic=cell.axes.shapes == "dynamic")
    except Exception as error:
        return stages.outcome_of(error)
    stages.enter(Stage.EXPORT)
    outcome, reported = surviving(
        lambda guard: _Trial(cell, samples, job, guard).run(), cell.timeout
    )
    for name, value in reported:
        job.report(name, value)
    return outcome


@dataclass
class _Trial:
    cell: Cell
    samples: Sequence[Sample]
    job: Job
    guard: Guard
    #: By the position of a sample.
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    reported: list[tuple[Reported, Any]] = field(default_factory=list)

    def run(self) -> tuple[Outcome, list[tuple[Reported, Any]]]:
        if self.cell.axes.shapes == "dynamic" and not self.samples[0].axes:
            self._note("No sample has an axis that can vary, so the shapes are fixed.")
        self._settle(list(range(len(self.samples))))
        outcomes = dict(sorted(self.outcomes.items()))
        wrong = {at: one for at, one in outcomes.items() if is_wrong(one)}
        refused = {at: x for at, x in outcomes.items() if x.status.is_failure and at not in wrong}
        # A backend is not blamed for empty tensors, or for what torch.export does not take.
        excused = {at for at, one in refused.items() if self._is_excused(at, one)}
        if len(excused) < len(outcomes):
            for at in sorted(excused):
                self._note(f"Not tried: {self.samples[at]}, as {refused.pop(at).message}")
                del outcomes[at]
        for at, one in refused.items():
            self._note(f"Refused at {one.stage}: {self.samples[at]}: {one.message}")
        failed = [(at, one.failed_call or 0) for at, one in (wrong or refused).items()]
        tally = SampleTally(tried=len(outcomes), wrong=len(wrong), refused=len(refused))
        self.reported.append(("samples", tally.model_copy(update={"failed": failed})))
        if wrong:
            return self._explained(wrong), self.reported
        if refused:
            first = next(iter(refused.values()))
            share = f"{len(refused)} of {plural(len(outcomes), 'sample')}"
            return replace(first, message=f"{first.message} ({share})"), self.reported
        return self._together(list(outcomes.values())), self.reported

    def _note(self, text: str) -> None:
        self.reported.append(("notes", text))

    def _attempt(
        self,
        samples: Sequence[Sample],
        cell: Cell | None = None,
        stand_in: Backend | None = None,
        until: Stage = Stage.COMPARE,
    ) -> Attempt:
        make = functools.partial(attempt, cell or self.cell, samples, self.job)
        return self.guard(lambda stages: make(stages, until, stand_in), len(samples))

    def _try(self, group: list[int], until: Stage = Stage.COMPARE) -> Outcome | None:
        """Record the outcomes. Returns the refusal of a group that has to be split."""
        made = self._attempt([self.samples[at] for at in group], until=until)
        self.reported += [
            item for item in made.reported if item[0] in _PASSED_ON and item not in self.reported
        ]
        if made.refusal and made.refusal.status is Status.TIMEOUT and len(group) > 1:
            # Each group with the sample that hangs would cost the whole time limit again.
            # Scalars hang most often, and the others then show how long a stage should take.
            for at in sorted(group, key=lambda at: -sum(x.ndim for x in self.samples[at].tensors)):
                self._try([at], until)
            return None
        if made.refusal and made.refusal.status.is_failure and len(group) > 1:
            return made.refusal
        outcomes = [made.refusal] * len(group) if made.refusal else made.outcomes
        self.outcomes |= dict(zip(group, outcomes, strict=False))
        return None

    def _settle(self, group: list[int]) -> None:
        if not group or not (refusal := self._try(group)):
            return
        empty = [at for at in group if self.samples[at].is_empty]
        if lacking := self._lacking(refusal, group):
            self.outcomes |= dict.fromkeys(lacking, refusal)
            self._settle([at for at in group if at not in lacking])
        elif 0 < len(empty) < len(group):
            self._settle(empty)
            self._settle([at for at in group if at not in empty])
        elif refusal.stage is Stage.CONVERT:
            # Compiling takes longest, so all that convert are compiled together.
            self._sift(group, Stage.CONVERT)
            rest = [at for at in group if at not in self.outcomes]
            if rest and (rest == group or self._try(rest)):
                self._sift(rest, Stage.COMPARE)
        else:
            self._sift(group, Stage.COMPARE)

    def _lacking(self, refusal: Outcome, group: list[int]) -> list[int]:
        """The samples with an op that the route does not have at all, which need no own try."""
        tool = (
            self.cell.new_exporter() if refusal.stage is Stage.EXPORT else self.cell.new_backend()
        )
        op = tool.lacking_op(refusal.message)

        def needs(sample: Sample) -> bool:
            inputs, is_early = sample.calls[0].inputs, refusal.stage is Stage.EXPORT
            calls = watched(sample, inputs)[1].ops if is_early else outermost_ops(sample, inputs)
            # A complex op has translations of its own, and a decomposition may take some calls.
            return any(
                str(called) == op
                and (is_composite(called) or not decomposition_of(called))
                and not any(one.is_complex() for one in tensors_of(operands))
                for called, *operands in calls
            )

        return [at for at in group if op and needs(self.samples[at])]

    def _sift(self, waiting: list[int], until: Stage) -> None:
        """Refused samples come in runs, so groups shrink after a refusal and grow after a pass."""
        size = 1
        while waiting:
            group = waiting[:size]
            if self._try(group, until):
                size = 1
                continue
            waiting = waiting[size:]
            last = self.outcomes.get(group[-1])
            size = 1 if last and last.status.is_failure and not is_wrong(last) else 3 * size

    def _is_excused(self, at: int, refusal: Outcome) -> bool:
        by_export = refusal.stage is Stage.EXPORT and self.cell.new_exporter().makes == "export"
        return by_export or self.samples[at].is_empty

    def _explained(self, wrong: dict[int, Outcome]) -> Outcome:
        pairs = [(self.samples[at], one) for at, one in wrong.items()]
        faults = faults_among(pairs, self.cell, self.job.folder, self._attempt)
        self.reported += [("faults", fault) for fault in faults]
        blamed = {op: fault.message for fault in reversed(faults) for op in fault.ops}
        self.reported += [
            ("blockers", Blocker(op=op, kind=kinds.WRONG, detail=blamed[op]))
            for op in sorted(blamed)
        ]
        sample, first = pairs[0]
        return replace(first, message=f"{first.message} in {sample}")

    def _together(self, outcomes: Sequence[Outcome]) -> Outcome:
        if stopped := next((one for one in outcomes if one.status is not Status.PASS), None):
            return stopped
        findings = (Finding(one.comparison) for one in outcomes if one.comparison)
        return matched_on(self.cell.new_backend(), functools.reduce(merged, findings).comparison)
