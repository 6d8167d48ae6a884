"""One round of the search, inside a worker: which ops fail, and what repairs them."""

import itertools
import logging
import time
from collections.abc import Sequence

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from torch_conformance.contracts.exporter import Artifact
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.contracts.rewrite import Rewrite
from torch_conformance.core import kinds
from torch_conformance.core.causes import possible_ops_in
from torch_conformance.core.record import Blocker, Result
from torch_conformance.core.vocabulary import Failure, Stage
from torch_conformance.diagnosis.failures.fixed_sizes import fixed_sizes
from torch_conformance.diagnosis.failures.ops import blame_together, kind_of
from torch_conformance.diagnosis.probes.failed_cell import FailedCell
from torch_conformance.diagnosis.probes.parts import Part
from torch_conformance.diagnosis.probes.prober import OutOfProbes, Prober
from torch_conformance.diagnosis.probes.search import shrink
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.prepare import Prepared
from torch_conformance.execution.program_recipes import (
    declaring,
    program_exporter,
    with_program_recipes,
)
from torch_conformance.execution.reference import Reference
from torch_conformance.execution.route import configured_backend
from torch_conformance.graph import sites
from torch_conformance.graph.flat import tensors_of
from torch_conformance.graph.ops import op_name
from torch_conformance.recipes.forms.catalog import FOLD
from torch_conformance.recipes.rewriting.rewriter import rewrite
from torch_conformance.repair.op_repair import Attempt, OpRepair, Recipes, fails
from torch_conformance.repair.programs import by_urgency, distinct_ops, to_probe
from torch_conformance.repair.proposal import Proposal, Request, Step, Unrepaired, matching
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.tensors.comparison.call import Call

logger = logging.getLogger(__name__)

#: Probes get no more than these of the model's calls.
MAX_CALLS = 12
#: A backend that refuses so many ops in every form takes no dynamic shapes, and would refuse most.
MAX_REFUSED_DYNAMIC_OPS = 3


class _NoDynamicShapes(Exception):
    pass


def propose(request: Request, cell: Cell, prepared: Prepared, job: Job) -> Proposal:
    """`job.folder` holds what the failed cell left, if this search has run it."""
    proposal = Proposal()
    if prepared.subject is None or prepared.reference is None:
        return proposal
    try:
        own = prepared.artifact if cell.new_exporter().makes == "export" else None
        own = own or declaring(
            program_exporter(cell).export(prepared.subject, job), prepared.subject
        )
        artifact = with_program_recipes(cell, own)
    except Exception as error:
        logger.info("There is no program to rewrite: %r", error)
        return proposal
    try:
        _Round(request, cell, prepared, artifact, job, proposal).run()
    except OutOfProbes:
        proposal.out_of_time = True
    except _NoDynamicShapes:
        proposal.steps.clear()
    return proposal


