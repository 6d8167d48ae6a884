"""Searching for the recipes with which a failed cell passes. It imports no torch.

Each round adds recipes and runs the whole cell, until that passes. A recipe that says it removes
the failure is tried first. Otherwise a worker probes the ops (`planning.py`).
"""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import itertools
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from torch_conformance.contracts import registry
from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.contracts.rewrite import Rewrite
from torch_conformance.core import kinds
from torch_conformance.core.causes import same_error
from torch_conformance.core.messages import one_line
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.core.wording import outcome_text
from torch_conformance.diagnosis.probes.cache import ProbeCache
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.execution.progress import JobProgress
from torch_conformance.execution.tasks import Task
from torch_conformance.isolation.worker import WorkerDied
from torch_conformance.repair.narrowing import NarrowSearch, may_need_another_form
from torch_conformance.repair.proposal import (
    Proposal,
    Request,
    Step,
    Unrepaired,
    extended,
    matching,
)
from torch_conformance.repair.result import SearchResult
from torch_conformance.repair.script import run_script, script_for
from torch_conformance.repair.sizes import Dimension, Limits, all_fixed, as_arguments, loosened
from torch_conformance.suite.matrix.cell import Cell, recipe_fits

if TYPE_CHECKING:
    from torch_conformance.execution.prepare import Prepared

__all__ = ["DEFAULT_SECONDS", "SearchResult", "search_recipes"]

DEFAULT_SECONDS = 300.0
Value = TypeVar("Value")


def search_recipes(
    run_cell: Callable[[Cell, Path], Result],
    cell: Cell,
    result: Result,
    recipes: Iterable[Recipe] | None = None,
    say: Callable[[str], None] = lambda text: None,
    *,
    pool: WorkerPool,
    seconds: float = DEFAULT_SECONDS,
    cache: ProbeCache | None = None,
    try_script: bool = True,
) -> SearchResult:
    """Add recipes until the cell passes, drop the needless ones, and write the export script.

    `pool` is the one that `run_cell` uses. Nothing new is started after `seconds`, apart from the
    script, which is run if `try_script`.
    """
    known = registry.recipes().values() if recipes is None else recipes
    usable = [recipe for recipe in known if _may_take(recipe, cell)]
    with tempfile.TemporaryDirectory() as folder:
        start = SearchResult(cell, result, result.stage)
        cache = cache or ProbeCache(Path(folder))
        search = _Search(run_cell, pool, start, usable, say, seconds, cache, Path(folder))
        return search.run(try_script)


def _has_program(cell: Cell) -> bool:
    exporter = cell.new_exporter()
    return exporter.makes == "export" or exporter.starts_from is not None


def _may_take(recipe: Recipe, cell: Cell) -> bool:
    """Only a user may list a recipe whose assumption nothing here would prove or check."""
    is_safe = recipe.is_enforced and (not recipe.proof or _has_program(cell))
    return is_safe and recipe_fits(recipe, cell.exporter, cell.backend)


