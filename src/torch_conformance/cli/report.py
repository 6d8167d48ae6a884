"""`conformance report`: merge runs into the dashboard."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.wording import plural

if TYPE_CHECKING:
    from torch_conformance.reporting.dashboard.view import View
    from torch_conformance.reporting.runs.merge import ExpectedCell


def report(
    runs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RUN...", help="The runs of one night, or folders that hold them."),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The site. One that exists gains a night.")
    ] = Path("reports", "site"),
    keep: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Forget all but the latest N nights."),
    ] = None,
    durations: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Also record each model's seconds. --shard reads conformance/durations.json.",
        ),
    ] = None,
    expect: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="MATRIX", help="Its cells are missing if no run has them. Repeatable."
        ),
    ] = None,
    expect_cuda: Annotated[
        bool, typer.Option("--expect-cuda", help="Their CUDA cells too, not only the CPU's.")
    ] = False,
    expect_macos: Annotated[
        list[str] | None,
        typer.Option(
            metavar="BACKEND", help="The first matrix's cells on it need a macOS run. Repeatable."
        ),
    ] = None,
    night: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The night to start or join. Default: the runs' own."),
    ] = None,
    remove_night: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take this night out of the site.")
    ] = None,
) -> None:
    """Merge runs into the dashboard, and add them to its history."""
    from torch_conformance.reporting.analysis.durations import seconds_by_model
    from torch_conformance.reporting.dashboard import site
    from torch_conformance.reporting.runs.discovery import find_runs
    from torch_conformance.reporting.runs.merge import merge
    from torch_conformance.suite.matrix.shards import write_durations

    if remove_night is not None and (runs or night or expect or durations or keep):
        raise InputError("--remove-night takes only --out.")
    if remove_night is None and not runs and not expect:
        raise InputError("name the runs of a night, or a folder that holds them.")
    expected = _expected_cells(expect or [], expect_cuda, expect_macos or [])
    # Every record read stays in use to the end, so searching them for garbage only costs time.
    gc.disable()
    found = [run for path in runs or () for run in find_runs(path, allow_none=bool(expected))]
    try:
        if remove_night is not None:
            view = site.remove_night(out, remove_night)
            what = f"Removed the night {remove_night}."
        else:
            added, view = site.publish(found, out, keep, expected, night)
            what = f"{'Started' if added.is_new else 'Joined'} the night {added.night.name}."
            for run, home in added.left_out:
                what += f" Left out {run.folder}, which is of the night {home}."
            if added.night.name != view.nights[-1].name:
                what += f" The site shows the latest, {view.nights[-1].name}."
        if durations and found:
            write_durations(durations, seconds_by_model(merge(found).results))
    except OSError as error:
        raise InputError(f"cannot publish: {error}", out) from None
    _describe(view)
    typer.echo(what)
    typer.echo(out / site.FRONT_PAGE)


def _expected_cells(files: list[Path], cuda: bool, on_macos: list[str]) -> "list[ExpectedCell]":
    from torch_conformance.reporting.runs.merge import ExpectedCell
    from torch_conformance.suite.matrix.loading import load_matrix

    for flag, given in (("--expect-cuda", cuda), ("--expect-macos", on_macos)):
        if given and not files:
            raise InputError(f"{flag} needs a matrix: add --expect matrix.yaml.")
    matrices = list(map(load_matrix, files))
    for name in on_macos:
        if name not in matrices[0].backends:
            raise InputError(unknown_name("backend", name, matrices[0].backends), files[0])
    return [
        ExpectedCell(
            key=cell.key,
            matrix=str(matrix.file),
            os="macos" if matrix is matrices[0] and cell.backend in on_macos else None,
        )
        for matrix in matrices
        for cell in matrix.cells
        if cuda or cell.axes.device == "cpu"
    ]


def _describe(view: "View") -> None:
    table = view.table
    typer.echo(
        f"{plural(len(table.cells), 'cell')} from {plural(len(table.runs), 'run')}; "
        f"{plural(len(view.nights), 'night')} in the history."
    )
    if view.counts["missing"]:
        shards = "".join(f" Shard {shard} is absent." for shard in table.absent_shards)
        typer.echo(f"{plural(view.counts['missing'], 'cell')} never reported.{shards}")
    if view.diff:
        typer.echo(f"Since the night before: {view.diff.headline.lower()}.")
