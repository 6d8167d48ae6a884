"""The cell that `SOURCE --exporter E --backend B` names."""

from pathlib import Path

from torch_conformance.core.errors import InputError
from torch_conformance.reporting.runs.run import is_run
from torch_conformance.sources.source import name_source
from torch_conformance.suite.matrix.cell import Cell, fits


def cell_for_source(spec: str, exporter: str | None, backend: str | None) -> Cell:
    if is_run(Path(spec)):
        raise InputError("this is a run: name one of its cells after it.", Path(spec))
    if exporter is None or backend is None:
        raise InputError("name the route that fails, with --exporter and --backend.")
    if not fits(exporter, backend):
        raise InputError(f"the backend {backend} does not take what the exporter {exporter} makes.")
    try:
        return Cell("model", name_source(spec, Path.cwd()), exporter, backend)
    except ValueError as error:
        raise InputError(str(error)) from None
