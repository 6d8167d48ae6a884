"""The controller's side: only it writes the run."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import pytest

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import cell_folder, replace_files
from torch_conformance.core.record import CellKey, Result
from torch_conformance.core.vocabulary import Failure, Status
from torch_conformance.execution.engine import result_of
from torch_conformance.execution.outcome import Outcome
from torch_conformance.plugin import transfer
from torch_conformance.plugin.request import Request
from torch_conformance.plugin.scheduling import ByPreparation, cell_id_in
from torch_conformance.plugin.testing import RECORDS, fails_the_run
from torch_conformance.reporting.runs.environment import describe_suite, new_header
from torch_conformance.reporting.runs.run import Shard, check_night_name
from torch_conformance.reporting.runs.writer import RunWriter
from torch_conformance.reporting.wording import caveat_lines, needless_recipes
from torch_conformance.suite.matrix.shards import read_durations
from torch_conformance.suite.plan import Plan

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

REQUEST_KEY = "conformance_request"


class Recorder:
    """A pytest plugin that writes each record as it arrives."""

    def __init__(
        self, request: Request, plan: Plan, on_result: Callable[[Result], None] = lambda _: None
    ) -> None:
        self.request = request
        self.plan = plan
        self.writer: RunWriter | None = None
        #: What went wrong with the runner itself, as opposed to a cell.
        self.troubles: list[str] = []
        self._on_result = on_result
        self._ended: set[str] = set()
        self._cells = {cell.id: cell for cell in plan.cells}
        self._scheduler: ByPreparation | None = None

    def open(self, cell_ids: Iterable[str]) -> None:
        """Write down the planned cells, so that one which never reports is seen to be missing."""
        planned = [self._cells[cell].key for cell in cell_ids if cell in self._cells]
        if self.writer is not None:
            return
        shard = None
        if self.request.shard is not None:
            index, count = self.request.shard
            shard = Shard(index=index, count=count, whole=[cell.key for cell in self.plan.whole])
        if planned or shard:
            header = new_header(self.request.matrix, planned, shard)
            describe_suite(header, self.plan.matrix)
            check_night_name(self.request.night)
            header.night = self.request.night
            header.other_folders.append(str(self.request.out))
            self.writer = RunWriter(self.request.out, header, resume=self.request.resume)

    def close(self) -> None:
        from torch_conformance.reporting.dashboard.site import write_run_page

        if self.writer is not None and not self.writer.closed:
            try:
                write_run_page(self.writer.run)
            except OSError as error:
                self.troubles.append(f"index.html could not be written: {error}")
            finally:
                self.writer.close()

    def _open_for(self, nodeids: Iterable[str]) -> None:
        try:
            self.open(map(cell_id_in, nodeids))
        except InputError as error:
            pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._open_for(item.nodeid for item in session.items)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.troubles.append(report.longreprtext)

    def pytest_internalerror(self, excrepr: object) -> None:
        self.troubles.append(str(excrepr))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._open_for(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        def machine(spec: Any) -> str | None:
            return spec.ssh or (spec.socket and spec.socket.rpartition(":")[0]) or None

        own = machine(node.gateway.spec)
        node.workerinput[REQUEST_KEY] = self.request.model_dump_json()
        node.workerinput[transfer.IS_REMOTE] = not node.gateway.spec.popen
        node.workerinput[transfer.NEIGHBOURS] = [*map(machine, node.nodemanager.specs)].count(own)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error and not node.gateway.spec.popen:
            cause = str(error).strip().splitlines()[-1]
            self.troubles.append(f"the worker at {node.gateway.spec} is down: {cause}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> ByPreparation | None:
        if config.getvalue("dist") == "load":
            seconds = read_durations(self.request.matrix)
            self._scheduler = ByPreparation(config, log, self._cells, seconds)
        return self._scheduler

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        if (cell := self._cells.get(cell_id_in(crashitem))) is None:
            return
        outcome = Outcome(Status.CRASH, None, "its pytest worker died", kind=Failure.KILLED)
        # If it died while it diagnosed the cell, the result stands.
        known = (
            (one for one in self.writer.run.results if one.cell == cell.id) if self.writer else ()
        )
        result = next(iter(known), None) or self.plan.concluded(result_of(cell, outcome))
        setattr(report, RECORDS, [(result.to_json(), None)])
        if not fails_the_run(result, self.request):
            report.outcome = "passed"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        cell = cell_id_in(report.nodeid)
        for record, files in vars(report).pop(RECORDS, ()):
            result = Result.model_validate_json(record)
            if self._scheduler and report.nodeid in self._scheduler.interrupted:
                result.flaky = not result.status.is_failure
                result.notes.append("Its first pytest worker died, and it was tried again.")
            self._write(result, files)
        if report.failed and cell in self._cells and cell not in self._ended:
            self.troubles.append(f"{cell}: {report.longreprtext}")

    def _write(self, result: Result, files: dict[str, bytes] | None) -> None:
        assert self.writer is not None
        if files is not None:
            # A remote worker has judged it by its own checkout's manifests, which may be stale.
            result = self.plan.concluded(result)
        try:
            if files and result.folder:
                replace_files(self.request.out / cell_folder(result.cell), files)
            planned = self.writer.run.header.planned
            if result.repair_of and all(key.cell != result.cell for key in planned):
                key = CellKey(**result.model_dump(include=set(CellKey.model_fields)))
                self.writer.set_planned([*planned, key])
            self.writer.append(result)
        except OSError as error:
            self.troubles.append(f"{self.request.out} cannot be written: {error.strerror}.")
            pytest.exit(self.troubles[-1], pytest.ExitCode.TESTS_FAILED)
        self._ended.add(result.cell)
        self._on_result(result)

    def pytest_sessionfinish(self) -> None:
        # Whoever asked for measurements takes them next, and then closes the run.
        if not self.request.measure:
            self.close()

    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        if self.writer is not None:
            results = self.writer.run.results
            for line in (*caveat_lines(results), *needless_recipes(results)):
                terminalreporter.write_line(line)
            terminalreporter.write_sep("-", f"coverage table: {self.request.out / 'index.html'}")
