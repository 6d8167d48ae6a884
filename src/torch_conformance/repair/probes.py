"""Sending a few ops down a cell's route with some recipes, and remembering how that ended."""

import functools
import hashlib
import inspect
import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx

from torch_conformance import recipes as built_in_recipes
from torch_conformance.contracts.case import Inputs
from torch_conformance.contracts.exporter import Subject
from torch_conformance.contracts.flattening import Signature
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.contracts.rewrite import Rewrite
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core.functions import split_function
from torch_conformance.core.store import Store
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.diagnosis.probes.prober import Prober
from torch_conformance.execution.availability import versions_for
from torch_conformance.execution.comparing import rule_for
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import program_exporter
from torch_conformance.execution.reference import Reference
from torch_conformance.execution.route import configured_backend
from torch_conformance.graph.cutting import Subgraph, cut
from torch_conformance.graph.flat import Graph, OpSummary, from_program, tensors_of
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.outputs import Call, compare

#: Every backend takes inputs and outputs of this rank.
PORTABLE_RANK = 4
#: What any rewrite does besides its own work. The program that is probed has had it.
_TIDY = Recipe("tidy", Point.PROGRAM, Rewrite.function)


class OutOfTime(Exception):
    """The search's time is over."""


class Program:
    """A functional program as a list of ops, with the inputs of a few calls."""

    def __init__(self, program: torch.export.ExportedProgram, calls: Sequence[Sequence[Tensor]]):
        self.graph: Graph = from_program(program)
        # State is no constant: a probe takes it as an input, so that it is not folded.
        signature = program.graph_signature
        written = set(signature.buffers_to_mutate.values())
        state = {name for name, one in signature.inputs_to_buffers.items() if one in written}
        varying = self.graph.input_dependent
        for node in self.graph.nodes.nodes:
            if node.name in state or not varying.isdisjoint(node.all_input_nodes):
                varying.add(node)
        as_pairs = [not tensors_of(node.meta["val"])[0].is_complex() for node in self.graph.inputs]
        self.calls = [
            [
                torch.view_as_real(x) if x.is_complex() and pairs else x
                for x, pairs in zip(call, as_pairs, strict=True)
            ]
            for call in calls
        ]
        self.summaries: dict[fx.Node, OpSummary] = self.graph.summaries(self.calls[0])

    def distinct_ops(self) -> list[fx.Node]:
        """One of each kind of call. Sizes are left out: they are probed with the ops they feed."""
        found: dict[str, fx.Node] = {}
        for node in self.graph.ops:
            if tensors_of(node.meta.get("val")) or "assert" in str(node.target):
                found.setdefault(self.summaries[node].signature, node)
        return list(found.values())

    def by_urgency(self, nodes: Sequence[fx.Node]) -> list[fx.Node]:
        """First the ops whose repair changes the whole program, and so may repair others."""

        def urgency(node: fx.Node) -> tuple[bool, bool, int, str]:
            values = tensors_of([one.meta.get("val") for one in (*node.all_input_nodes, node)])
            rank = max((5, *(value.dim() for value in values)))
            is_real = not any(value.is_complex() for value in values)
            return node in self.graph.input_dependent, is_real, -rank, str(node.target)

        return sorted(nodes, key=urgency)


@dataclass(frozen=True)
class Part:
    """Some ops of a program: side by side, or connected as they are there."""

    program: Program
    nodes: tuple[fx.Node, ...]
    connected: bool = False

    @functools.cached_property
    def subgraph(self) -> Subgraph:
        part = cut(self.program.graph, self.nodes, self.program.calls, connected=self.connected)
        shapes = [[x.shape for x in call] for call in part.calls]
        if not any(part.dynamic):
            # A size that follows the data is fixed here, at that of the first call.
            part.calls = [
                call for call, own in zip(part.calls, shapes, strict=True) if own == shapes[0]
            ]
        return part

    @functools.cached_property
    def model(self) -> "_WithFlatEnds":
        return _WithFlatEnds(self.subgraph)

    def export(self, cell: Cell, job: Job) -> torch.export.ExportedProgram:
        first = self.model.calls[0]
        subject = Subject(self.model, Signature(Inputs(*first), None), first, self.subgraph.dynamic)
        program = program_exporter(cell).export(subject, job).program
        assert isinstance(program, torch.export.ExportedProgram)
        return program

    def fingerprint(self, *, with_values: bool) -> str:
        text = [self.program.summaries[node].signature for node in self.nodes]
        text += [str(node.all_input_nodes) for node in self.nodes] if self.connected else []
        digest = hashlib.sha256(repr(text).encode())
        module = self.subgraph.module if with_values else None
        for x in tensors_of([self.subgraph.calls, module.state_dict()] if module else []):
            flat = x.detach().cpu().resolve_conj().flatten().contiguous()
            digest.update(flat.view(torch.uint8).numpy().data)
        return digest.hexdigest()


class _WithFlatEnds(torch.nn.Module):
    """A tensor of a high rank enters and leaves flat: inside the model it can be merged."""

    def __init__(self, part: Subgraph) -> None:
        super().__init__()
        self.part = part.module
        self._shapes = [
            tuple(x.shape) if x.dim() > PORTABLE_RANK and not axes else None
            for x, axes in zip(part.calls[0], part.dynamic, strict=True)
        ]
        self._calls: Callable[[], Sequence[Sequence[Tensor]]] = lambda: part.calls
        # A rewrite may have put in an op that has no derivative, which an export would ask for.
        self.eval().requires_grad_(False)

    @property
    def calls(self) -> list[list[Tensor]]:
        return [
            [x.flatten() if shape else x for x, shape in zip(call, self._shapes, strict=True)]
            for call in self._calls()
        ]

    def forward(self, *tensors: Tensor) -> Any:
        pairs = zip(tensors, self._shapes, strict=True)
        outputs = self.part(*(x.reshape(shape) if shape else x for x, shape in pairs))
        return tuple(x.flatten() if x.dim() > PORTABLE_RANK else x for x in outputs)


