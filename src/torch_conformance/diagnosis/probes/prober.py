"""Sending part of a model down the cell's own route, each time in a process of its own."""

import functools
import logging
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import torch

from torch_conformance.contracts.backend import Backend, Runner
from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.contracts.flattening import Signature, leaves, tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core.errors import Crash
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.diagnosis.probes.cache import KnownProbes, ProbeCache
from torch_conformance.diagnosis.probes.parts import CannotCut, Part, PartModel
from torch_conformance.execution.comparing import rule_for
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import export_with_recipes
from torch_conformance.execution.progress import JobProgress
from torch_conformance.execution.reference import Reference
from torch_conformance.execution.route import configured_backend, route
from torch_conformance.execution.tasks import announced_stages
from torch_conformance.graph.cutting import Subgraph
from torch_conformance.isolation.worker import JobLimits, WorkerDied, in_fork
from torch_conformance.suite.matrix.cell import DEFAULT_TIMEOUT, Cell
from torch_conformance.tensors.comparison.call import Tie
from torch_conformance.tensors.comparison.outputs import Call, Rule
from torch_conformance.tensors.reference.calls import completed
from torch_conformance.tensors.reference.domain import Domain
from torch_conformance.tensors.reference.eager import Eager, fresh

logger = logging.getLogger(__name__)

Value = TypeVar("Value")
#: Each call of a probe, with the backend's flat outputs.
Seen: TypeAlias = list[tuple[Call, list[torch.Tensor]]]


class OutOfProbes(Exception):
    """The search has used the probes or the time that it was allowed."""


