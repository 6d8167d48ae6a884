"""Running one cell in another environment. Run as a program, this is the side that is in it."""

import pickle
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from torch_conformance.core.axes import Axes
from torch_conformance.core.messages import describe_exit, one_line
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import THROUGH, Failure, Status
from torch_conformance.core.wording import outcome_of
from torch_conformance.reporting.runs.merge import is_untested
from torch_conformance.runner.bisect.environments import Environment
from torch_conformance.runner.cells import CellRunner
from torch_conformance.sources.source import name_source
from torch_conformance.suite.matrix.cell import DEFAULT_TIMEOUT, Cell

_CELL, _ANSWER = "cell.pickle", "trial.json"
_CONTROLS = ("linear", "convolution")


class Trial(BaseModel):
    """A cell's result in one environment, or else why that environment says nothing."""

    result: Result | None = None
    skipped: str | None = None


def run_trial(cell: Cell, environment: Environment) -> Trial:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / _CELL).write_bytes(pickle.dumps(cell))
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, name],
            env=environment.variables(),
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode == 0:
            return Trial.model_validate_json((folder / _ANSWER).read_bytes())
    last_line = one_line(done.stderr.strip().rpartition("\n")[2])
    cause = last_line or describe_exit(done.returncode)
    return Trial(skipped=f"torch-conformance does not start with it: {cause}")


def _try(cell: Cell, runner: CellRunner, folder: Path) -> Trial:
    result = runner.run(cell, folder)
    if is_untested(result):
        return Trial(skipped=result.message)
    if result.status is Status.INVALID:
        return Trial(skipped=f"the model does not run in eager PyTorch: {result.message}")
    if result.failure is Failure.RECIPE:
        return Trial(skipped=result.message)
    if result.status in THROUGH:
        return Trial(result=result)
    for control in _controls(cell):
        if (seen := runner.run(control, folder)).status in THROUGH:
            return Trial(result=result)
    return Trial(skipped=f"even a model of one layer ends as {outcome_of(seen)}: {seen.message}")


def _controls(cell: Cell) -> list[Cell]:
    """At the default axes too: a release that breaks all of float16 is to be found, not skipped."""
    return [
        replace(
            cell,
            source=name_source(f"{__package__}.controls:{name}", Path.cwd()),
            recipes=(),
            axes=axes,
            tolerances=(),
            timeout=DEFAULT_TIMEOUT,
            diagnose=False,
        )
        for axes in dict.fromkeys([Axes(device=cell.axes.device), cell.axes])
        for name in _CONTROLS
    ]


def main(folder: Path) -> None:
    cell = pickle.loads((folder / _CELL).read_bytes())
    with CellRunner() as runner:
        trial = _try(cell, runner, folder / "files")
    (folder / _ANSWER).write_text(trial.model_dump_json(by_alias=True), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
