"""`conformance minimize`."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from torch_conformance.cli.explain import RunMatrix, cell_of, result_in
from torch_conformance.cli.source_cell import cell_for_source
from torch_conformance.core.errors import InputError, StageFailure
from torch_conformance.core.vocabulary import Status
from torch_conformance.core.wording import outcome_text
from torch_conformance.reporting.runs.run import read_run
from torch_conformance.suite.matrix.cell import Cell


def minimize(
    source: Annotated[
        str, typer.Argument(help="A model, or the folder of a run.", metavar="SOURCE|RUN")
    ],
    cell: Annotated[
        str | None, typer.Argument(help="A cell of that run.", metavar="[CELL]")
    ] = None,
    exporter: Annotated[
        str | None, typer.Option(help="With SOURCE: the exporter.", metavar="NAME")
    ] = None,
    backend: Annotated[
        str | None, typer.Option(help="With SOURCE: the backend.", metavar="NAME")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Default: repro/, or the cell's folder.", metavar="DIR")
    ] = None,
    seconds: Annotated[
        float, typer.Option(help="How long to go on cutting.", min=0, metavar="N")
    ] = 300,
    matrix: RunMatrix = None,
) -> None:
    """Cut a failing model down, and write repro.py and issue.md."""
    if out is not None and out.exists() and not out.is_dir():
        raise InputError("is a file. Give --out a folder.", out)
    if cell is None:
        raise typer.Exit(
            _minimize(cell_for_source(source, exporter, backend), [out or Path("repro")], seconds)
        )
    if exporter or backend:
        raise InputError("a cell's id names its exporter and backend: leave out those options.")
    from torch_conformance.runner.cells import failed_part

    run = read_run(Path(source))
    own_folder = result_in(run, cell).folder
    folders = [out] if out else []
    folders += [run.folder / own_folder] if own_folder else []
    failed = failed_part(cell_of(run, cell, matrix)[0], result_in(run, cell))
    raise typer.Exit(_minimize(failed, folders or [Path("repro")], seconds))


def _minimize(cell: Cell, folders: list[Path], seconds: float) -> int:
    from torch_conformance.cli.terminal import Terminal
    from torch_conformance.diagnosis.reproducer import minimize as minimizer
    from torch_conformance.execution.pool import WorkerPool
    from torch_conformance.runner.cells import CellRunner

    say = Terminal().say
    say(f"Running {cell.id}")
    with (
        CellRunner(WorkerPool(upcoming=[cell])) as runner,
        tempfile.TemporaryDirectory() as scratch,
    ):
        result = runner.run(replace(cell, diagnose=True), Path(scratch, "cell"))
        say(f"{outcome_text(result)}: {result.message}".removesuffix(": "))
        if result.status not in (Status.FAIL, Status.CRASH) or (
            result.failure and result.failure.is_interruption
        ):
            say("There is nothing to minimize: that takes an error, a crash or a mismatch.")
            return 1
        try:
            made = minimizer.minimize(
                runner.pool, cell, result, folders[0], seconds, lambda text: say(f"  {text}")
            )
        except StageFailure as error:
            say(f"No reproducer could be written: {error}")
            return 1
    for folder in folders[1:]:
        if folder.resolve() != folders[0].resolve():
            folder.mkdir(parents=True, exist_ok=True)
            for file in made.files:
                shutil.copy(file, folder)
    say(f"Cut down to {made.reduced.summary}.")
    if made.reduced.out_of_time:
        say("The time ran out: more --seconds may make it smaller.")
    say(f"Wrote {', '.join(file.name for file in made.files)} in {folders[0]}")
    if made.doubt:
        say(f"repro.py does NOT reproduce the failure: {made.doubt}")
        return 1
    say("repro.py was run, and reproduces the failure.")
    if not made.standalone:
        say("It imports torch-conformance, to call the exporter, the recipes and the backend.")
    return 0
