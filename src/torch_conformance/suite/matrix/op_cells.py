"""The cells of the op suite, whose matrix has one model that stands for every op."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torch_conformance.core.axes import Axes
from torch_conformance.core.bundled import bundled_suite
from torch_conformance.core.errors import InputError
from torch_conformance.core.files import read_text
from torch_conformance.sources.ops.catalog import EVERY_OP, OpSpec, installed_ops
from torch_conformance.suite.matrix.cell import DEFAULT, Cell
from torch_conformance.suite.matrix.filters import Filters

OP_MATRIX = Path("ops", "matrix.yaml")


def op_matrix() -> Path:
    """The working folder's own, beside which a maintainer keeps manifests, or the bundled one."""
    is_own = OP_MATRIX.is_file() and EVERY_OP in read_text(OP_MATRIX)
    return OP_MATRIX if is_own else bundled_suite() / OP_MATRIX


def dtype_of(axes: Axes) -> str:
    return axes.precision if axes.dtype == "float" else axes.dtype


def op_cells(routes: Sequence[Cell], asked: Filters) -> list[Cell]:
    """Each op on the routes that are asked for. Where none is, on the matrix's default ones."""
    if not (backends := asked.named("backend")):
        routes = [cell for cell in routes if DEFAULT in cell.tags]
    wanted: list[Cell] = []
    for backend in backends or dict.fromkeys(cell.backend for cell in routes):
        own = [cell for cell in routes if cell.backend == backend]
        fitting = list(dict.fromkeys(cell.exporter for cell in own))
        exporters = asked.named("exporter") or fitting[:1]
        if backends and not set(exporters) & set(fitting):
            raise InputError(
                f"{backend} cannot be reached through {' or '.join(exporters) or 'these exporters'}"
                f". Give --exporter {' or '.join(fitting) or 'and the name of one that fits'}."
            )
        wanted += [cell for cell in own if cell.exporter in exporters]
    return [
        replace(cell, model=op.name, source=replace(cell.source, spec=str(OpSpec(op.name, dtype))))
        for op in installed_ops()
        if not op.why_left_out
        for cell in wanted
        if (dtype := dtype_of(cell.axes)) in op.dtypes
    ]