class _Search:
    def __init__(
        self,
        run_cell: Callable[[Cell, Path], Result],
        pool: WorkerPool,
        start: SearchResult,
        usable: Sequence[Recipe],
        say: Callable[[str], None],
        seconds: float,
        cache: ProbeCache,
        folder: Path,
    ) -> None:
        self._run_cell, self._pool, self._say, self._cache = run_cell, pool, say, cache
        self._start = self._best = start
        self._usable = usable
        self._deadline = time.monotonic() + seconds
        self._folder = self._best_folder = folder
        self._steps: list[Step] = []
        #: Each set of recipes that has been run.
        self._trials = {start.recipes: start}
        self._rejected: list[Recipe] = []
        self._refusal: str | None = None
        self._unrepaired: list[Unrepaired] = []
        self._ops = [blocker.op for blocker in start.result.blockers if blocker.confirmed]
        self._out_of_time = False

    def run(self, try_script: bool) -> SearchResult:
        if not self._best.cell.diagnose and may_need_another_form(
            self._best.cell, self._best.result
        ):
            # Mixed precision takes one trial, and probing each op of a large model takes far more.
            self._find_narrow_form()
            if (failure := self._best.result.failure) and failure.has_culprit and self._has_time():
                self._best = self._diagnosed(self._best.recipes)
        self._find()
        if may_need_another_form(self._best.cell, self._best.result):
            self._find_narrow_form()
        with_sizes = None
        if self._best.found:
            self._drop_needless()
            self._add_script(try_script)
        else:
            if not self._unrepaired and not self._best.result.blockers and self._has_time():
                self._best = self._diagnosed(self._best.recipes)
            with_sizes = self._find_sizes()
        taken = (step for step in self._steps if step.recipe in self._best.recipes)
        culprits = [(step.blocker, step.stage) for step in taken if step.blocker]
        ops = [*self._ops, *(one.op for one in self._best.result.blockers if one.confirmed)]
        return replace(
            self._best,
            cell=replace(self._best.cell, diagnose=self._start.cell.diagnose),
            ops=tuple(dict.fromkeys(ops)),
            culprits=(*culprits, *((one.blocker, one.stage) for one in self._unrepaired)),
            unrepaired=tuple(self._unrepaired),
            with_sizes=with_sizes,
            refusal=self._refusal,
            rejected=tuple(
                dict.fromkeys(one.name for one in self._rejected if one not in self._best.recipes)
            ),
            out_of_time=self._out_of_time,
        )

    def _find(self) -> None:
        while not self._best.found and self._has_time() and self._advance():
            pass

    def _find_sizes(self) -> tuple[list[str], list[str]] | None:
        """The fewest limits on the dynamic sizes with which it gets through, and its recipes."""
        cell, failure = self._best.cell, self._best.result.failure
        is_in_time = time.monotonic() < self._deadline
        if (
            cell.axes.shapes != "dynamic"
            or not is_in_time
            or (failure and failure.needs_another_form)
        ):
            return None
        if not (dimensions := self._ask(_dimensions)):
            return None

        def search_with(limits: Limits, recipes: tuple[Recipe, ...], *, diagnose: bool) -> _Search:
            source = replace(cell.source, sizes=tuple((dict(cell.source.sizes) | limits).items()))
            limited = replace(cell, source=source, recipes=recipes, diagnose=diagnose)
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            result = self._run_cell(limited, folder / "start")
            self._say(f"with {', '.join(as_arguments(limits))}: {outcome_text(result)}")
            start = SearchResult(limited, result, self._start.failed_at)
            seconds = self._deadline - time.monotonic()
            settings = (self._usable, self._say, seconds, self._cache, folder)
            return _Search(self._run_cell, self._pool, start, *settings)

        fixed = search_with(all_fixed(dimensions), cell.recipes, diagnose=True)
        fixed._find()
        if not fixed._best.found:
            return None
        recipes = fixed._best.recipes

        def works(limits: Limits) -> bool:
            may_work = (
                time.monotonic() < self._deadline and cell.new_backend().takes_dynamic_shapes()
            )
            return may_work and search_with(limits, recipes, diagnose=False)._best.found

        return as_arguments(loosened(dimensions, works)), [one.name for one in recipes]

    def _ask(self, task: Task[Value]) -> Value | None:
        """What a worker says of the model, as the best recipes so far have left it."""
        cell = self._best.cell
        with (
            contextlib.suppress(WorkerDied, RuntimeError),
            self._pool.lock_device(cell.axes.device),
        ):
            return self._pool.perform(task, cell, self._folder, self._pool.new_progress(cell))
        return None

    @functools.cached_property
    def _traits(self) -> frozenset[str] | None:
        return self._ask(_traits)

    def _concerns(self, recipe: Recipe) -> bool:
        """Whether the model has what the recipe acts on."""
        needs = set(recipe.needs) - {kinds.DYNAMIC_SIZES}
        if kinds.DYNAMIC_SIZES in recipe.needs and self._start.cell.axes.shapes == "dynamic":
            return True
        if not needs:
            return not recipe.needs
        return self._traits is None or any(fnmatch.filter(self._traits, one) for one in needs)

    def _find_narrow_form(self) -> None:
        search = NarrowSearch(
            self._best.cell,
            {recipe.name: recipe for recipe in self._usable},
            lambda recipes: self._trial(recipes)[0].result,
            lambda recipes: self._diagnosed(recipes).result,
            self._has_time,
        )
        self._best = self._trials[search.best()]

    def _diagnosed(self, recipes: tuple[Recipe, ...]) -> SearchResult:
        known = self._trials.get(recipes)
        return known if known and known.cell.diagnose else self._trial(recipes, diagnose=True)[0]

    def _has_time(self) -> bool:
        self._out_of_time |= time.monotonic() > self._deadline
        return not self._out_of_time

    def _advance(self) -> bool:
        """One round. False when there is nothing left to try."""
        result = self._best.result
        if result.status is Status.INVALID or result.stage is None:
            return False
        if result.failure and result.failure.needs_another_form:
            return False
        proposal = self._by_name(result, _own_words(result))
        self._add_for_other_blockers(proposal, result)
        if not proposal.steps and _has_program(self._best.cell):
            proposal = self._by_probes()
            self._ops += proposal.ops
            self._unrepaired += proposal.unrepaired
            self._out_of_time |= proposal.out_of_time
        if not proposal.steps:
            left = [
                text for one in self._unrepaired for text in (one.blocker.op, one.blocker.detail)
            ]
            ops = [blocker.op for blocker in result.blockers]
            proposal = self._by_name(result, [*proposal.suspicions, *left, *ops])
        if not proposal.steps:
            proposal = self._by_going_further(result.stage)
        if not proposal.steps or not self._has_time():
            return False
        added = [step.recipe for step in proposal.steps]
        recipes = extended(self._best.recipes, added)
        # Without a program, or before there is one, only the diagnosis can tell what is in the way.
        diagnose = not _has_program(self._best.cell) or (
            result.stage is Stage.EXPORT and proposal.is_guess
        )
        repeated = recipes in self._trials
        trial, folder = self._trial(recipes, diagnose=diagnose)
        is_better = _gets_further(trial.result, result, proposal.is_guess)
        if not repeated and (trial.found or is_better or _starts_anew(added, trial.result, result)):
            # An op that fails alone may be gone now, or do no harm in the model.
            if any(recipe.point is Point.MODULE for recipe in added):
                self._unrepaired.clear()
            self._unrepaired = [one for one in self._unrepaired if one.stage is trial.result.stage]
            self._best, self._best_folder = trial, folder
            # Each guess was for a blocker of its own, so one that ends the search has removed it.
            ended = trial.found and proposal.is_guess
            self._steps += [replace(one, needed=one.needed or ended) for one in proposal.steps]
            return True
        # A recipe that refuses this kind of model has not been tried on it.
        if trial.result.failure is not Failure.RECIPE:
            self._rejected += added
        elif any(one.explains_refusal for one in added):
            reason = trial.result.message.rpartition("ValueError: ")[2]
            self._refusal = f"Its paths cannot be joined: {reason}"
        elif any(one.proof for one in added):
            self._refusal = f"A way is barred: {trial.result.message}"
        return proposal.is_guess or not repeated

    def _untried(self) -> list[Recipe]:
        now = self._best.recipes
        return [one for one in self._usable if extended(now, [one]) not in self._trials]

    def _by_name(self, result: Result, texts: Sequence[str]) -> Proposal:
        """The first module recipe that names a blocking op, or else any for one of `texts`."""
        assert result.stage is not None
        untried = self._untried()
        on_module = [recipe for recipe in untried if recipe.point is Point.MODULE]
        named = matching(on_module, [blocker.op for blocker in result.blockers], result.stage)
        named += [recipe for text in texts for recipe in matching(untried, [text], result.stage)]
        # Of several, the one that is meant for a blocking op.
        named.sort(key=lambda one: result.confirmed_ops.isdisjoint(one.needs))
        first = itertools.islice(filter(self._concerns, named), 1)
        return Proposal([Step(one, result.stage, needed=True) for one in first], is_guess=True)

    def _by_going_further(self, stage: Stage) -> Proposal:
        """A recipe for the module that does all that one of the present ones does, and more."""
        present = {one.name for one in self._best.recipes if one.point is Point.MODULE}
        wider = [one for one in self._untried() if not present.isdisjoint(one.includes)]
        return Proposal([Step(one, stage, needed=True) for one in wider[:1]], is_guess=True)

    def _add_for_other_blockers(self, proposal: Proposal, result: Result) -> None:
        """A recipe for each blocker that the first does not claim, which saves a round each."""
        if not proposal.steps or result.stage is None or result.stage is Stage.EXPORT:
            return
        steps = list(proposal.steps)
        late = [one for one in self._untried() if one.point is not Point.MODULE]
        for blocker in result.blockers:
            words = [blocker.kind, blocker.detail, blocker.op]
            if not matching((step.recipe for step in steps), words, result.stage):
                named = filter(self._concerns, matching(late, words[:2], result.stage))
                steps += [
                    Step(one, result.stage, needed=blocker.kind in one.removes)
                    for one in itertools.islice(named, 1)
                ]
        if extended(self._best.recipes, [step.recipe for step in steps]) not in self._trials:
            proposal.steps = steps

    def _by_probes(self) -> Proposal:
        cell, seconds = self._best.cell, self._deadline - time.monotonic()
        hopeless = frozenset(one.signature for one in self._unrepaired)
        # A backend's own recipe may repair an op, though it was not enough for the whole model.
        late = (one for one in self._usable if one.point in (Point.OPTIONS, Point.IR))
        untried = {*self._untried(), *late}
        # A rewrite is tried only on an op that it fits.
        known = [
            one
            for one in self._usable
            if one in untried and (isinstance(one, Rewrite) or self._concerns(one))
        ]
        request = Request(self._best.result, tuple(known), hopeless, seconds, self._cache)

        def listen(field: str, value: object) -> None:
            if field == "progress":
                self._say(f"  {value}")

        progress = JobProgress(cell, 1, listen)
        # The worker looks at the clock between probes, and this ends a probe that hangs.
        progress.limits.seconds = seconds + 5
        try:
            with self._pool.lock_device(cell.axes.device):
                task = functools.partial(_propose, request)
                return self._pool.perform(task, cell, self._best_folder, progress)
        except (WorkerDied, RuntimeError) as error:
            if self._has_time():
                self._say(f"  the probes failed: {one_line(str(error).strip().splitlines()[-1])}")
            return Proposal()

    def _trial(
        self, recipes: tuple[Recipe, ...], *, diagnose: bool = False
    ) -> tuple[SearchResult, Path]:
        folder = self._folder / f"trial-{len(self._trials)}"
        if diagnose or recipes not in self._trials:
            cell = replace(self._start.cell, recipes=recipes, diagnose=diagnose)
            self._trials[recipes] = replace(
                self._start, cell=cell, result=self._run_cell(cell, folder)
            )
            self._say(f"{cell.id}: {outcome_text(self._trials[recipes].result)}")
        return self._trials[recipes], folder

    def _drop_needless(self) -> None:
        """Run the cell without each recipe, unless what was seen shows that it would fail."""
        dropped = False
        for at, step in enumerate(self._steps):
            doubted = (
                dropped
                or not step.needed
                or any(_may_replace(one, step) for one in self._steps[at + 1 :])
            )
            if doubted and step.recipe in self._best.recipes:
                others = tuple(one for one in self._best.recipes if one != step.recipe)
                if others not in self._trials and not self._has_time():
                    return
                if (trial := self._trial(others)[0]).found:
                    self._best, dropped = trial, True

    def _add_script(self, try_it: bool) -> None:
        script, problem = script_for(self._best.cell), None
        if try_it:
            self._say("running the export script")
            problem = run_script(script, self._best.cell, self._pool)
        self._best = replace(self._best, script=None if problem else script, script_problem=problem)


