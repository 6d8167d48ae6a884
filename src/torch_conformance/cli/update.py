"""`conformance update`."""

from pathlib import Path
from typing import Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.core.bundled import bundled_suite
from torch_conformance.core.errors import InputError
from torch_conformance.suite.matrix.loading import default_matrix, load_matrix


def update(
    runs: Annotated[list[Path], typer.Argument(help="Folders of runs.", metavar="RUN...")],
    matrix: options.MatrixFile = None,
) -> None:
    """Bring the manifests in line with the runs."""
    from torch_conformance.reporting.runs.run import read_run
    from torch_conformance.suite.manifests.update import update_manifests

    loaded = [read_run(folder) for folder in runs]
    ran = Path(loaded[0].header.matrix)
    file = matrix or (ran if ran.is_file() else default_matrix())
    if file.resolve().parent == bundled_suite() and bundled_suite().name == "bundled":
        raise InputError(
            "the bundled manifests belong to the installed package. Start a suite of your own "
            "with `conformance init`, or name one with --matrix."
        )
    lines = update_manifests(load_matrix(file), [one for run in loaded for one in run.results])
    print("\n".join(lines) or "The manifests agree with the runs.")
