"""Running one cell in full: the cache, its stages, and the diagnosis and repair of a failure."""

import shutil
import tempfile
from collections.abc import Callable, Generator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Recipe
from torch_conformance.core.files import EXPORT_SCRIPT, LOG, empty_folder
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Failure, Stage, Status
from torch_conformance.diagnosis.diagnoser import Diagnoser
from torch_conformance.diagnosis.probes.cache import ProbeCache, recipes_digest
from torch_conformance.execution.availability import why_unavailable
from torch_conformance.execution.engine import Engine, result_of
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.execution.tasks import Task, route_task
from torch_conformance.repair.lessons import amend_diagnosis
from torch_conformance.repair.narrowing import may_need_another_form
from torch_conformance.repair.search import DEFAULT_SECONDS, search_recipes
from torch_conformance.runner.cache.results import ResultCache
from torch_conformance.suite.matrix.cell import Cell, with_recipes

#: A cell that did not fail keeps only the files up to this size.
SMALL_BYTES = 1 << 20
#: The fields of a failed cell's result that a search sets.
_LEARNED = ("repair", "blockers", "diagnosis_note", "message", "tool_message")
#: In the pool's folder, the files of the last trial that got through.
_PASSED = "passed"
#: By default, the search for a large model may take as long as so many runs of its failed cell.
SEARCH_CELLS = 10
_UNDIAGNOSED = {
    "diagnosis_interrupted": True,
    "diagnosis_note": "The run ended before this failure was diagnosed.",
}


class CellRunner:
    """Runs cells one after another. Those that share an export should follow each other."""

    def __init__(
        self,
        pool: WorkerPool | None = None,
        *,
        cache: bool = False,
        keep_artifacts: bool = False,
        resumable: bool = False,
    ) -> None:
        """With `resumable`, each cell's folder records the files that it read, cache or not."""
        self.pool = pool or WorkerPool()
        self._keep_artifacts = keep_artifacts
        self._engine = Engine(self.pool, keep_artifacts=keep_artifacts)
        self._diagnoser = Diagnoser(self.pool, self._probe_cache)
        self._passed: tuple[Cell, Result] | None = None
        # The cache keeps no large files, so it cannot serve a run that wants them.
        enabled = cache and not keep_artifacts
        self._cache = ResultCache(self.pool, enabled=enabled) if enabled or resumable else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.pool.close()
        if self._cache:
            self._cache.close()

    def run(self, cell: Cell, folder: Path, task: Task[Outcome] = route_task) -> Result:
        """Leaves the cell's log and artifacts in `folder`, which is emptied first.

        Another `task` takes the place of the stages after export, and is never cached.
        """
        *_, result = self.results(cell, folder, task)
        return result

    def results(
        self, cell: Cell, folder: Path, task: Task[Outcome] = route_task
    ) -> Generator[Result, None, None]:
        """As `run`, but a failure comes twice: as soon as it is known, and again when diagnosed."""
        if reason := why_unavailable(cell):
            yield result_of(cell, Outcome(Status.UNAVAILABLE, None, reason))
            return
        folder = folder.resolve()
        cache = self._cache if task is route_task else None
        if cache and (cached := cache.read(cell, folder)):
            yield cached.model_copy(update={"repair": None})
            return
        with self.pool.lock_device(cell.axes.device):
            task = _op_task if cell.source.whole_op and task is route_task else task
            outcome, result = self._engine.execute(cell, folder, task)
            # An op's task finds its causes itself.
            unexplained = result.status.is_failure and task is not _op_task
            if unexplained and not cell.diagnose:
                result.diagnosis_note = "The matrix switches diagnosis off for this cell."
            elif unexplained and (result.failure or Failure.ERROR).has_culprit:
                yield result.model_copy(deep=True, update=_UNDIAGNOSED)
                self._diagnoser.diagnose(cell, outcome, result, folder)
        if not (result.status.is_failure or self._keep_artifacts or cell.keep_files):
            _delete_large_files(folder)
        if cache:
            cache.write(cell, result, folder)
        yield result

    def recall(self, cell: Cell) -> Result | None:
        """The cell's result, if the cache has it."""
        with tempfile.TemporaryDirectory() as scratch:
            return self._cache.read(cell, Path(scratch)) if self._cache else None

    def repair(
        self,
        cell: Cell,
        result: Result,
        recipes: Mapping[str, Recipe],
        seconds: float | None = None,
        say: Callable[[str], None] = lambda text: None,
        *,
        try_script: bool = False,
    ) -> Cell | None:
        """The cell with the recipes that get it through, if any do. Sets `result.repair`.

        What the search learns goes into the diagnosis of `result`. With `try_script`, the export
        script is run, which takes as long as the cell.
        """
        searched = recipes_digest(recipes.values())
        cached = self.recall(cell)
        whole, cell = cell, failed_part(cell, result)
        if cached and cached.repair and cached.repair.searched == searched and not try_script:
            for field in _LEARNED:
                setattr(result, field, getattr(cached, field))
        else:
            # Recipes are chosen by the blockers, so these are needed whatever the matrix says.
            diagnosed, failure = cell, result
            if cell is not whole or lacks_blockers(cell, result):
                diagnosed = replace(cell, diagnose=True)
                with tempfile.TemporaryDirectory() as scratch:
                    failure = self.run(diagnosed, Path(scratch))
            if seconds is None:
                seconds = max(DEFAULT_SECONDS, SEARCH_CELLS * sum(result.seconds.values()))
            found = search_recipes(
                self._run_trial,
                diagnosed,
                failure,
                recipes.values(),
                say,
                pool=self.pool,
                seconds=seconds,
                cache=self._probe_cache(cell),
                try_script=try_script and cell is whole,
            )
            result.repair = found.record().model_copy(update={"searched": searched})
            if cell is not whole:
                result.repair.script = None
            elif cell.diagnose:
                amend_diagnosis(result, found)
            if self._cache and cached and not result.repair.out_of_time:
                learned = {field: getattr(result, field) for field in _LEARNED}
                self._cache.amend(whole, cached.model_copy(update=learned))
        if result.repair is None or result.repair.recipes is None:
            return None
        return with_recipes(cell, result.repair.recipes, recipes)

    def _run_trial(self, cell: Cell, folder: Path) -> Result:
        """The last trial that gets through is kept with its files, and need not be run again."""
        result = self.run(cell, folder)
        if result.status in THROUGH:
            _move(folder, self.pool.folder / _PASSED)
            self._passed = (_as_trial(cell), result)
        return result

    def run_found(self, found: Cell, failed: Result, folder: Path) -> Result:
        """Run the cell that `repair` returned, and put its export script among its files."""
        passed, self._passed = self._passed, None
        if passed and passed[0] == _as_trial(found):
            _move(self.pool.folder / _PASSED, folder)
            result = passed[1]
        else:
            result = self.run(_as_trial(found) if self.recall(_as_trial(found)) else found, folder)
        result = result.model_copy(update={"repair_of": failed.cell})
        if failed.repair and failed.repair.script and folder.is_dir():
            (folder / EXPORT_SCRIPT).write_text(failed.repair.script, encoding="utf-8")
        return result

    def _probe_cache(self, cell: Cell) -> ProbeCache:
        return ProbeCache(self.pool.folder, self._cache.tools_of(cell) if self._cache else None)


