"""Searching the recipes for a set with which a failed cell passes. It imports no torch."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from torch_conformance.contracts import registry
from torch_conformance.contracts.recipe import Point, Recipe
from torch_conformance.core.functions import split_function
from torch_conformance.core.record import Repair, Result
from torch_conformance.core.vocabulary import THROUGH, Stage
from torch_conformance.core.wording import outcome_text
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.suite.matrix.cell import Cell, recipe_fits

DEFAULT_SECONDS = 300.0
#: How many cells the search may run on its way forward.
MAX_TRIALS = 24
_STEPS = {
    Point.MODULE: ("model", "Before you export:"),
    Point.PROGRAM: ("program", "After program = torch.export.export(model, ...):"),
    Point.OPTIONS: ("options", "Before you convert:"),
    Point.IR: ("module", "On what the converter returns:"),
}


@dataclass(frozen=True)
class SearchResult:
    #: With the recipes that got furthest, and its result.
    cell: Cell
    result: Result
    #: Where the cell failed. A recipe that only stops it from getting there is no way through.
    failed_at: Stage | None = None

    @property
    def found(self) -> bool:
        reached, needed = (stage or Stage.BUILD for stage in (self.result.stage, self.failed_at))
        return self.result.status in THROUGH and reached.position >= needed.position

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return self.cell.recipes

    def record(self) -> Repair:
        if not self.found:
            return Repair(explanation=[self.result.message])
        return Repair(
            recipes=[recipe.name for recipe in self.recipes],
            explanation=[recipe.explanation() for recipe in self.recipes],
            script=self.code(),
        )

    def code(self) -> str:
        """What applies the recipes in one's own export script."""
        imports, steps = [], []
        for point, (variable, when) in _STEPS.items():
            if recipes := self.cell.recipes_at(point):
                steps += ["", f"# {when}"]
            if recipes and point is Point.OPTIONS:
                kind = type(self.cell.new_backend().options)
                imports.append(f"from {kind.__module__} import {kind.__name__}")
                steps.append(f"options = {kind.__name__}()  # Afterwards, what to tell the tools.")
            for recipe in recipes:
                place, name = split_function(recipe.function)
                module = Path(place).stem if place.endswith(".py") else place
                imports.append(f"from {module} import {name}")
                # A recipe returns None if it works in place, and a Sequential may be falsy.
                steps += [
                    f"if (changed := {name}({variable})) is not None:",
                    f"    {variable} = changed",
                ]
        return "\n".join([*sorted(set(imports)), *steps])


def search_recipes(
    run_cell: Callable[[Cell, Path], Result],
    cell: Cell,
    result: Result,
    recipes: Iterable[Recipe] | None = None,
    say: Callable[[str], None] = lambda text: None,
    *,
    pool: WorkerPool | None = None,
    seconds: float = DEFAULT_SECONDS,
    remember: bool = True,
) -> SearchResult:
    """Add recipes that remove `result`'s blockers until the cell passes, then drop the needless."""
    known = registry.recipes().values() if recipes is None else recipes
    usable = [recipe for recipe in known if recipe_fits(recipe, cell.exporter, cell.backend)]

    def run(chosen: Sequence[Recipe], *, diagnose: bool) -> SearchResult:
        trial = replace(cell, recipes=tuple(chosen), diagnose=diagnose)
        with tempfile.TemporaryDirectory() as folder:
            tried = SearchResult(trial, run_cell(trial, Path(folder, "cell")), result.stage)
        say(f"{trial.id}: {outcome_text(tried.result)}")
        return tried

    way = SearchResult(cell, result)
    useless: set[Recipe] = set()
    for _ in range(MAX_TRIALS):
        fitting = (one for one in usable if one not in way.recipes and removes(one, way.result))
        recipe = next((one for one in fitting if one not in useless), None)
        if way.found or recipe is None:
            break
        trial = run([*way.recipes, recipe], diagnose=True)
        if trial.found or _gets_further(trial.result, way.result):
            way, useless = trial, set()
        else:
            useless.add(recipe)
    # The last one was needed: without it, the cell has just failed.
    for recipe in way.recipes[len(cell.recipes) : -1] if way.found else ():
        if (trial := run([one for one in way.recipes if one != recipe], diagnose=False)).found:
            way = trial
    return way


def removes(recipe: Recipe, result: Result) -> bool:
    """Whether the recipe says that it removes one of the result's blockers."""
    texts = [result.tool_message or result.message]
    texts += [text for one in result.blockers for text in (one.op, one.kind, one.detail)]
    return any(fnmatchcase(text, pattern) for text in texts for pattern in recipe.removes)


def _gets_further(new: Result, old: Result) -> bool:
    def faults(result: Result) -> set[object]:
        named = {(one.op, one.kind, one.detail, one.source) for one in result.blockers}
        return {*named} or {result.tool_message or result.message}

    blamed = any(one.op.startswith("recipe ") for one in new.blockers)
    if blamed or new.message.startswith("recipe ") or not new.status.is_failure:
        return False
    if new.stage is not old.stage:
        return (new.stage or Stage.BUILD).position > (old.stage or Stage.BUILD).position
    return not faults(new) >= faults(old)
