"""Finding, for ops that fail alone, the recipes with which they pass."""

import functools
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import fx

from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.contracts.rewrite import Rewrite
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.diagnosis.causes import same_cause
from torch_conformance.diagnosis.probes.parts import Part, Program
from torch_conformance.diagnosis.probes.prober import Prober, Seen, one_output
from torch_conformance.diagnosis.probes.search import failing_items
from torch_conformance.execution.outcome import Outcome, Stages
from torch_conformance.execution.program_recipes import program_exporter
from torch_conformance.graph.ops import is_uninitialised, op_name
from torch_conformance.recipes.forms.catalog import DECOMPOSE, FOLD
from torch_conformance.recipes.rewriting.rewriter import Rewriter
from torch_conformance.repair.programs import by_urgency, distinct_ops, to_probe
from torch_conformance.repair.proposal import extended, matching
from torch_conformance.tensors.comparison.outputs import compare

logger = logging.getLogger(__name__)

#: How often the ops that a rewrite produces may be rewritten in their turn.
MAX_DEPTH = 3
Recipes = tuple[Recipe, ...]
#: What any rewrite does besides its own work. The program that is probed has had it.
_TIDY = Recipe("tidy", Point.PROGRAM, Rewrite.function)


def fails(outcome: Outcome) -> bool:
    """A part that eager PyTorch cannot run says nothing about the backend."""
    return outcome.status.is_failure and outcome.status is not Status.INVALID


@dataclass
class Attempt:
    """The repair of one part."""

    part: Part
    #: How it fails with the recipes that were there before.
    failure: Outcome
    depth: int = 0
    tried: list[str] = field(default_factory=list)