class _Round:
    def __init__(
        self,
        request: Request,
        cell: Cell,
        prepared: Prepared,
        artifact: Artifact,
        job: Job,
        proposal: Proposal,
    ) -> None:
        assert prepared.reference is not None and request.result.stage is not None
        self._request, self._cell, self._job, self._proposal = request, cell, job, proposal
        self._prepared, self._artifact, self._stage = prepared, artifact, request.result.stage
        self._deadline = time.monotonic() + request.seconds
        tolerance = prepared.reference.tolerance
        prober = Prober(cell, job, self._stage, tolerance, self._check_time, request.cache)
        self._repair = OpRepair(prober, request.recipes)
        self._recipes = _for_parts(cell)
        # What any rewrite leaves: a functional program, whose ops can be probed one by one.
        functional = rewrite(artifact.value)
        calls = _calls_to_probe(prepared.reference, request.result)
        self._program = to_probe(functional, calls, artifact.values)
        proposal.suspicions = _suspicions(functional)

    def run(self) -> None:
        if self._request.result.failure in (Failure.BAKED_IN, Failure.LOST_STATE):
            # Every call matched, so no probe of an op would fail.
            return
        ops = [
            node
            for node in distinct_ops(self._program)
            if self._program.summaries[node].signature not in self._request.hopeless
        ]
        state = kinds.LOST_STATE in self._proposal.suspicions
        if state and self._stage is Stage.COMPARE and self._module_recipe_for([kinds.LOST_STATE]):
            return
        if self._has_fixed_size():
            self._proposal.suspicions.append(kinds.FIXED_SIZE)
            return
        blockers = self._request.result.blockers or self._ask_backend()
        for suspects in _suspects(
            by_urgency(self._program, ops), blockers, self._request.result.message
        ):
            for attempt in self._repair.failing(
                self._program, suspects, lambda: self._recipes, self._stage
            ):
                self._mend(attempt)
        if self._proposal.steps or self._proposal.unrepaired or self._request.hopeless:
            return
        if self._module_recipe_for(self._proposal.suspicions):
            return
        names = {
            name for one in blockers if one.together_with for name in (one.op, *one.together_with)
        }
        self._repair_together(
            [node for node in self._program.graph.ops if sites.original_name(node) in names]
        )
        if self._proposal.steps or (self._stage is Stage.CONVERT and self._guess()):
            return
        self._say("no op is named, so all are probed")
        for attempt in self._repair.failing(self._program, ops, lambda: self._recipes, self._stage):
            self._mend(attempt)
        if not self._proposal.steps and not self._proposal.unrepaired and not self._guess():
            self._say("no op fails alone, so ops are probed together")
            self._repair_together(self._program.graph.ops)

    def _has_fixed_size(self) -> bool:
        """A trial has no diagnosis, and no probe of an op shows what Python made of a size."""
        result, cache = self._request.result, self._request.cache
        may_have = self._stage in (Stage.RUN, Stage.COMPARE) and not result.blockers
        if not may_have or not self._module_recipe_for([kinds.FIXED_SIZE]):
            return False
        failed = FailedCell(self._cell, self._prepared, self._job, _failure_of(result), cache)
        return any(blocker.confirmed for blocker in fixed_sizes(failed))

    def _module_recipe_for(self, texts: Sequence[str]) -> bool:
        on_module = (one for one in self._request.recipes if one.point is Point.MODULE)
        return bool(matching(on_module, texts, self._stage))

    def _ask_backend(self) -> list[Blocker]:
        if self._cell.new_exporter().makes != "export":
            return []
        found = self._repair.prober_for(self._cell.recipes, self._stage).value_of(
            lambda job, _: configured_backend(self._cell).blockers(
                self._artifact, self._stage, job
            ),
            self._job.folder,
        )
        return found or []

    def _mend(self, attempt: Attempt) -> None:
        node = attempt.part.nodes[-1]
        names = " + ".join(dict.fromkeys(map(sites.original_name, attempt.part.nodes)))
        self._proposal.ops.append(sites.original_name(node))
        stage = attempt.failure.stage or self._stage
        blocker = blame_together(
            node, attempt.part.nodes, kind_of(attempt.failure), attempt.failure
        )
        repaired = self._repair.repair(attempt, self._recipes)
        if repaired is None:
            self._say(f"{names}: no form of it passes")
            signature = self._program.summaries[node].signature
            self._proposal.unrepaired.append(
                Unrepaired(blocker, signature, stage, tuple(attempt.tried))
            )
            refused = sum(one.stage is not Stage.COMPARE for one in self._proposal.unrepaired)
            if self._cell.axes.shapes == "dynamic" and refused >= MAX_REFUSED_DYNAMIC_OPS:
                raise _NoDynamicShapes
            return
        added = [one for one in repaired if one not in self._recipes]
        self._say(f"{names}: passes with {', '.join(one.name for one in added)}")
        self._recipes = repaired
        for one in added:
            # A wrong value may do no harm, and a part's own inputs may need a narrower type.
            needed = stage is not Stage.COMPARE and one.point is not Point.IR
            self._proposal.steps.append(Step(one, stage, needed, blocker))

    def _repair_together(self, ops: list[fx.Node]) -> None:
        """The smallest group of `ops` that fails, if they do."""

        def part(nodes: Sequence[fx.Node]) -> Part:
            return Part(self._program, tuple(nodes), connected=True)

        def fail_together(nodes: Sequence[fx.Node]) -> bool:
            outcome = self._repair.run(part(nodes), self._recipes, self._stage)
            return fails(outcome) and outcome.stage is self._stage

        if ops and fail_together(ops):
            smallest = part([ops, *shrink(ops, fail_together)][-1])
            self._mend(Attempt(smallest, self._repair.run(smallest, self._recipes, self._stage)))

    def _guess(self) -> bool:
        """Rewrites for what probes cannot see: their constants are folded and their checks hold."""
        checks = {op_name(node.target) for node in self._program.graph.ops if not node.users}
        has_constants = bool(self._program.graph.attributes) or not (
            self._program.graph.input_dependent.issuperset(self._program.graph.ops)
        )
        for one in reversed(self._request.recipes):
            is_for_checks = isinstance(one, Rewrite) and not checks.isdisjoint(one.ops)
            if (one == FOLD and has_constants) or is_for_checks:
                self._proposal.steps, self._proposal.is_guess = [Step(one, self._stage, True)], True
                return True
        return False

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfProbes

    def _say(self, text: str) -> None:
        self._job.report("progress", text)


def _failure_of(result: Result) -> Outcome:
    return Outcome(result.status, result.stage, failed_call=result.failed_call)


def _calls_to_probe(reference: Reference, result: Result) -> list[Call]:
    """The example, the call that failed, and some of the others."""
    reference, failure = reference.with_failed_sample(_failure_of(result))
    positions = dict.fromkeys([0, failure.failed_call or 0, *range(len(reference.calls))])
    return [reference.calls[at] for at in positions][:MAX_CALLS]


def _for_parts(cell: Cell) -> Recipes:
    """The program has had its recipes. The last rewrites also apply to what new ones produce."""
    earlier = reversed(cell.recipes_at(Point.PROGRAM))
    rewrites: list[Recipe] = [*itertools.takewhile(lambda one: isinstance(one, Rewrite), earlier)]
    return (*reversed(rewrites), *cell.recipes_at(Point.OPTIONS), *cell.recipes_at(Point.IR))


def _suspicions(program: torch.export.ExportedProgram) -> list[str]:
    signature, found = program.graph_signature, []
    if signature.buffers_to_mutate or signature.user_inputs_to_mutate:
        found.append(kinds.LOST_STATE)
    values = tensors_of([node.meta.get("val") for node in program.graph.nodes])
    if any(free_unbacked_symbols(value) for value in values):
        found.append(kinds.SIZE)
    return found


def _suspects(
    ops: Sequence[fx.Node], blockers: Sequence[Blocker], message: str
) -> list[list[fx.Node]]:
    """In groups to probe: each call that is named, and then the other calls of the named ops."""
    named = {blocker.op for blocker in blockers}
    named |= possible_ops_in(message)
    calls = {(blocker.op, tuple(blocker.arguments)) for blocker in blockers}
    exact, others = list[fx.Node](), list[fx.Node]()
    for node in ops:
        if names := named & {sites.original_name(node), op_name(node.target)}:
            arguments = tuple(sites.blame(node, "").arguments)
            (exact if any((name, arguments) in calls for name in names) else others).append(node)
    return [*([node] for node in exact), others]