def _op_task(cell: Cell, prepared: object, job: Job) -> Outcome:
    from torch_conformance.opsuite.trial import try_op

    assert cell.source.whole_op is not None
    return try_op(cell, cell.source.whole_op, job)


def failed_part(cell: Cell, result: Result) -> Cell:
    """Of an op's cell, the samples that failed, as an ordinary model. Any other cell as it is."""
    if not (op := cell.source.whole_op) or not result.samples or not result.samples.failed:
        return cell
    spec = str(replace(op, chosen=tuple(result.samples.failed)))
    return replace(cell, source=replace(cell.source, spec=spec))


def _move(files: Path, folder: Path) -> None:
    empty_folder(folder)
    for entry in files.iterdir():
        shutil.move(entry, folder)


def _as_trial(cell: Cell) -> Cell:
    """Without the settings that matter only after a failure."""
    return replace(cell, diagnose=False, repair=False)


def can_be_repaired(result: Result) -> bool:
    """No recipe helps where the model or the host is at fault."""
    in_route = result.stage not in (None, Stage.BUILD, Stage.REFERENCE)
    has_culprit = result.failure and (
        result.failure.has_culprit or result.failure.needs_another_form
    )
    return result.status.is_failure and in_route and bool(has_culprit)


def lacks_blockers(cell: Cell, result: Result) -> bool:
    """Whether a search must first run the cell again, with its diagnosis."""
    return not cell.diagnose and not may_need_another_form(cell, result)


def _delete_large_files(folder: Path) -> None:
    """A folder goes whole, since a package without its weights would look usable."""
    for entry in folder.iterdir():
        files = [file for file in (entry, *entry.rglob("*")) if file.is_file()]
        if entry.name == LOG or all(file.stat().st_size <= SMALL_BYTES for file in files):
            continue
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
