"""One model on every route, with no matrix file of the user's."""

import io
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ruamel.yaml import YAML

from torch_conformance.core import host
from torch_conformance.core.errors import InputError
from torch_conformance.core.files import cell_folder, write_atomically
from torch_conformance.core.record import Result
from torch_conformance.core.wording import plural
from torch_conformance.reporting.dashboard.site import write_run_page
from torch_conformance.reporting.runs.environment import describe_suite, new_header
from torch_conformance.reporting.runs.run import Run
from torch_conformance.reporting.runs.writer import RunWriter
from torch_conformance.runner.cells import CellRunner
from torch_conformance.runner.measure import measure_run
from torch_conformance.runner.parallel import Runners
from torch_conformance.runner.question import Question, matrix_for
from torch_conformance.runner.routes import (
    Tried,
    searches,
    stops_every_route,
    target_of,
    worth_a_search,
)
from torch_conformance.runner.scratch import reporting_full_disk
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.loading import MATRIX_NAME
from torch_conformance.suite.plan import make_plan

#: Tells a matrix file that may be replaced from one that somebody wrote.
STAMP = "# Written by `conformance check`.\n"


@dataclass(frozen=True)
class CheckSettings:
    """How a check is carried out."""

    #: By default, one for each core.
    workers: int | None = None
    cache: bool = True
    #: Whether to search for recipes where no exporter reaches a backend, and for how long each.
    repair: bool = False
    repair_seconds: float | None = None
    measure: bool = False


class Check:
    """Leaves an ordinary run in `out`, with the matrix file that repeats it."""

    def __init__(
        self,
        question: Question,
        out: Path,
        settings: CheckSettings,
        on_result: Callable[[Result], None] = lambda result: None,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._question, self._settings = question, settings
        self._on_result, self._say = on_result, say
        self._matrix = matrix_for(question)
        self._file = out.resolve() / MATRIX_NAME
        self._lock = threading.RLock()
        self._results: dict[str, Result] = {}
        #: The axes on which the model itself fails, so that no further route is worth trying.
        self._invalid: set[tuple[str, ...]] = set()
        #: The cells so far: the plain ones, then those that the search found.
        self.cells: dict[str, Cell] = {}
        try:
            if self._file.exists() and not self._file.read_bytes().startswith(STAMP.encode()):
                problem = f"holds a {MATRIX_NAME}, which is left alone. Choose another --out."
                raise InputError(problem, out)
            out.mkdir(parents=True, exist_ok=True)
            self._write_matrix()
        except OSError as error:
            problem = f"cannot be written: {error.strerror}. Choose another --out."
            raise InputError(problem, out) from None

    @reporting_full_disk()
    def run(self) -> Run:
        cells = list(self.cells.values())
        header = new_header(self._file, [cell.key for cell in cells])
        describe_suite(header, self._plan.matrix)
        self._writer = writer = RunWriter(self._file.parent, header)
        workers = self._settings.workers or host.sensible_workers()
        try:
            with Runners(workers, cells, cache=self._settings.cache) as self._runners:
                self._run_cells(cells)
                if self._adds_dynamic_cells():
                    self._run_cells(self._dynamic_cells())
                if self._settings.repair:
                    stuck = self._stuck_backends()
                    self._runners.each(
                        lambda runner, first: self._repair(runner, stuck[first.id]),
                        [own[0][0] for own in stuck.values()],
                    )
            # Recipes added cells, and a model that is invalid cut the plan short.
            ran = [cell for cell in self.cells.values() if cell.id in self._results]
            writer.set_planned([cell.key for cell in ran])
            writer.rewrite(self._results[cell.id] for cell in ran)
            if self._settings.measure:
                measure_run(ran, writer, self._say)
            write_run_page(writer.run)
        finally:
            writer.close()
        return writer.run

    def deciding(self) -> list[Tried]:
        """The cells that say where the model can be deployed: with its declared shapes, if any."""
        ran = [(self.cells[name], one) for name, one in self._results.items()]
        ran.sort(key=lambda pair: list(self.cells).index(pair[0].id))
        if self._adds_dynamic_cells():
            return [(cell, one) for cell, one in ran if one.shapes == "dynamic"]
        return ran

    def _adds_dynamic_cells(self) -> bool:
        left_open = not self._question.axes.get("shapes")
        static = [one for one in self._results.values() if one.shapes == "static"]
        valid = [one for one in static if not stops_every_route(one)]
        return left_open and any(one.declares_dynamic for one in valid)

    def _dynamic_cells(self) -> list[Cell]:
        axes = {**self._question.axes, "shapes": ["static", "dynamic"]}
        self._matrix = matrix_for(replace(self._question, axes=axes))
        self._write_matrix()
        self._writer.set_planned([cell.key for cell in self.cells.values()])
        return [cell for cell in self.cells.values() if cell.axes.shapes == "dynamic"]

    def _run_cells(self, cells: Sequence[Cell]) -> None:
        self._say(f"Checking {plural(len(cells), 'route')}")
        self._runners.each(self._run_cell, cells)

    def _run_cell(self, runner: CellRunner, cell: Cell) -> None:
        if cell.axes.axis_values() not in self._invalid:
            for result in runner.results(cell, self._file.parent / cell_folder(cell.id)):
                self._record(result)

    def _record(self, result: Result) -> None:
        with self._lock:
            is_new = result.cell not in self._results
            if self._runners.aborted or (is_new and result.axis_values() in self._invalid):
                return
            if stops_every_route(result):
                self._invalid.add(result.axis_values())
            self._results[result.cell] = result = self._plan.concluded(result)
            self._writer.append(result)
            if is_new:
                self._on_result(result)

    def _stuck_backends(self) -> dict[str, list[Tried]]:
        """The failed routes of each target that no exporter reaches, by the first one's id."""
        by_target: dict[tuple[str, ...], list[Tried]] = defaultdict(list)
        for cell, result in self.deciding():
            by_target[target_of(result)].append((cell, result))
        return {own[0][0].id: own for own in map(worth_a_search, by_target.values()) if own}

    def _repair(self, runner: CellRunner, failed: Sequence[Tried]) -> None:
        for result, found in searches(runner, failed, self._settings.repair_seconds, self._say):
            self._record(result)
            if found:
                folder = self._file.parent / cell_folder(found.id)
                self._record(runner.run_found(self._include(found), result, folder))
                return

    def _include(self, cell: Cell) -> Cell:
        entry = {"exporter": cell.exporter, "backend": cell.backend, **cell.axes.changed_axes()}
        recipes = [recipe.name for recipe in cell.recipes]
        with self._lock:
            self._matrix.setdefault("include", []).append({**entry, "recipes": recipes})
            self._write_matrix()
            return self.cells[cell.id]

    def _write_matrix(self) -> None:
        text = io.StringIO()
        yaml = YAML()
        yaml.width = 4096
        yaml.dump(self._matrix, text)
        write_atomically(self._file, (STAMP + text.getvalue()).encode())
        self._plan = make_plan(self._file, Filters(device=self._question.values("device")))
        for cell in self._plan.cells:
            self.cells.setdefault(cell.id, replace(cell, keep_files=True))
