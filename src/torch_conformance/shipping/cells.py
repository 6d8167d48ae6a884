"""The cells that the arguments of `ship` and `verify` stand for."""

import json
from dataclasses import fields, replace
from pathlib import Path

from torch_conformance.contracts import registry
from torch_conformance.core.bundled import manual_page
from torch_conformance.core.errors import InputError
from torch_conformance.core.record import Result
from torch_conformance.runner.cells import CellRunner
from torch_conformance.runner.question import Question, matrix_for
from torch_conformance.shipping.worker.tasks import FileCell, build_only
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.suite.matrix.loading import load_matrix


def cells_for(question: Question, scratch: Path) -> list[Cell]:
    """One for each exporter that reaches the question's one backend."""
    for axis in question.axes:
        if len(values := question.values(axis)) > 1:
            raise InputError(f"a file has one {axis}: choose among {', '.join(values)}.")
    (backend,) = question.backends
    if not registry.backend_class(backend).suffixes:
        raise InputError(
            f"the backend {backend} cannot save or open a file. Its plugin needs `suffixes`, "
            f"`save` and `script`: see {manual_page('plugins')}."
        )
    file = scratch / "matrix.yaml"
    file.write_text(json.dumps(matrix_for(question), ensure_ascii=False), encoding="utf-8")
    return load_matrix(file).cells


def with_shapes(cell: Cell, shapes: str) -> Cell:
    return replace(cell, axes=cell.axes.model_copy(update={"shapes": shapes}))


def without_export(cell: Cell) -> Cell:
    given = {one.name: getattr(cell, one.name) for one in fields(cell)}
    return replace(FileCell(**given), exporter="file", diagnose=False)


def try_model(runner: CellRunner, cell: Cell, scratch: Path) -> Result:
    """Build and call the model, to learn whether it works and declares dynamic dimensions."""
    return runner.run(without_export(cell), scratch / "cell", build_only)
