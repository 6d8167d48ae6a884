"""Finding a route to one backend, and writing what passed on it."""

import functools
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from torch_conformance.contracts import registry
from torch_conformance.core.bundled import manual_page
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Failure, Stage, Status
from torch_conformance.core.wording import outcome_text
from torch_conformance.execution.availability import why_unavailable
from torch_conformance.execution.engine import result_of
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.runner.cells import CellRunner
from torch_conformance.runner.question import Question
from torch_conformance.runner.routes import Tried, searches, stops_every_route, worth_a_search
from torch_conformance.runner.scratch import scratch_folder
from torch_conformance.shipping.cells import cells_for, survey, with_shapes
from torch_conformance.shipping.completion import complete_evidence
from torch_conformance.shipping.evidence import Evidence
from torch_conformance.shipping.folder import publish, require_free
from torch_conformance.shipping.worker.tasks import Survey, ship_task
from torch_conformance.suite.matrix.cell import Cell, recipe_fits, with_recipes

_DOING = {
    Stage.REFERENCE: "running the model in PyTorch",
    Stage.EXPORT: "exporting",
    Stage.CONVERT: "converting and compiling",
    Stage.LOAD: "saving the file, and loading it",
    Stage.RUN: "comparing the file with the model",
}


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
        cache: bool = True,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        if len(set(question.backends)) != 1:
            raise InputError("name one --backend. `conformance check` says which ones work.")
        if lack := registry.backend_class(question.backends[0]).cannot_ship():
            page = manual_page("plugins")
            raise InputError(f"the backend {question.backends[0]} {lack}: see {page}.")
        self._question, self._out, self._say = question, out, say
        self._repair, self._repair_seconds, self._cache = repair, repair_seconds, cache
        #: By cell, the routes that were tried for the last file, in order.
        self.attempts: dict[str, Result] = {}
        #: By folder, what was shipped: the model's other parts, if any, and then `out` itself.
        self.shipped: dict[Path, Evidence] = {}
        #: The flags that would fix the sizes, where dynamic ones were tried.
        self.fixed_sizes = ""

    def run(self) -> Result:
        """The result of what was shipped, or else of the preferred route."""
        require_free(self._out)
        with scratch_folder() as self._scratch:
            pool = WorkerPool(1, cells_for(self._question, self._scratch))
            with CellRunner(pool, cache=self._cache) as self._runner:
                shipped = self._ship_parts()
            if not shipped:
                tried = list(self.attempts.values())
                return next((result for result in tried if result.status.is_failure), tried[0])
            publish(self._scratch / "shipped", self._out)
        self.shipped = shipped
        evidence = shipped[self._out]
        assert evidence.result
        return evidence.result

    def _ship_parts(self) -> dict[Path, Evidence]:
        if not (plan := self._plan()):
            return {}
        *others, (last, cells) = plan.items()
        shipped = {}
        for part, own in others:
            if not (evidence := self._ship(own, self._scratch / "parts" / part, part)):
                return {}
            shipped[self._out / part] = evidence
        parts = [self._scratch / "parts" / part for part, _ in others]
        evidence = self._ship(cells, self._scratch / "shipped", last, parts)
        return shipped | {self._out: evidence} if evidence else {}

    def _plan(self) -> dict[str, list[Cell]]:
        """The routes of each file to write, by its part's name. Empty if the model is refused."""
        self._say(f"Building {self._question.source}")
        cells, whole = self._routes(self._question)
        if not (whole and whole.parts and cells[0].axes.shapes == "dynamic"):
            return {"": cells} if whole else {}
        plan, unknown = {}, dict.fromkeys(self._question.sizes)
        known: list[str] = []
        for part in whole.parts:
            question = replace(self._question, source=f"{self._question.source}#{part}")
            cells, found = self._routes(question, is_part=True)
            if not found:
                return {}
            sizes = tuple(item for item in cells[0].source.sizes if item[0] in found.sizes)
            plan[part] = [replace(one, source=replace(one.source, sizes=sizes)) for one in cells]
            known += found.sizes
        for name in unknown.keys() - known:
            raise InputError(f"--size: {unknown_name('dimension', name, set(known))}")
        return plan

    def _routes(
        self, question: Question, is_part: bool = False
    ) -> tuple[list[Cell], Survey | None]:
        """With dynamic shapes if the model declares them. No survey if it cannot be shipped."""
        # As `check` has them, so that both find the same cells in the cache.
        cells = [replace(cell, keep_files=True) for cell in cells_for(question, self._scratch)]
        first = min(cells, key=lambda cell: bool(why_unavailable(cell)))
        # A part exists for dynamic shapes, and only then has all its dimensions.
        found = survey(self._runner.pool, with_shapes(first, "dynamic") if is_part else first)
        if isinstance(found, Survey):
            if first.axes.quantization == "int8" and not found.has_samples:
                # Unlike that of `check`, the search must then find a form that needs no data.
                cells = [replace(cell, real_calibration=True) for cell in cells]
            if found.varying and not question.axes.get("shapes"):
                cells = [with_shapes(cell, "dynamic") for cell in cells]
            if cells[0].axes.shapes == "static":
                return cells, found
            names = found.varying or found.sizes
            self.fixed_sizes = " ".join(f"--size {name}={found.sizes[name] or 1}" for name in names)
            if (first := cells[0]).new_backend().takes_dynamic_shapes():
                return cells, found
            message = (
                f"{first.backend} takes only fixed sizes, and the model varies in "
                f"{', '.join(names)}. Fix them with --size, or pass --shapes static"
            )
            found = Outcome(Status.FAIL, Stage.CONVERT, message, kind=Failure.SHAPE)
        self.attempts = {first.id: result_of(first, found)}
        return cells, None

    def _ship(
        self, cells: Sequence[Cell], folder: Path, part: str, parts: Sequence[Path] = ()
    ) -> Evidence | None:
        self.attempts = {}
        cell = self._first_through(cells, functools.partial(self._attempt, folder, parts))
        if cell is None:
            return None
        result = next(one for one in self.attempts.values() if one.status in THROUGH)
        cell = with_recipes(cell, result.recipes, {one.name: one for one in cell.recipes})
        return complete_evidence(folder, cell, result, part)

    def _first_through(
        self, cells: Sequence[Cell], attempt: Callable[[Cell], Result]
    ) -> Cell | None:
        tried: list[Tried] = []
        for cell in cells:
            if (result := self._runner.recall(cell)) and result.status.is_failure:
                self._say(f"Not trying {cell.id}, which failed before")
                self._record(result)
            else:
                # A search diagnoses the failures that it gets to.
                cell = replace(cell, diagnose=not self._repair and not tried)
                result = attempt(cell)
            if result.status in THROUGH or stops_every_route(result):
                return cell if result.status in THROUGH else None
            tried.append((cell, result))
            if self._repair and result.failure and result.failure.needs_another_form:
                # Another exporter would lose the same.
                break
        if failed := worth_a_search(tried) if self._repair else []:
            self._say("Looking for recipes")
        seconds = self._repair_seconds
        for result, found in searches(self._runner, failed, seconds, self._say):
            self.attempts[result.cell] = result
            if found and attempt(replace(found, diagnose=False)).status in THROUGH:
                return found
        return None

    def _attempt(self, folder: Path, parts: Sequence[Path], cell: Cell) -> Result:
        def show_stage(field: str, value: Stage) -> None:
            if field == "progress" or (field == "stage" and value in _DOING):
                self._say(f"  {_DOING.get(value, value)}")

        self._say(f"Trying {cell.id}")
        self._runner.pool.listener = show_stage
        task = functools.partial(ship_task, folder, parts=parts)
        cell = replace(cell, keep_files=False, real_calibration=True)
        for one in (*self._faster(cell), cell):
            if (result := self._runner.run(one, self._scratch / "cell", task)).status in THROUGH:
                break
        self._runner.pool.listener = None
        return self._record(result)

    def _faster(self, cell: Cell) -> list[Cell]:
        """The cell with the recipes that speed up its ops, if any do. It shares the export."""
        offered = [
            recipe
            for recipe in registry.recipes().values()
            if recipe.speeds_up and recipe_fits(recipe, cell.exporter, cell.backend)
        ]
        # They were measured in float32 on a CPU.
        plain = cell.axes.changed_axes().keys() <= {"shapes"}
        if not (offered and plain and self._repair) or why_unavailable(cell):
            return []
        ops = self._runner.pool.prepare(cell).progress.reported["ops"]
        useful = [recipe for recipe in offered if set(recipe.speeds_up) & set(ops)]
        return [replace(cell, recipes=(*cell.recipes, *useful), diagnose=False)] if useful else []

    def _record(self, result: Result) -> Result:
        # The matrix that such a note speaks of is ours.
        result.diagnosis_note = result.diagnosis_note if result.blockers else None
        self.attempts[result.cell] = result
        if result.status not in THROUGH:
            reason = textwrap.shorten(result.message, 200, placeholder=" ...")
            self._say(f"  {outcome_text(result)}: {reason}")
        return result
