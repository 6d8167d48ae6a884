"""What a search for recipes ends with, and how that is put to the user."""

from dataclasses import dataclass

from torch_conformance.contracts.recipe import Recipe
from torch_conformance.core.record import Blocker, Repair, Result
from torch_conformance.core.vocabulary import THROUGH, Failure, Stage
from torch_conformance.core.wording import blocker_text
from torch_conformance.repair.proposal import Unrepaired
from torch_conformance.suite.matrix.cell import Cell

MAX_BLOCKERS = 8


@dataclass(frozen=True)
class SearchResult:
    #: With the recipes that got furthest, and its result.
    cell: Cell
    result: Result
    #: Where the cell failed. A recipe that only stops it from getting there is no way through.
    failed_at: Stage | None = None
    #: Every op that was in the way.
    ops: tuple[str, ...] = ()
    #: The ops that a recipe has repaired or that none could, each with the stage that it fails.
    culprits: tuple[tuple[Blocker, Stage], ...] = ()
    unrepaired: tuple[Unrepaired, ...] = ()
    #: Where no way was found: values of `--size`, and the recipes that get it through with those.
    with_sizes: tuple[list[str], list[str]] | None = None
    #: The recipes that were tried on the whole cell, and did not help.
    rejected: tuple[str, ...] = ()
    #: Why the last recipe that says so has refused the model.
    refusal: str | None = None
    out_of_time: bool = False
    #: A complete export script.
    script: str | None = None
    #: Why a way through comes with no script.
    script_problem: str | None = None

    @property
    def found(self) -> bool:
        reached, needed = (stage or Stage.BUILD for stage in (self.result.stage, self.failed_at))
        return self.result.status in THROUGH and reached.position >= needed.position

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return self.cell.recipes

    def record(self) -> Repair:
        ops, out_of_time = list(self.ops), self.out_of_time
        if not self.found:
            sizes = self.with_sizes[0] if self.with_sizes else []
            left = self._what_is_left()
            return Repair(explanation=left, ops=ops, sizes=sizes, out_of_time=out_of_time)
        lines = [recipe.explanation() for recipe in self.recipes]
        if self.out_of_time:
            lines.append("The time ran out before each of these was seen to be needed.")
        if self.script_problem:
            lines.append(f"There is no export script, as it failed: {self.script_problem}")
        return Repair(
            recipes=[recipe.name for recipe in self.recipes],
            explanation=lines,
            matrix_line=self.matrix_line(),
            script=self.script,
            ops=ops,
            out_of_time=out_of_time,
        )

    def matrix_line(self) -> str:
        cell = self.cell
        route = {"model": cell.model, "exporter": cell.exporter, "backend": cell.backend}
        # Quoted, or YAML would take a model called 50 or `no` for a number or a truth value.
        route["model"] = f'"{cell.model}"'
        route |= cell.axes.changed_axes()
        route["recipes"] = f"[{', '.join(recipe.name for recipe in self.recipes)}]"
        return f"- {{{', '.join(f'{key}: {value}' for key, value in route.items())}}}"

    def _what_is_left(self) -> list[str]:
        lines = ["The time for the search ran out."] if self.out_of_time else []
        lines += [one.explanation() for one in self.unrepaired]
        if not self.unrepaired:
            lines.append(f"It fails at {self.result.stage}: {self.result.message}")
            told = [one for one in self.result.blockers if one.detail]
            lines += [f"{blocker_text(one)}: {one.detail}" for one in told[:MAX_BLOCKERS]]
            lines += [f"And {len(told) - MAX_BLOCKERS} more."] if told[MAX_BLOCKERS:] else []
        lines += [self.refusal] if self.refusal else []
        given = self.result.comparison and self.result.comparison.given
        if given and given.matches and self.result.failure in (Failure.VALUES, Failure.NOT_FINITE):
            lines.append(
                "It is wrong only on inputs derived from yours. If the model never gets such "
                "inputs, declare their values in Case.values, or their sizes with --size."
            )
        if self.recipes:
            lines.append(f"It got this far with: {', '.join(one.name for one in self.recipes)}.")
        if self.rejected:
            lines.append(f"Tried on the whole model, to no avail: {', '.join(self.rejected)}.")
        if self.with_sizes:
            sizes, recipes = self.with_sizes
            how = f", by the recipes {', '.join(recipes)}" if recipes else ""
            lines.append(f"It gets through with --size {' --size '.join(sizes)}{how}.")
        return lines