@dataclass
class OpRepair:
    #: On the cell's route. Each probe has recipes and a last stage of its own.
    prober: Prober
    #: The recipes that may be added.
    known: Sequence[Recipe]
    _hopeless: set[str] = field(default_factory=set, init=False)

    def prober_for(self, recipes: Sequence[Recipe], until: Stage) -> Prober:
        if not any(isinstance(recipe, Rewrite) for recipe in recipes):
            recipes = (_TIDY, *recipes)
        # No probe applies these, but they may have changed the process that it is forked from.
        on_module = self.prober.cell.recipes_at(Point.MODULE)
        cell = replace(self.prober.cell, recipes=tuple(dict.fromkeys((*on_module, *recipes))))
        return replace(self.prober, cell=cell, stage=until)

    def run(self, part: Part, recipes: Recipes, until: Stage = Stage.COMPARE) -> Outcome:
        if until is Stage.COMPARE and all(is_uninitialised(node.target) for node in part.nodes):
            until = Stage.LOAD
        return self.prober_for(recipes, until).run(part)

    def failing(
        self,
        program: Program,
        nodes: Sequence[fx.Node],
        recipes: Callable[[], Recipes],
        until: Stage,
    ) -> Iterator[Attempt]:
        """Each of `nodes` that fails alone. `recipes` grow while the caller repairs them."""
        if until is Stage.COMPARE and len(nodes) > 2:
            wrong = self._wrong_ops(Part(program, tuple(nodes)), recipes())
            if wrong is not None:
                for node in by_urgency(program, wrong):
                    yield from self.failing(program, [node], recipes, until)
                return

        def probe(some: Sequence[fx.Node]) -> Outcome:
            return self.run(Part(program, tuple(some)), recipes(), until)

        rest = by_urgency(program, nodes)
        # An op that cannot be cut out spoils its whole group, which is then split too.
        while first := next(failing_items(rest, lambda some: probe(some).status.is_failure), None):
            if fails(outcome := probe([first])):
                yield Attempt(Part(program, (first,)), outcome)
            rest = rest[rest.index(first) + 1 :]

    def _wrong_ops(self, part: Part, recipes: Recipes) -> list[fx.Node] | None:
        """All that give wrong results, from one probe. None if that does not run."""
        prober = self.prober_for(recipes, Stage.COMPARE)
        makers = [maker for maker, _ in part.subgraph.producers]

        def work(job: Job, stages: Stages) -> list[int] | Outcome:
            seen: Seen = []
            outcome, rule = prober.send_model(part.model, job, stages, seen), prober.rule()

            def is_wrong(at: int) -> bool:
                calls = [one_output(call, at) for call, _ in seen]
                return bool(compare(calls, [outputs[at] for _, outputs in seen], rule).problem)

            return list(filter(is_wrong, range(len(makers)))) if seen else outcome

        wrong = prober.value_of(work)
        return None if wrong is None else list(dict.fromkeys(makers[at] for at in wrong))

    def repair(self, attempt: Attempt, recipes: Recipes) -> Recipes | None:
        """`recipes` and those that make the part pass, or at least get past its failure."""
        part = attempt.part
        if FOLD in self.known and FOLD not in recipes and _is_constant(part):
            return extended(recipes, [FOLD])
        if (fingerprint := part.fingerprint(with_values=False)) in self._hopeless:
            return None
        if self._named_by(attempt.failure, recipes):
            recipes, attempt.failure = self._probe(part, recipes)
            if not fails(attempt.failure):
                return recipes
        try:
            exporter, subject = program_exporter(self.prober.cell), part.model.subject()
            program = exporter.export(subject, self.prober.job).value
        except Exception as error:
            logger.info("The part does not export by itself: %s", error)
            return None
        further: Recipes | None = None
        for _, tier in itertools.groupby(self._candidates(attempt, recipes), _is_costly):
            # Each alone first, as the fewer recipes the better.
            unfinished = []
            for candidate in tier:
                if _applies(candidate, program, recipes):
                    attempt.tried.append(candidate.name)
                    trial, outcome = self._probe(part, extended(recipes, [candidate]))
                    if not fails(outcome):
                        return trial
                    if _has_changed(candidate, outcome, attempt.failure):
                        unfinished.append((trial, outcome))
            for trial, outcome in unfinished:
                trial, outcome = self._repair_inside(attempt, program, trial, outcome)
                if not fails(outcome):
                    return self._without_detour(part, recipes, trial)
                # An op may miss the tolerance alone, and do no harm in the model.
                if outcome.kind is Failure.VALUES and attempt.failure.stage is not Stage.COMPARE:
                    further = further or trial
        if not attempt.tried and any(_applies(one, program, ()) for one in _rewrites(recipes)):
            # An earlier rewrite takes this op first, so the fault is in what that makes of it.
            trial, outcome = self._repair_inside(attempt, program, recipes, attempt.failure)
            further = None if fails(outcome) else trial
        if further is None:
            self._hopeless.add(fingerprint)
        return further

    def _without_detour(self, part: Part, before: Recipes, after: Recipes) -> Recipes:
        """A rewrite that was taken for what another makes of an op may fit that op itself."""
        ops = {op_name(node.target) for node in part.nodes}
        first, *later = (one for one in after if one not in before)
        if any(isinstance(one, Rewrite) and not ops.isdisjoint(one.ops) for one in later):
            direct = tuple(one for one in after if one != first)
            return after if fails(self.run(part, direct)) else direct
        return after

    def _repair_inside(
        self,
        attempt: Attempt,
        program: torch.export.ExportedProgram,
        recipes: Recipes,
        outcome: Outcome,
    ) -> tuple[Recipes, Outcome]:
        """Repair the ops that the recipes have made of the part, for as long as that helps."""
        part = attempt.part
        while attempt.depth < MAX_DEPTH and fails(outcome) and outcome.stage:
            try:
                inside = to_probe(
                    _rewriter(program, recipes).run(), part.model.calls(), part.subgraph.values
                )
            except Exception as error:
                logger.info("The rewritten part does not run: %s", error)
                break
            grown = [recipes]
            latest = functools.partial(grown.__getitem__, -1)
            for inner in self.failing(inside, distinct_ops(inside), latest, outcome.stage):
                inner.depth = attempt.depth + 1
                if (repaired := self.repair(inner, grown[-1])) is None:
                    attempt.tried.append(f"which needs {op_name(inner.part.nodes[0].target)}")
                    return recipes, outcome
                grown.append(repaired)
            if grown[-1] == recipes:
                break
            recipes, outcome = self._probe(part, grown[-1])
        return recipes, outcome

    def _probe(self, part: Part, recipes: Recipes) -> tuple[Recipes, Outcome]:
        """With the backend's own recipes that a failure asks for, such as narrower types."""
        outcome = self.run(part, recipes)
        while fails(outcome) and (named := self._named_by(outcome, recipes)):
            more = extended(recipes, named[:1])
            if same_cause(after := self.run(part, more), outcome):
                break
            recipes, outcome = more, after
        return recipes, outcome

    def _named_by(self, outcome: Outcome, recipes: Recipes) -> list[Recipe]:
        late = (one for one in self.known if one.point in (Point.OPTIONS, Point.IR))
        named = matching(late, [outcome.message, outcome.kind or ""], outcome.stage)
        return [one for one in named if extended(recipes, [one]) != recipes]

    def _candidates(self, attempt: Attempt, recipes: Recipes) -> list[Recipe]:
        ops = list(
            dict.fromkeys(filter(None, (op_name(node.target) for node in attempt.part.nodes)))
        )
        others = (one for one in self.known if one.point is not Point.MODULE)
        found = matching(others, ops, attempt.failure.stage)
        for one in self.known:
            if isinstance(one, Rewrite) and one.takes_op:
                found += map(one.for_op, ops)
            elif isinstance(one, Rewrite) and (not one.ops or {*ops} & {*one.ops, *one.within}):
                found.append(one)
        return sorted((one for one in found if extended(recipes, [one]) != recipes), key=_is_costly)


def _is_costly(recipe: Recipe) -> bool:
    """Complex ops have no other form, whatever the transform among them costs."""
    return bool(recipe.cost) and not (isinstance(recipe, Rewrite) and recipe.is_for_whole_program)


def _is_constant(part: Part) -> bool:
    return part.program.graph.input_dependent.isdisjoint(part.nodes)


def _rewriter(program: torch.export.ExportedProgram, recipes: Sequence[Recipe]) -> Rewriter:
    return Rewriter(program, _rewrites(recipes))


def _rewrites(recipes: Sequence[Recipe]) -> list[Rewrite]:
    return [one for one in recipes if isinstance(one, Rewrite)]


def _applies(candidate: Recipe, program: torch.export.ExportedProgram, recipes: Recipes) -> bool:
    if not isinstance(candidate, Rewrite):
        return True
    rewriter = _rewriter(program, [*recipes, candidate])
    try:
        rewriter.change_graph()
    except Exception as error:
        logger.info("%s fails: %r", candidate.name, error)
        return False
    return candidate.name in rewriter.used


def _has_changed(candidate: Recipe, outcome: Outcome, failure: Outcome) -> bool:
    """A rewrite that only changes an op's operands is of no use if the op then fails as before."""
    if outcome.kind is Failure.RECIPE or not isinstance(candidate, Rewrite):
        return False
    keeps_op = "." in candidate.name and candidate.form != DECOMPOSE.form
    return not (keeps_op and same_cause(outcome, failure))
