"""`conformance update`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from torch_conformance.cli import options
from torch_conformance.core.bundled import bundled_suite
from torch_conformance.core.errors import InputError
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.loading import default_matrix, load_matrix
from torch_conformance.suite.matrix.op_cells import OP_MATRIX, op_matrix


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
    results = [one for run in loaded for one in run.results]
    if file.resolve() == bundled_suite() / OP_MATRIX and Path.cwd() != bundled_suite():
        file = _own_op_suite({result.backend for result in results})
    elif file.resolve().parent == bundled_suite() and bundled_suite().name == "bundled":
        raise InputError(
            "the bundled manifests belong to the installed package. Start a suite of your own "
            "with `conformance init`, or name one with --matrix."
        )
    asked = Filters(cell=[result.cell for result in results if result.samples])
    lines = update_manifests(load_matrix(file, asked), results)
    print("\n".join(lines) or "The manifests agree with the runs.")


def _own_op_suite(backends: set[str]) -> Path:
    """The bundled manifests are the package's, so the working folder gets a copy to change."""
    from torch_conformance.suite.manifests.manifest import MANIFESTS

    if OP_MATRIX.exists() and op_matrix() != OP_MATRIX:
        raise InputError("is another suite. Move it away, or update in another folder.", OP_MATRIX)
    for file in (OP_MATRIX, *(OP_MATRIX.parent / MANIFESTS / f"{x}.yaml" for x in backends)):
        if (bundled_suite() / file).exists() and not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundled_suite() / file, file)
            print(f"wrote {file}, which `conformance ops` now uses in this folder")
    return OP_MATRIX