@dataclass
class Prober:
    """Runs probes on one cell's route."""

    cell: Cell
    job: Job
    #: The stage at which the cell failed. No probe goes further than it must to fail there.
    stage: Stage
    tolerance: Tolerance | None = None
    #: Told of each probe before it starts. It raises `OutOfProbes` to end a search.
    spend: Callable[[], None] = field(default=lambda: None)
    cache: ProbeCache | None = None
    #: The last probe that the clock, the memory cap or a signal from outside has ended.
    killed: Outcome | None = field(default=None, init=False)

    def run(self, part: Part) -> Outcome:
        """A remembered answer costs a probe too, so a search ends where it would without."""
        self.spend()
        try:
            if self.cache is None:
                return self._send_part(part)
            return self._recall_or_send(part, self.cache.of_route(self.cell))
        except CannotCut as error:
            logger.info("%s cannot be cut out: %r", part.nodes[:3], error)
            return Outcome(Status.INVALID, Stage.REFERENCE, str(error))

    def _recall_or_send(self, part: Part, known: KnownProbes) -> Outcome:
        # What happens before a model runs does not depend on the values, and holds for any model.
        runs = self.stage.position >= Stage.RUN.position

        def stop_of(one: Part) -> object:
            return one.fingerprint(with_values=False)

        def end_of(one: Part) -> object:
            return one.fingerprint(with_values=runs), self.stage, self.tolerance

        members = part.independent()
        for stop in filter(
            None, (known.get(stop_of(one)) for one in dict.fromkeys([part, *members]))
        ):
            if stop.stage and stop.stage.position <= self.stage.position:
                return stop
        if not runs:
            unknown = [one for one in members if known.get(end_of(one)) is None]
            if not unknown:
                return Outcome(Status.CONVERTED, self.stage)
            if len(unknown) < len(members):
                part = replace(part, nodes=tuple(one.nodes[0] for one in unknown))
        elif end := known.get(end_of(part)):
            return end
        outcome = self._send_part(part)
        if outcome.killed or outcome.status in (Status.UNAVAILABLE, Status.INVALID):
            return outcome
        reached = outcome.stage or Stage.BUILD
        if outcome.status.is_failure and reached.position < Stage.RUN.position:
            known.put(stop_of(part), outcome)
        else:
            for one in [part] if runs else part.independent():
                known.put(end_of(one), outcome)
        return outcome

    def _send_part(self, part: Part) -> Outcome:
        outcome = self._in_a_fork(functools.partial(self.send_model, part.model))
        names = [recipe.name for recipe in self.cell.recipes[-2:]]
        logger.info(
            "probe %s with %s: %s %s", part.nodes[:3], names, outcome.status, outcome.message
        )
        return outcome

    def value_of(
        self, work: Callable[[Job, Stages], Value | Outcome], folder: Path | None = None
    ) -> Value | None:
        """What `work` returns, or None if it raised or died."""
        found = self.isolated(work, folder)
        return None if isinstance(found, Outcome) else found

    def isolated(
        self, work: Callable[[Job, Stages], Value], folder: Path | None = None
    ) -> Value | Outcome:
        """What `work` returns, or else the outcome that tells how it raised or died."""
        self.spend()
        return self._in_a_fork(work, folder)

    def _in_a_fork(
        self, work: Callable[[Job, Stages], Value], folder: Path | None = None
    ) -> Value | Outcome:
        progress = JobProgress(self.cell, 1)
        # A probe that runs away must end before the limits of the whole diagnosis are reached.
        progress.limits.memory, progress.limits.seconds = (
            self.cell.memory * 3 // 4,
            max(self.cell.timeout, DEFAULT_TIMEOUT) / 2,
        )

        def guarded(job: Job) -> Value | Outcome:
            stages = announced_stages()
            stages.enter(Stage.REFERENCE)
            try:
                return work(job, stages)
            except Exception as error:
                return stages.outcome_of(error)

        with tempfile.TemporaryDirectory() as scratch:
            job = Job(folder or Path(scratch), self.job.device, self.job.threads)
            try:
                found = in_fork(lambda: guarded(job), progress.limits)
            except WorkerDied as death:
                found = progress.outcome_of(death, Stage.REFERENCE)
        if isinstance(found, Outcome) and found.killed:
            self.killed = found
        return found

    def in_fork(self, function: Callable[[], Value], seconds: float, memory: int) -> Value:
        """As `Job.in_fork`."""
        limits = JobLimits(seconds, memory)
        try:
            return in_fork(function, limits)
        except WorkerDied as death:
            # What runs away with memory does so on any machine.
            if death.kind.is_interruption and limits.peak_memory <= memory:
                self.killed = Outcome(Status.CRASH, self.stage, str(death), kind=death.kind)
            raise Crash(str(death), death.exit_code) from death

    def send_subgraph(
        self, part: Subgraph, job: Job, stages: Stages, seen: Seen | None = None
    ) -> Outcome:
        return self.send_model(PartModel(part), job, stages, seen)

    def send_model(
        self, model: PartModel, job: Job, stages: Stages, seen: Seen | None = None
    ) -> Outcome:
        runs = self.stage.position >= Stage.RUN.position
        calls, subject = model.calls()[: None if runs else 1], model.subject()
        inputs = [Inputs(*call.inputs) for call in calls]
        return self.send(
            model, inputs, subject.dynamic, job, stages, seen, declared=subject, like=calls
        )

    def eager_calls(
        self, module: torch.nn.Module, inputs: Sequence[Inputs], like: Sequence[Call] = ()
    ) -> tuple[list[Call], Any]:
        """What a backend has to match, with flat outputs, and the first call's own outputs.

        Each is judged as its counterpart in `like` is: an extreme call has limits of its own.
        """
        eager = Eager(module, inputs[0])
        calls = [
            Call(f"call {number}", tensors_in((one.args, one.kwargs)), None)
            for number, one in enumerate(inputs, start=1)
        ]
        for at, origin in enumerate(like[: len(calls)]):
            calls[at] = replace(calls[at], given=origin.given, extreme=origin.extreme)
        calls = completed(eager, eager.replay(calls), self.cell.eager_precision)
        return list(map(_flattened, calls)), calls[0].expected

    def send(
        self,
        module: torch.nn.Module,
        inputs: Sequence[Inputs],
        dynamic: Sequence[Mapping[int, str]],
        job: Job,
        stages: Stages,
        seen: Seen | None = None,
        *,
        declared: Subject | None = None,
        like: Sequence[Call] = (),
    ) -> Outcome:
        """Export `module` and route it. Its inputs have the ranges and values of `declared`."""
        calls, outputs = self.eager_calls(module, inputs, like)
        stages.enter(Stage.EXPORT)
        ranges, values = (declared.ranges, declared.values) if declared else ({}, {})
        ranges = {name: ranges.get(name, (1, None)) for axes in dynamic for name in axes.values()}
        signature, example = Signature(inputs[0], outputs), fresh(calls[0].inputs)
        subject = Subject(module, signature, example, dynamic, ranges, values=values)
        artifact = export_with_recipes(self.cell, subject, job)
        if self.stage is Stage.EXPORT:
            return Outcome(Status.CONVERTED, Stage.EXPORT)

        made: list[Call] = []

        def load(backend: Backend, compiled: Any, artifact: Artifact, job: Job) -> Runner:
            # A call outside the values for which the recipes are proved is not made.
            proved = Domain(values=artifact.proved_values)
            made.extend(call for call in calls if proved.stray_input(call.inputs) is None)
            return backend.load(compiled, job)

        def nest(tensors: Sequence[torch.Tensor]) -> Any:
            if seen is not None:
                seen.append((made[len(seen)], list(tensors)))
            return list(tensors)

        count = len(calls[0].expected) if any(call.written for call in calls) else None
        reference = Reference(calls, nest, self.tolerance, output_count=count)
        outcome = route(self.cell, artifact, reference, job, stages, self.stage, load)
        return replace(outcome, comparison=None)

    def rule(self) -> Rule:
        """For use in a probe, as it applies the cell's `options` recipes to this process."""
        reference = Reference([], tolerance=self.tolerance)
        return rule_for(self.cell, reference, configured_backend(self.cell))


def one_output(call: Call, at: int) -> Call:
    """A probe's call as if it had this output alone."""
    ties: dict[Any, Tie] = {(): call.ties[at,]} if (at,) in call.ties else {}
    precise = call.precise and call.precise[at]
    return Call(call.label, (), call.expected[at], precise, ties=ties, extreme=call.extreme)


def _flattened(call: Call) -> Call:
    paths = [path for path, leaf in leaves(call.expected) if isinstance(leaf, torch.Tensor)]
    return replace(
        call,
        expected=tensors_in(call.expected),
        precise=None if call.precise is None else tensors_in(call.precise),
        ties={(paths.index(path),): tie for path, tie in call.ties.items()},
    )
