"""Writing the export script for a cell with recipes, and running it. It imports no torch."""

from __future__ import annotations

import functools
import runpy
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from torch_conformance.contracts.job import Job
from torch_conformance.contracts.recipe import Point, Recipe, merged
from torch_conformance.core.functions import split_function
from torch_conformance.core.messages import describe, one_line
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.isolation.worker import WorkerDied
from torch_conformance.sources.source import Source
from torch_conformance.suite.matrix.cell import Cell

if TYPE_CHECKING:
    from torch_conformance.execution.prepare import Prepared

_HEAD = '''\
"""Exports a model with the recipes that get it through, and compares the result with PyTorch's.

Usage: python export.py [FOLDER]. The files go into FOLDER, which is `exported` by default.
"""
'''


def script_for(cell: Cell) -> str:
    imports = {"import sys", "from torch_conformance.repair.export_run import ExportRun"}

    def steps(point: Point, variable: str) -> Iterator[str]:
        recipes = cell.recipes_at(point)
        for call in merged(recipes):
            own = [one for one in recipes if one.name in call.name.split("+")]
            yield from (f"# {one_line(one.explanation())}" for one in own)
            yield _call(call, variable, imports)

    lines = ["run = ExportRun(", *(f"    {line}," for line in _settings(cell)), ")"]
    lines += ["model, backend, job = run.model, run.backend, run.job"]
    lines += [*steps(Point.MODULE, "model"), "run.subject(model)", ""]
    program = "program" if cell.recipes_at(Point.PROGRAM) else ""
    if program:
        lines += ["program = run.program()", *steps(Point.PROGRAM, "program")]
    lines += [*steps(Point.OPTIONS, "backend.options"), f"artifact = run.artifact({program})", ""]
    lines += ["converted = backend.convert(artifact, job)", *steps(Point.IR, "converted")]
    lines += ["compiled = backend.compile(converted, job)", "run.compare(run.load(compiled))"]
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    return "\n".join([_HEAD, *ordered, "", *lines, ""])


def _settings(cell: Cell) -> Iterator[str]:
    yield from map(repr, (cell.source.spec, cell.exporter, cell.backend))
    yield 'out=sys.argv[1] if len(sys.argv) > 1 else "exported"'
    settings = {
        **TypeAdapter(Source).dump_python(
            cell.source, mode="json", exclude={"spec"}, exclude_defaults=True
        ),
        "narrowing": [recipe.name for recipe in cell.recipes_at(Point.NARROWING)],
        "axes": cell.axes.changed_axes(),
        "exporter_options": cell.new_exporter().options.model_dump(mode="json", exclude_unset=True),
        "backend_options": cell.new_backend().options.model_dump(mode="json", exclude_unset=True),
        "tolerances": [
            {k: v for k, v in vars(one).items() if v is not None} for one in cell.tolerances
        ],
    }
    yield from (f"{name}={value!r}" for name, value in settings.items() if value)


def _call(recipe: Recipe, variable: str, imports: set[str]) -> str:
    place, name = split_function(recipe.function)
    if place.endswith(".py"):
        imports.add("from torch_conformance.core.functions import load_function")
        name = f"load_function({recipe.function!r})"
    else:
        imports.add(f"from {place} import {name}")
    if recipe.arguments:
        arguments = "".join(f"    {one!r},\n" for one in recipe.arguments)
        return f"{variable} = {name}(\n    {variable},\n{arguments})"
    return f"{variable} = run.apply({name}, {variable})"


def run_script(script: str, cell: Cell, pool: WorkerPool) -> str | None:
    """What went wrong, if anything. It runs in a worker, which has the imports loaded."""
    with tempfile.TemporaryDirectory() as folder, pool.lock_device(cell.axes.device):
        try:
            task = functools.partial(_run, script)
            return pool.perform(task, cell, Path(folder), pool.new_progress(cell))
        except WorkerDied as death:
            return str(death)


def _run(script: str, cell: Cell, prepared: Prepared, job: Job) -> str | None:
    file = job.folder / "export.py"
    file.write_text(script, encoding="utf-8")
    sys.argv[:] = [str(file)]
    try:
        runpy.run_path(str(file), run_name="__main__")
    except (Exception, SystemExit) as error:
        return describe(error)
    return None
