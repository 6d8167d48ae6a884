"""`conformance report`: merge runs into the dashboard."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from torch_conformance.core.errors import InputError


def report(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="The runs of one night, or folders that hold them."),
    ],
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
) -> None:
    """Merge runs into the dashboard, and add them to its history."""
    from torch_conformance.reporting.analysis.durations import seconds_by_model
    from torch_conformance.reporting.dashboard.site import FRONT_PAGE, publish
    from torch_conformance.reporting.dashboard.view import plural
    from torch_conformance.reporting.runs.discovery import find_runs
    from torch_conformance.reporting.runs.merge import ExpectedCell, merge
    from torch_conformance.suite.matrix.loading import load_matrix
    from torch_conformance.suite.matrix.shards import write_durations

    if expect_cuda and not expect:
        raise InputError("--expect-cuda needs a matrix: add --expect matrix.yaml.")
    owed = [
        ExpectedCell(key=cell.key, matrix=str(file))
        for file in expect or ()
        for cell in load_matrix(file).cells
        if expect_cuda or cell.axes.device == "cpu"
    ]
    # Every record read stays in use to the end, so searching them for garbage only costs time.
    gc.disable()
    found = [run for path in runs for run in find_runs(path)]
    try:
        view = publish(found, out, keep, owed)
        if durations:
            write_durations(durations, seconds_by_model(merge(found).results))
    except OSError as error:
        raise InputError(f"cannot publish: {error}", out) from None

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
    typer.echo(out / FRONT_PAGE)
