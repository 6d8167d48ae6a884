"""Searching for the form of a narrow type that meets the floor. It imports no torch.

Other forms are tried first. Then the best one gets layers in float32: each trial's result says
which would make up what it misses.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from torch_conformance.contracts.narrowing import OWN_FORWARD, LayerRecipe
from torch_conformance.contracts.recipe import Recipe
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Failure, Stage
from torch_conformance.repair.proposal import extended
from torch_conformance.suite.matrix.cell import Cell

Recipes: TypeAlias = tuple[Recipe, ...]
#: By the axis `quantization`: the forms, in the order of what a trial costs.
FORMS = {
    "int8": ("int8-dynamic", "float-outputs", "nncf"),
    "int4-weights": ("int8-tables",),
    "none": ("mixed-precision",),
}
#: So many times layers are added, and so many of them are then tried in the narrow type again.
ROUNDS = 8
MOST_DROPPED = 4


def may_need_another_form(cell: Cell, result: Result) -> bool:
    if result.failure and result.failure.needs_another_form:
        return True
    # Only a narrow float type under a floor has been measured in spite of wrong values.
    measured = result.comparison is not None and result.comparison.fidelity is not None
    return measured and result.status.is_failure and cell.axes.quantization == "none"


@dataclass
class NarrowSearch:
    cell: Cell
    usable: Mapping[str, Recipe]
    #: Runs the cell with these recipes, or recalls its result.
    trial: Callable[[Recipes], Result]
    #: The same with the layers that lose most, which for integers takes many runs of the model.
    diagnosed: Callable[[Recipes], Result]
    has_time: Callable[[], bool]

    def best(self) -> Recipes:
        """The recipes that get through, or else those that come nearest."""
        best = self.cell.recipes
        for recipes in self._forms():
            if not self.has_time():
                return best
            if self._passes(recipes):
                return recipes
            best = max(best, recipes, key=self._margin)
        form = best
        for _ in range(ROUNDS):
            if not self.has_time():
                break
            wider = self._with_layers(best, self._measured(best))
            if wider == best or not self.has_time():
                break
            self._measured(wider)
            if self._passes(wider):
                return self._pruned(wider, form)
            if self._margin(wider) == -float("inf"):
                break
            best = wider
        return best

    def _measured(self, recipes: Recipes) -> Result:
        return (self.trial if self.cell.axes.quantization == "none" else self.diagnosed)(recipes)

    def _forms(self) -> Iterator[Recipes]:
        start, result = self.cell.recipes, self.trial(self.cell.recipes)
        for name in FORMS.get(self.cell.axes.quantization, ()):
            needs_none = name == "int8-dynamic" or result.failure is not Failure.NEEDS_DATA
            if name in self.usable and needs_none:
                recipes = extended(start, [self.usable[name]])
                # One pass in float32 has shown every layer that overflows.
                yield self._with_layers(recipes, result) if name == "mixed-precision" else recipes

    def _with_layers(self, recipes: Recipes, result: Result) -> Recipes:
        family = self.usable.get("keep-float")
        fidelity = result.comparison and result.comparison.fidelity
        if not fidelity or not isinstance(family, LayerRecipe):
            return recipes
        return extended(recipes, [family.for_layer(x or OWN_FORWARD) for x in fidelity.keep_float])

    def _passes(self, recipes: Recipes) -> bool:
        result = self.trial(recipes)
        return result.status in THROUGH and result.stage is Stage.COMPARE

    def _margin(self, recipes: Recipes) -> float:
        """Minus infinity for a form that fails otherwise, or that takes no layers in float32."""
        result = self.trial(recipes)
        fidelity = result.comparison and result.comparison.fidelity
        plain_floats = self.cell.axes.quantization == "none" and recipes == self.cell.recipes
        if not fidelity or plain_floats or not may_need_another_form(self.cell, result):
            return -float("inf")
        return fidelity.margin_db or 0.0

    def _pruned(self, recipes: Recipes, form: Recipes) -> Recipes:
        """Layers were added by estimates, so the last ones may be needless."""
        added = [recipe for recipe in recipes if recipe not in form]
        for recipe in added[::-1][:MOST_DROPPED]:
            fewer = tuple(one for one in recipes if one != recipe)
            if self.has_time() and self._passes(fewer):
                recipes = fewer
        return recipes
