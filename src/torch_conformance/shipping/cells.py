"""The cells that the arguments of `ship` and `verify` stand for."""

import json
from dataclasses import replace
from pathlib import Path

from torch_conformance.core.errors import InputError
from torch_conformance.core.vocabulary import Stage, Status
from torch_conformance.execution.availability import why_unavailable
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.runner.question import Question, matrix_for
from torch_conformance.runner.routes import steps_from_program
from torch_conformance.shipping.worker.tasks import Survey, survey_task
from torch_conformance.suite.matrix.cell import Cell
from torch_conformance.suite.matrix.loading import load_matrix


def cells_for(question: Question, scratch: Path) -> list[Cell]:
    """One for each exporter that reaches the question's one backend, the preferred one first."""
    for axis in question.axes:
        if len(values := question.values(axis)) > 1:
            raise InputError(f"a file has one {axis}: choose among {', '.join(values)}.")
    file = scratch / "matrix.yaml"
    file.write_text(json.dumps(matrix_for(question), ensure_ascii=False), encoding="utf-8")
    return sorted(load_matrix(file).cells, key=steps_from_program)


def with_shapes(cell: Cell, shapes: str) -> Cell:
    return replace(cell, axes=cell.axes.model_copy(update={"shapes": shapes}))


def survey(pool: WorkerPool, cell: Cell) -> Survey | Outcome:
    """What building the model shows, or why there is no point in going on."""
    if reason := why_unavailable(cell):
        return Outcome(Status.UNAVAILABLE, None, reason)
    axes = cell.axes.model_copy(update={"device": "cpu"})
    found = pool.perform_alone(survey_task, replace(cell, axes=axes))
    if isinstance(found, Survey) and found.made_up_weights:
        message = f"the model's weights are made up, so no file is right: {found.made_up_weights}"
        return Outcome(Status.INVALID, Stage.BUILD, message)
    return found
