"""Sending part of a model down the cell's own route, each time in a process of its own."""

import functools
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import fx

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.contracts.flattening import Signature, leaves, tensors_in
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core.errors import Crash
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import export_with_recipes
from torch_conformance.execution.progress import JobProgress
from torch_conformance.execution.reference import Reference
from torch_conformance.execution.route import route
from torch_conformance.graph.cutting import Subgraph, cut
from torch_conformance.graph.flat import Graph
from torch_conformance.isolation.child import emit
from torch_conformance.isolation.worker import JobLimits, WorkerDied, in_fork
from torch_conformance.suite.matrix.cell import DEFAULT_TIMEOUT, Cell
from torch_conformance.tensors.comparison.outputs import Call
from torch_conformance.tensors.reference.calls import measured_calls
from torch_conformance.tensors.reference.eager import Eager, fresh

Value = TypeVar("Value")


class OutOfProbes(Exception):
    """The search has used the probes that it was allowed."""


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
    #: Exports a part, in place of the cell's exporter and recipes.
    export: Callable[[Subject, Job], Artifact] | None = None
    #: The last probe that the clock, the memory cap or a signal from outside has ended.
    killed: Outcome | None = field(default=None, init=False)

    def ops(
        self,
        graph: Graph,
        ops: Sequence[fx.Node],
        calls: Sequence[Sequence[torch.Tensor]],
        *,
        connected: bool,
    ) -> Outcome:
        def work(job: Job, stages: Stages) -> Outcome:
            return self.send_subgraph(cut(graph, ops, calls, connected=connected), job, stages)

        return self.isolated(work)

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
        progress = JobProgress(self.cell, 1)
        # A probe that runs away must end before the limits of the whole diagnosis are reached.
        progress.limits.memory, progress.limits.seconds = (
            self.cell.memory * 3 // 4,
            max(self.cell.timeout, DEFAULT_TIMEOUT) / 2,
        )

        def guarded(job: Job) -> Value | Outcome:
            stages = Stages(lambda stage: emit("stage", stage))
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
        self, part: Subgraph, job: Job, stages: Stages, seen: list[Any] | None = None
    ) -> Outcome:
        calls = [Inputs(*tensors) for tensors in part.calls]
        return self.send(_AsModel(part.module), calls, part.dynamic, job, stages, seen)

    def eager_calls(
        self, module: torch.nn.Module, inputs: Sequence[Inputs]
    ) -> tuple[list[Call], Any]:
        """What a backend has to match, with flat outputs, and the first call's own outputs."""
        flat = [tensors_in((one.args, one.kwargs)) for one in inputs]
        calls = measured_calls(Eager(module, inputs[0]), flat, self.cell.axes.precision)
        return list(map(_flattened, calls)), calls[0].expected

    def send(
        self,
        module: torch.nn.Module,
        inputs: Sequence[Inputs],
        dynamic: Sequence[dict[int, str]],
        job: Job,
        stages: Stages,
        seen: list[Any] | None = None,
    ) -> Outcome:
        """Export `module` and route it. Each call goes into `seen`, with the backend's outputs."""
        calls, outputs = self.eager_calls(module, inputs)
        stages.enter(Stage.EXPORT)
        subject = Subject(module, Signature(inputs[0], outputs), fresh(calls[0].inputs), dynamic)
        export = self.export or functools.partial(export_with_recipes, self.cell)
        artifact = export(subject, job)
        if self.stage is Stage.EXPORT:
            return Outcome(Status.CONVERTED, Stage.EXPORT)

        def nest(tensors: Sequence[torch.Tensor]) -> Any:
            if seen is not None:
                seen.append((calls[len(seen)], list(tensors)))
            return list(tensors)

        count = len(calls[0].expected) if any(call.written for call in calls) else None
        reference = Reference(calls, nest, self.tolerance, output_count=count)
        outcome = route(self.cell, artifact, reference, job, stages, until=self.stage)
        return replace(outcome, comparison=None)


def _flattened(call: Call) -> Call:
    paths = [path for path, leaf in leaves(call.expected) if isinstance(leaf, torch.Tensor)]
    return replace(
        call,
        expected=tensors_in(call.expected),
        precise=None if call.precise is None else tensors_in(call.precise),
        ties={(paths.index(path),): tie for path, tie in call.ties.items()},
    )


class _AsModel(torch.nn.Module):
    """An ordinary module around a cut: exporters treat a GraphModule at the top specially."""

    def __init__(self, part: fx.GraphModule) -> None:
        super().__init__()
        self.part = part
        self.eval()

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.part(*tensors)