class Probes:
    def __init__(
        self, cell: Cell, job: Job, tolerance: Tolerance | None, seconds: float, remember: bool
    ) -> None:
        self._cell, self._job, self._tolerance = cell, job, tolerance
        self._deadline = time.monotonic() + seconds if math.isfinite(seconds) else math.inf
        self._store = Store() if remember else None
        self._seen: dict[str, Outcome] = {}
        self._route = _route_of(cell, tolerance)

    def prober(self, recipes: Sequence[Recipe], until: Stage) -> Prober:
        if not any(isinstance(recipe, Rewrite) for recipe in recipes):
            recipes = (_TIDY, *recipes)
        cell = replace(self._cell, recipes=tuple(recipes))
        return Prober(cell, self._job, until, self._tolerance, self.check_time)

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def run(self, part: Part, recipes: Sequence[Recipe], until: Stage = Stage.COMPARE) -> Outcome:
        # What happens before a model runs does not depend on the values, and holds for any model.
        early = self._key(part, recipes, with_values=False)
        known = self._recall(early)
        if known and (known.status.is_failure or until.position <= Stage.COMPILE.position):
            return known if _reaches(known, until) else Outcome(Status.CONVERTED, until)
        prober = self.prober(recipes, until)
        runs = until.position > Stage.COMPILE.position
        late = self._key(part, recipes, with_values=True) if runs else f"{early}-{until}"
        if known := self._recall(late):
            return known
        outcome = prober.isolated(functools.partial(_send, prober, part, None))
        names = [one.name for one in recipes[-2:]]
        print(f"probe {part.nodes[:3]} with {names}: {outcome.status} {outcome.message}")
        if not outcome.killed:
            failed_early = outcome.status.is_failure and _reaches(outcome, Stage.COMPILE)
            self._note(early if failed_early else late, outcome)
        return outcome

    def wrong_ops(self, part: Part, recipes: Sequence[Recipe]) -> list[fx.Node] | None:
        """All that give wrong results, from one probe. None if that does not run."""
        prober = self.prober(recipes, Stage.COMPARE)
        makers = [maker for maker, _ in part.subgraph.producers]

        def work(job: Job, stages: Stages) -> list[int] | Outcome:
            seen: list[Any] = []
            outcome = _send(prober, part, seen, job, stages)
            if not seen:
                return outcome
            reference = Reference([], tolerance=self._tolerance)
            rule = rule_for(prober.cell, reference, configured_backend(prober.cell))

            def is_wrong(at: int) -> bool:
                calls = [
                    Call("", one.inputs, [one.expected[at]], _item(one.precise, at))
                    for one, _ in seen
                ]
                return bool(compare(calls, [[outputs[at]] for _, outputs in seen], rule).problem)

            return list(filter(is_wrong, range(len(makers))))

        wrong = prober.value_of(work)
        return None if wrong is None else list(dict.fromkeys(makers[at] for at in wrong))

    def _key(self, part: Part, recipes: Sequence[Recipe], *, with_values: bool) -> str:
        files = [Path(split_function(recipe.function)[0]) for recipe in recipes]
        own = [file.read_bytes() for file in files if file.is_file()]
        known = (self._route, tuple(recipes), own, part.fingerprint(with_values=with_values))
        return hashlib.sha256(repr((known, with_values)).encode()).hexdigest()

    def _recall(self, key: str) -> Outcome | None:
        if key not in self._seen and self._store and (stored := self._store.get(key)):
            status, stage, message, kind = json.loads(stored)
            self._seen[key] = Outcome(
                Status(status), Stage(stage), message, kind=kind and Failure(kind)
            )
        return self._seen.get(key)

    def _note(self, key: str, outcome: Outcome) -> None:
        self._seen[key] = outcome
        if self._store and outcome.stage:
            fields = (outcome.status, outcome.stage, outcome.message, outcome.kind)
            self._store.put(key, json.dumps(fields).encode())


def _item(values: Any, at: int) -> Any:
    return [values[at]] if values else None


def _reaches(outcome: Outcome, stage: Stage) -> bool:
    """Whether a probe that goes as far as `stage` would see this outcome."""
    return (outcome.stage or Stage.BUILD).position <= stage.position


def _send(prober: Prober, part: Part, seen: list[Any] | None, job: Job, stages: Stages) -> Outcome:
    calls = [Inputs(*call) for call in part.model.calls]
    calls = calls if prober.stage.position > Stage.COMPILE.position else calls[:1]
    return prober.send(part.model, calls, part.subgraph.dynamic, job, stages, seen)


def _route_of(cell: Cell, tolerance: Tolerance | None) -> str:
    """All that a probe's outcome depends on, apart from its ops and its recipes."""
    tools = (cell.exporter, cell.exporter_options, cell.backend, cell.backend_options)
    files = [*Path(inspect.getfile(built_in_recipes)).parent.rglob("*.py")]
    files += [Path(inspect.getfile(type(one))) for one in (cell.new_exporter(), cell.new_backend())]
    code = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
    return repr((tools, cell.axes, cell.tolerances, tolerance, versions_for(cell), code))