def _traits(cell: Cell, prepared: Prepared, job: Job) -> frozenset[str] | None:
    from torch_conformance.repair.traits import traits_of

    return traits_of(prepared.subject) if prepared.subject else None


def _dimensions(cell: Cell, prepared: Prepared, job: Job) -> dict[str, Dimension]:
    from torch_conformance.contracts.flattening import input_tensors

    if prepared.case is None or (subject := prepared.subject) is None:
        return {}
    # The export's example may be larger than the model's own.
    examples = zip(input_tensors(prepared.case.inputs[0]), subject.dynamic, strict=False)
    return {
        name: Dimension(max(tensor.shape[axis], 1), subject.ranges[name])
        for tensor, axes in examples
        for axis, name in axes.items()
    }


def _propose(request: Request, cell: Cell, prepared: Prepared, job: Job) -> Proposal:
    from torch_conformance.repair.planning import propose

    return propose(request, cell, prepared, job)


def _own_words(result: Result) -> list[str]:
    """How the tools and the diagnosis describe the failure, without the names of ops."""
    texts = [result.tool_message or result.message, result.failure or ""]
    return texts + [text for one in result.blockers for text in (one.kind, one.detail)]


def _gets_further(new: Result, old: Result, is_guess: bool) -> bool:
    changes_result = any(blocker.kind == kinds.CHANGED_BY_RECIPE for blocker in new.blockers)
    is_later = (new.stage or Stage.BUILD).position > (old.stage or Stage.BUILD).position
    if changes_result or new.failure is Failure.RECIPE:
        return False
    if not new.status.is_failure:
        # An emulator may break on a faulty program, which a further recipe mends.
        return is_later and new.status is Status.UNAVAILABLE and new.emulated and not new.killed
    if not is_guess:
        return True
    if new.stage is not old.stage:
        return is_later
    if new.blockers and old.blockers:
        faults = [
            {(one.op, one.kind, one.source) for one in result.blockers} for result in (old, new)
        ]
        if not faults[0] <= faults[1]:
            return True
    return not same_error(*(result.tool_message or result.message for result in (new, old)))


def _starts_anew(added: Sequence[Recipe], new: Result, old: Result) -> bool:
    """The program was wrong for some inputs. A right one may have ops that the route lacks."""
    follows = any(one.point is Point.MODULE and kinds.FIXED_SIZE in one.removes for one in added)
    was_wrong = old.stage in (Stage.RUN, Stage.COMPARE)
    return follows and was_wrong and new.stage in (Stage.CONVERT, Stage.COMPILE, Stage.LOAD)


def _may_replace(later: Step, step: Step) -> bool:
    """Whether a later recipe could have removed the failure for which `step` was taken."""
    new, old = later.recipe, step.recipe
    if new.point is Point.MODULE:
        return old.point is not Point.MODULE or step.stage is later.stage is Stage.EXPORT
    if isinstance(new, Rewrite):
        is_general = old.point is not Point.MODULE and not isinstance(old, Rewrite)
        return is_general or (new.is_for_whole_program and step.stage is not Stage.EXPORT)
    if new.point is Point.IR:
        return isinstance(old, Rewrite) and step.stage.position > Stage.CONVERT.position
    return old.point is not Point.MODULE
