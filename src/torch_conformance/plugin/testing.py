"""One pytest test for each cell."""

import contextlib
import functools
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import cell_folder
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Status, Verdict
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.plugin import transfer
from torch_conformance.plugin.request import Request
from torch_conformance.reporting.wording import failure_text
from torch_conformance.runner.cells import CellRunner, can_be_repaired
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.suite.plan import Plan

FIXTURE = "conformance_cell"
#: The attribute of a test's report on which records travel to the controller. Each comes with its
#: cell's files, if the worker is remote.
RECORDS = "conformance_records"
_UNSENT = pytest.StashKey[list[tuple[str, dict[str, bytes] | None]]]()
_STARTED = pytest.StashKey[tuple[Result | Exception, Iterator[Result]]]()
#: Marks that would do something to a test, were a model or tag called so.
_ACTIVE_MARKS = {
    "filterwarnings",
    "parametrize",
    "skip",
    "skipif",
    "timeout",
    "usefixtures",
    "xfail",
}


@dataclass(frozen=True)
class CellTest:
    """The value of the `conformance_cell` fixture."""

    cell: Cell
    _tester: "Tester"
    _item: pytest.Item

    def check(self) -> None:
        """Run the cell, judge it against its manifest, and pass, xfail, skip or fail."""
        __tracebackhide__ = True
        try:
            result = self._tester.finish(self._item)
        except (OSError, InputError) as trouble:
            # Such as a full disk. The cell stays missing, and the next would fare no better.
            self._item.session.shouldfail = str(trouble)
            raise pytest.fail.Exception(str(trouble), pytrace=False) from None
        if fails_the_run(result, self._tester.request):
            pytest.fail(failure_text(result), pytrace=False)
        if result.status is Status.UNAVAILABLE:
            pytest.skip(result.message)
        if result.status is Status.CONVERTED:
            # pytest has no word between pass and skip, and this must never count as a pass.
            pytest.skip(f"converted: {result.message}")
        if result.status.is_failure:
            pytest.xfail(result.expectation.reason if result.expectation else result.message)


def is_unexpected(result: Result, request: Request) -> bool:
    lacking = request.require and result.status is Status.UNAVAILABLE
    return lacking or result.verdict is not Verdict.EXPECTED


def fails_the_run(result: Result, request: Request) -> bool:
    return not request.report_only and is_unexpected(result, request)


class Tester:
    """Runs a cell's stages as its test's setup, and its diagnosis and repair as the test.

    The controller so has the result before the diagnosis starts.
    """

    def __init__(self, config: pytest.Config, request: Request, plan: Plan) -> None:
        self.request = request
        self._plan = plan
        self._config = config
        self._selected: list[Cell] = []
        self._worker: dict[str, Any] = getattr(config, "workerinput", {})

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if FIXTURE not in metafunc.fixturenames:
            return
        done = set(self.request.done)
        names = {name for cell in self._plan.cells for name in _mark_names(cell)}
        for name in sorted(names):
            self._config.addinivalue_line("markers", f"{name}: conformance cells")
        parameters = [
            pytest.param(
                cell, id=cell.id, marks=[getattr(pytest.mark, n) for n in _mark_names(cell)]
            )
            for cell in self._plan.cells
            if cell.id not in done
        ]
        metafunc.parametrize(FIXTURE, parameters, indirect=True)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        calls = (item.callspec.params for item in session.items if hasattr(item, "callspec"))
        self._selected = [parameters[FIXTURE] for parameters in calls if FIXTURE in parameters]

    @pytest.fixture
    def conformance_cell(self, request: pytest.FixtureRequest) -> Iterator[CellTest]:
        cell, item = request.param, request.node
        with contextlib.closing(self._results(cell, item)) as results:
            try:
                first: Result | Exception = next(results)
            except (OSError, InputError) as trouble:
                first = trouble
            item.stash[_STARTED] = first, results
            yield CellTest(cell, self, item)

    @functools.cached_property
    def _runner(self) -> CellRunner:
        pool = WorkerPool(self._worker.get(transfer.NEIGHBOURS, 1), self._selected)
        request = self.request
        runner = CellRunner(
            pool, cache=request.cache, keep_artifacts=request.keep_artifacts, resumable=True
        )
        self._config.add_cleanup(runner.close)
        return runner

    def finish(self, item: pytest.Item) -> Result:
        first, later = item.stash[_STARTED]
        if isinstance(first, Exception):
            raise first
        return [first, *later][-1]

    def _results(self, cell: Cell, item: pytest.Item) -> Generator[Result, None, None]:
        with self._run_folder() as out:

            def send(result: Result) -> Result:
                folder = out / cell_folder(result.cell)
                files = transfer.pack(folder, result) if out != self.request.out else None
                result = self._plan.concluded(result)
                item.stash.setdefault(_UNSENT, []).append((result.to_json(), files))
                return result

            with contextlib.closing(
                self._runner.results(cell, out / cell_folder(cell.id))
            ) as steps:
                for result in steps:
                    yield send(result)
            wanted = cell.repair or (self.request.repair_faults and result.faults)
            if wanted and can_be_repaired(result):
                recipes, seconds = self._plan.matrix.recipes, self.request.repair_seconds
                found = self._runner.repair(cell, result, recipes, seconds)
                yield send(result)
                if found and all(found.id != one.id for one in self._plan.matrix.cells):
                    send(self._runner.run_found(found, result, out / cell_folder(found.id)))

    @contextlib.contextmanager
    def _run_folder(self) -> Iterator[Path]:
        if not self._worker.get(transfer.IS_REMOTE):
            yield self.request.out
            return
        with tempfile.TemporaryDirectory() as temp:
            yield Path(temp)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if unsent := item.stash.get(_UNSENT, None):
            setattr(report, RECORDS, unsent)
            del item.stash[_UNSENT]
        return report


def _mark_names(cell: Cell) -> Iterator[str]:
    for name in (cell.model, cell.exporter, cell.backend, cell.axes.device, *cell.tags):
        if name not in _ACTIVE_MARKS and not name.startswith("_"):
            yield name
