"""Driving pytest for `conformance run`, whatever pytest configuration lies around."""

import os
import shlex
import signal
from collections.abc import Sequence
from pathlib import Path

import pytest

from torch_conformance.cli.terminal import Terminal
from torch_conformance.core.wording import plural
from torch_conformance.plugin.recording import Recorder
from torch_conformance.plugin.remotes import Remotes
from torch_conformance.plugin.request import Request
from torch_conformance.plugin.testing import is_unexpected
from torch_conformance.reporting.runs.run import Run
from torch_conformance.reporting.runs.writer import LATEST, default_folder
from torch_conformance.runner.cache.resuming import is_stale
from torch_conformance.runner.measure import measure_run
from torch_conformance.suite.manifests.judge import with_verdict
from torch_conformance.suite.matrix.cell import Cell, with_recipes
from torch_conformance.suite.plan import Plan

INTERRUPTED = 130


def run_folder(out: Path | None, *, resume: bool) -> Path:
    return (out or (LATEST if resume and LATEST.exists() else default_folder())).resolve()


def run_session(
    request: Request, plan: Plan, workers: int, remotes: Sequence[str], *, json: bool
) -> int:
    repairs = request.repair_faults or any(cell.repair for cell in plan.cells)
    terminal = Terminal(json=json, records_at_end=request.measure or repairs)
    recorder = Recorder(request, plan, terminal.cell_ended)
    recorder.open(cell.id for cell in plan.cells)
    assert recorder.writer is not None
    run = recorder.writer.run
    if request.resume:
        recorder.writer.rewrite(
            with_verdict(result, plan.manifests[result.backend])
            if result.backend in plan.manifests
            else result
            for result in run.results
            if not (result.folder and is_stale(run.folder / result.folder))
        )
    request.done = [result.cell for result in run.results if not result.diagnosis_interrupted]
    left = {cell.id for cell in plan.cells}.difference(request.done)

    status: int = pytest.ExitCode.OK
    if left:
        # A CI runner cancels with SIGTERM: stop as on Ctrl-C, and still write the table.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
            os.environ.pop(variable, None)
        groups = len({cell.preparation for cell in plan.cells if cell.id in left})
        with terminal.progress(len(left), request.matrix):
            status = _run_pytest(recorder, min(workers, groups), Remotes(remotes, left))
    try:
        if request.measure and status != pytest.ExitCode.INTERRUPTED:
            measure_run(_cells_of(run, plan), recorder.writer, terminal.say)
    finally:
        recorder.close()
    terminal.print_remaining_records(run.results)

    unexpected = [result for result in run.results if is_unexpected(result, request)]
    terminal.summary(run, unexpected, recorder.troubles)
    if run.missing:
        again = f"--resume --out {shlex.quote(str(request.out))}"
        terminal.say(f"{plural(len(run.missing), 'cell')} never reported. To finish, add: {again}")
    if status == pytest.ExitCode.INTERRUPTED and not recorder.troubles:
        return INTERRUPTED
    return int(bool((unexpected and not request.report_only) or run.missing or recorder.troubles))


def _cells_of(run: Run, plan: Plan) -> list[Cell]:
    """The planned ones, and those that a search found."""
    cells = {cell.id: cell for cell in plan.cells}
    found = [one for one in run.results if one.repair_of in cells]
    repaired = (
        with_recipes(cells[str(one.repair_of)], one.recipes, plan.matrix.recipes) for one in found
    )
    return [*cells.values(), *repaired]


def _run_pytest(recorder: Recorder, workers: int, remotes: Remotes) -> int:
    arguments = ["--pyargs", "torch_conformance.plugin.cells", "-p", "torch_conformance.plugin"]
    arguments += [f"--config-file={os.devnull}", "--rootdir=.", "--noconftest"]
    arguments += ["--disable-plugin-autoload", "--assert=plain", "--capture=no"]
    arguments += ["-p", "no:cacheprovider", "-p", "no:terminal", "-p", "no:warnings"]
    if remotes.specs:
        arguments += ["-p", "xdist.plugin", *remotes.arguments()]
        return pytest.main(arguments, plugins=[recorder, remotes])
    if workers > 1:
        arguments += ["-p", "xdist.plugin", f"-n{workers}"]
    return pytest.main(arguments, plugins=[recorder])
