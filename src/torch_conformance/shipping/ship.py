"""Finding a route to one backend, and writing what passed on it."""

import functools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from torch_conformance.contracts import registry
from torch_conformance.core.errors import InputError
from torch_conformance.core.host import installed_version
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Stage, Status
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.runner.cells import CellRunner, can_be_repaired
from torch_conformance.runner.check import steps_from_program, stops_every_route
from torch_conformance.runner.question import Question
from torch_conformance.shipping.cells import cells_for, try_model, with_shapes
from torch_conformance.shipping.evidence import (
    EVIDENCE,
    AppliedRecipe,
    Evidence,
    Signature,
    sha256_of,
)
from torch_conformance.shipping.folder import publish, require_free
from torch_conformance.shipping.worker.tasks import ship_task
from torch_conformance.suite.matrix.cell import Cell

FIXED_SHAPES = (
    "The model declares dynamic dimensions, but the file was exported and checked with the "
    "example's sizes only."
)


class Ship:
    """Each attempt saves its files and is judged on them, so the first that passes is shipped."""

    _runner: CellRunner
    _scratch: Path

    def __init__(
        self,
        question: Question,
        out: Path,
        *,
        repair: bool = True,
        repair_seconds: float | None = None,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        if len(set(question.backends)) != 1:
            raise InputError("name one --backend. `conformance check` says which ones work.")
        self._question, self._out, self._say = question, out, say
        self._repair, self._repair_seconds = repair, repair_seconds
        #: Every route that was tried, in order.
        self.attempts: list[Result] = []
        self.evidence: Evidence | None = None

    def run(self) -> Result:
        """The result of what was shipped, or else of the preferred route."""
        require_free(self._out)
        with tempfile.TemporaryDirectory(prefix="conformance-") as scratch:
            self._scratch = Path(scratch)
            cells = sorted(cells_for(self._question, self._scratch), key=steps_from_program)
            # A search diagnoses the other exporters' failures if it gets to them.
            cells[1:] = [replace(cell, diagnose=False) for cell in cells[1:]]
            with CellRunner(WorkerPool(1, cells)) as self._runner:
                passed = self._find(cells)
            if passed is None:
                return next((x for x in self.attempts if x.status.is_failure), self.attempts[0])
            self.evidence = self._complete_evidence(passed, self.attempts[-1])
            publish(self._scratch / "shipped", self._out)
        return self.attempts[-1]

    def _find(self, cells: Sequence[Cell]) -> Cell | None:
        if self._question.axes.get("shapes"):
            return self._first_through(cells)
        model = try_model(self._runner, cells[0], self._scratch)
        if not model.declares_dynamic:
            return self._first_through(cells)
        dynamic = [with_shapes(cell, "dynamic") for cell in cells]
        if passed := self._first_through(dynamic, searches=1):
            return passed
        # A backend that takes no dynamic shapes still gets a file. A model that gives wrong
        # results at other sizes does not, unless static shapes are asked for.
        refused = (Stage.EXPORT, Stage.CONVERT, Stage.COMPILE, Stage.LOAD)
        failures = [one for one in self.attempts if one.status.is_failure]
        if not failures or any(one.stage not in refused for one in failures):
            return None
        self._say("No route takes the model's dynamic dimensions. Trying fixed shapes.")
        return self._first_through(cells)

    def _first_through(self, cells: Sequence[Cell], searches: int | None = None) -> Cell | None:
        failed = []
        for cell in cells:
            result = self._attempt(cell)
            if result.status in THROUGH:
                return cell
            if stops_every_route(result):
                return None
            if self._repair and can_be_repaired(result):
                failed.append((cell, result))
        for cell, result in failed[:searches]:
            recipes = registry.recipes()
            found = self._runner.repair(cell, result, recipes, self._repair_seconds, self._say)
            if found and self._attempt(found).status in THROUGH:
                return found
        return None

    def _attempt(self, cell: Cell) -> Result:
        self._say(f"Trying {cell.id}")
        task = functools.partial(ship_task, self._scratch / "shipped")
        self.attempts.append(self._runner.run(cell, self._scratch / "cell", task))
        return self.attempts[-1]

    def _complete_evidence(self, cell: Cell, result: Result) -> Evidence:
        folder = self._scratch / "shipped"
        evidence = Evidence.read(folder)
        evidence.source = self._question.source
        evidence.executed = result.status is Status.PASS
        evidence.recipes = [
            AppliedRecipe(name=recipe.name, explanation=recipe.explanation())
            for recipe in cell.recipes
        ]
        evidence.not_verified = [*not_verified(result), *_left_open(cell, evidence.signature)]
        own = installed_version("torch-conformance") or ""
        evidence.versions = {"torch-conformance": own, **result.versions}
        # The commands name files that were not kept.
        evidence.result = result.model_copy(update={"commands": []})
        (folder / EVIDENCE).unlink()
        evidence.sha256 = {
            file.relative_to(folder).as_posix(): sha256_of(file)
            for file in sorted(folder.rglob("*"))
            if file.is_file()
        }
        evidence.write(folder)
        return evidence


def not_verified(result: Result) -> Iterator[str]:
    """What a result that got through does not show."""
    if result.status is Status.CONVERTED:
        yield f"That the runtime loads and runs the file: {result.message}."
    if result.shapes == "static":
        yield FIXED_SHAPES if result.declares_dynamic else "Inputs of other sizes."
    if result.comparison:
        yield from result.comparison.caveats


def _left_open(cell: Cell, signature: Signature) -> Iterator[str]:
    sizes = (size for one in signature.inputs for size in one.shape or ())
    dynamic = dict.fromkeys(size for size in sizes if isinstance(size, str))
    if unbounded := [name for name in dynamic if signature.ranges.get(name, (0, None))[1] is None]:
        yield f"Sizes of {', '.join(unbounded)} above those tried: no upper limit is declared."
    for recipe in cell.recipes:
        if recipe.assumption:
            yield f"What the recipe {recipe.name} assumes: {recipe.assumption}."
