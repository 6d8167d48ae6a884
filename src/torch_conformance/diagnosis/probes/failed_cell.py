"""A failed cell inside its worker: its graph, its calls, and probes on its route."""

import contextlib
import functools
import math
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import torch
from torch import fx

from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.exporter import Artifact, Subject
from torch_conformance.contracts.job import Job
from torch_conformance.core.errors import Crash, Mismatch
from torch_conformance.core.vocabulary import Stage
from torch_conformance.diagnosis.causes import same_cause
from torch_conformance.diagnosis.probes.cache import ProbeCache
from torch_conformance.diagnosis.probes.parts import Part, Program
from torch_conformance.diagnosis.probes.prober import OutOfProbes, Prober
from torch_conformance.execution.comparing import rule_for
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.prepare import Prepared
from torch_conformance.execution.program_recipes import program_exporter
from torch_conformance.execution.reference import Reference
from torch_conformance.execution.route import configured_backend, route
from torch_conformance.graph.flat import Graph, OpSummary, from_program
from torch_conformance.graph.recording import record
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Call, Rule, compare
from torch_conformance.tensors.reference.eager import Eager
from torch_conformance.tensors.reference.state import Snapshot

#: A count and not a time, so that what is confirmed does not depend on the machine's load.
MAX_PROBES = 80
#: Once a culprit is known, the search for more may take this many probes that run.
MORE_PROBES = 8
OUT_OF_PROBES = "There may be more: the search has used all its probes."


class Results(NamedTuple):
    """What one call leaves: its flat outputs, and its flat inputs after any writes."""

    outputs: list[torch.Tensor]
    inputs: list[torch.Tensor]


@dataclass
class FailedCell:
    """What the parts of one cell's diagnosis share."""

    cell: Cell
    prepared: Prepared
    job: Job
    failure: Outcome
    cache: ProbeCache | None = None
    probes_left: float = MAX_PROBES
    #: By `time.monotonic`. Only for a search on whose findings nothing is pinned.
    deadline: float = math.inf
    _alike: dict[tuple[fx.Node, ...], bool] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.prepared.reference is not None:
            reference, self.failure = self.prepared.reference.with_failed_sample(self.failure)
            self.prepared = replace(self.prepared, reference=reference)

    @property
    def stage(self) -> Stage:
        assert self.failure.stage is not None
        return self.failure.stage

    @property
    def subject(self) -> Subject:
        assert self.prepared.subject is not None
        return self.prepared.subject

    @property
    def reference(self) -> Reference:
        assert self.prepared.reference is not None
        return self.prepared.reference

    @property
    def program(self) -> torch.export.ExportedProgram | None:
        return self.prepared.artifact.program if self.prepared.artifact else None

    def before_translation(self) -> Self | None:
        """With the model's own ops, where the exporter has left a decomposed program."""
        artifact = self.prepared.artifact
        if artifact is None or not self.cell.new_exporter().starts_from:
            return None
        try:
            program = program_exporter(self.cell).export(self.subject, self.job).program
        except Exception:
            return None
        return replace(
            self, prepared=replace(self.prepared, artifact=replace(artifact, program=program))
        )

    @functools.cached_property
    def graph(self) -> Graph:
        """Before the recipes that change the program, which each probe applies for itself."""
        if self.program:
            return from_program(self.program, self.subject.values)
        return record(self.subject, self.calls[0])

    @functools.cached_property
    def _probed(self) -> Program:
        return Program(self.graph, self.replayable_calls)

    @property
    def summaries(self) -> dict[fx.Node, OpSummary]:
        return self._probed.summaries

    @functools.cached_property
    def probed_calls(self) -> list[Call]:
        """The call of the export, and then the one that failed."""
        return [self.reference.calls[at] for at in sorted({0, self.failure.failed_call or 0})]

    @property
    def calls(self) -> list[Sequence[torch.Tensor]]:
        return [call.inputs for call in self.probed_calls]

    @property
    def calls_of_one_size(self) -> list[Sequence[torch.Tensor]]:
        """For a probe that is exported with static shapes."""
        shapes = [tensor.shape for tensor in self.calls[0]]
        return [call for call in self.calls if [tensor.shape for tensor in call] == shapes]

    @functools.cached_property
    def prober(self) -> Prober:
        return Prober(
            self.cell, self.job, self.stage, self.reference.tolerance, self.spend, self.cache
        )

    def spend(self) -> None:
        if self.probes_left == 0 or time.monotonic() > self.deadline:
            raise OutOfProbes
        self.probes_left -= 1

    def probe(self, ops: Sequence[fx.Node], *, connected: bool) -> Outcome:
        return self.prober.run(Part(self._probed, tuple(ops), connected))

    def fails_alike(self, ops: Sequence[fx.Node]) -> bool:
        """Whether these ops, connected, fail as the cell does."""
        if (key := tuple(ops)) not in self._alike:
            self._alike[key] = same_cause(self.probe(ops, connected=True), self.failure)
        return self._alike[key]

    def eager(self) -> Eager:
        """The model as it is exported: flat tensors in, and flat tensors out."""
        return Eager(self.subject.flattened(), Inputs(*self.calls[0]))

    def rule(self) -> Rule:
        return self.prober.rule()

    def rejects(self, position: int, results: Results, right: Results) -> bool:
        """Whether the cell would fail on these results of a call, in place of the `right` ones."""
        calls = self.reference.calls
        rule = rule_for(self.cell, self.reference, configured_backend(self.cell))

        def fails_the_cell(one: Results) -> bool:
            outputs = [call.expected for call in calls]
            written = [{at: [new] for at, new in call.written.items()} for call in calls]
            outputs[position] = self.reference.nest(one.outputs)
            written[position] = {at: [one.inputs[at]] for at in written[position]}
            return compare(calls, outputs, rule, written).problem is not None

        with contextlib.suppress(Mismatch):
            if not fails_the_cell(right):
                return fails_the_cell(results)
        # The cell expects something else, as it does where earlier calls have left state.
        return (
            compare([Call("", (), list(right))], [list(results)], self.rule()).problem is not None
        )

    def export_again(self, job: Job) -> Artifact:
        before = Snapshot(self.subject.module)
        try:
            return self.cell.new_exporter().export(self.subject, job)
        finally:
            before.restore()

    def outputs_of_backend(self, job: Job, stages: Stages) -> list[list[torch.Tensor]]:
        """Route the whole model again, for its flat outputs in each call."""
        seen: list[list[torch.Tensor]] = []

        def nest(tensors: Sequence[torch.Tensor]) -> Any:
            seen.append(list(tensors))
            return self.reference.nest(tensors)

        assert self.prepared.artifact is not None
        reference = replace(self.reference, nest=nest)
        if (outcome := route(self.cell, self.prepared.artifact, reference, job, stages)).killed:
            raise Crash(outcome.message, -signal.SIGKILL)
        return seen

    @functools.cached_property
    def replayable_calls(self) -> list[Call]:
        first, *later = self.probed_calls
        return [first, *(call for call in later if self.can_replay(call.inputs))]

    def can_replay(self, inputs: Sequence[torch.Tensor]) -> bool:
        """A recording has its sizes built in, those that data decides too."""
        if self.program is None and any(
            one.shape != first.shape for one, first in zip(inputs, self.calls[0], strict=True)
        ):
            return False
        try:
            self.graph.run(inputs)
        except (RuntimeError, IndexError, ZeroDivisionError):
            return False
        return True
