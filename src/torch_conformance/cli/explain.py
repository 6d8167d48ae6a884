"""`conformance explain`."""

import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.files import LOG
from torch_conformance.core.record import Blocker, Repair, Result
from torch_conformance.core.vocabulary import THROUGH
from torch_conformance.core.wording import blocker_text, outcome_text
from torch_conformance.reporting.runs.run import Run, read_run
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.loading import Matrix, load_matrix

RunMatrix = Annotated[
    Path | None, typer.Option("--matrix", help="Default: the one that was run.", metavar="FILE")
]


def explain(
    run: Annotated[Path, typer.Argument(help="The folder of a run.", metavar="RUN")],
    cell: Annotated[str, typer.Argument(help="Such as bert/export/linalg.", metavar="CELL")],
    try_recipes: Annotated[
        bool, typer.Option("--try-recipes", help="Search for recipes with which the cell passes.")
    ] = False,
    matrix: RunMatrix = None,
    json: options.Json = False,
    repair_seconds: options.RepairSeconds = None,
) -> None:
    """Print a cell's diagnosis: each blocking op, with its layer and its line."""
    loaded = read_run(run)
    result = result_in(loaded, cell)
    print(result.to_json() if json else "\n".join(_lines(result, loaded)))
    if try_recipes and result.status.is_failure:
        raise typer.Exit(_try_recipes(*cell_of(loaded, cell, matrix), repair_seconds, json=json))


def result_in(run: Run, cell: str) -> Result:
    results = {result.cell: result for result in run.results}
    if cell not in results:
        raise InputError(unknown_name("cell", cell, results), run.folder)
    return results[cell]


def cell_of(run: Run, cell: str, file: Path | None) -> tuple[Cell, Matrix]:
    file = file or Path(run.header.matrix)
    if not file.is_file():
        raise InputError("the run's matrix is not there. Name it with --matrix.", file)
    matrix = load_matrix(file, Filters(cell=[cell]))
    cells = {one.id: one for one in matrix.cells}
    if cell not in cells:
        raise InputError(unknown_name("cell", cell, cells), file)
    return cells[cell], matrix


def _lines(result: Result, run: Run) -> Iterator[str]:
    yield f"{result.cell}: {outcome_text(result)}"
    yield from (f"  {line}" for line in (result.message, result.diagnosis_note) if line)
    if result.tool_message and result.tool_message not in result.message:
        yield f"  The tool said: {result.tool_message}"
    yield from (f"  * {caveat}" for caveat in result.caveats)
    for blocker in result.blockers:
        yield from _blocker_lines(blocker)
    if result.expectation:
        yield f"\nKnown ({result.expectation.entry}): {result.expectation.reason}"
    if not result.status.is_failure:
        return
    ops = {blocker.op for blocker in result.blockers}
    others = [one for one in run.results if one is not result]
    if alike := [
        one.cell for one in others if one.backend == result.backend and ops & one.confirmed_ops
    ]:
        yield f"\nBlocked by the same ops: {', '.join(alike)}"
    if passing := [
        one.cell for one in others if one.model == result.model and one.status == "pass"
    ]:
        yield f"\nThe same model passes in: {', '.join(passing)}"
    folder = run.folder / result.folder if result.folder else None
    if folder and result.commands:
        yield f"\nTo repeat the tool's steps, in {folder}:"
        yield from (f"  {command}" for command in result.commands)
    yield f"\nLog: {folder / LOG}" if folder and (folder / LOG).is_file() else ""
    yield f"Rerun: {result.rerun}"
    yield f"Minimize: {shlex.join(['conformance', 'minimize', str(run.folder), result.cell])}"


def _blocker_lines(blocker: Blocker) -> Iterator[str]:
    yield f"\n{blocker_text(blocker)}"
    arguments = f"arguments: {', '.join(blocker.arguments)}" if blocker.arguments else ""
    yield from (f"    {line}" for line in (blocker.code, arguments, blocker.detail) if line)


def _try_recipes(cell: Cell, matrix: Matrix, seconds: float | None, *, json: bool) -> int:
    from torch_conformance.cli.terminal import Terminal
    from torch_conformance.execution.pool import WorkerPool
    from torch_conformance.runner.cells import CellRunner, can_be_repaired

    say = Terminal(json=json).say
    say("\nTrying recipes")
    cell = replace(cell, diagnose=True)
    # The run may be old, or of another host, so the search starts from what happens now.
    with (
        CellRunner(WorkerPool(upcoming=[cell]), cache=True) as runner,
        tempfile.TemporaryDirectory() as folder,
    ):
        last = result = runner.run(cell, Path(folder, "plain"))
        say(f"  {cell.id}: {outcome_text(result)}")
        diagnosis, found = result.model_copy(), None
        if can_be_repaired(result):
            found = runner.repair(
                cell, result, matrix.recipes, seconds, lambda x: say(f"  {x}"), try_script=True
            )
        if found:
            last = runner.run_found(found, result, Path(folder, "found"))
    if json:
        print(last.model_copy(update={"repair": result.repair}).to_json())
    if learned := [one for one in result.blockers if one not in diagnosis.blockers]:
        say("\nThe search has added to the diagnosis:")
        say("\n".join(line for one in learned for line in _blocker_lines(one)))
    for line in _repair_lines(last, result.repair):
        say(line)
    return int(last.status not in THROUGH)


def _repair_lines(last: Result, repair: Repair | None) -> Iterator[str]:
    if last.status in THROUGH:
        verb = "passes" if last.status == "pass" else "converts, and this host cannot run it,"
        yield f"\nIt {verb} with: {', '.join(last.recipes) or 'no recipe'}"
    else:
        yield "\nNo set of recipes passes."
    yield from (f"  {line}" for line in (repair.explanation if repair else [last.message]))
    if repair and repair.out_of_time:
        yield "  Raise --repair-seconds to search for longer."
    if repair and repair.matrix_line:
        yield f"\nIn the matrix, under include:\n  {repair.matrix_line}"
    if repair and repair.script:
        yield f"\nAs an export script, which has just been run:\n\n{repair.script}"
