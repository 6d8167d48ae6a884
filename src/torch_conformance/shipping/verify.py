"""Comparing a file that exists already with a model."""

import functools
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from torch_conformance.contracts import registry
from torch_conformance.contracts.recipe import Point
from torch_conformance.contracts.shipping import Names
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core import host
from torch_conformance.core.axes import AXES
from torch_conformance.core.errors import InputError
from torch_conformance.core.record import Result, first_fault
from torch_conformance.core.vocabulary import Failure, Stage, Status
from torch_conformance.runner.cells import CellRunner
from torch_conformance.runner.question import Question
from torch_conformance.shipping.cells import (
    cells_for,
    try_model,
    with_shapes,
    without_export,
)
from torch_conformance.shipping.evidence import EVIDENCE, Evidence, sha256_of
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.shipping.worker.tasks import verify_task
from torch_conformance.suite.matrix.cell import Cell


def verify_file(
    file: Path, question: Question, match: Mapping[str, str], without: Sequence[str]
) -> Result:
    """A file that `ship` wrote is compared as its evidence says, unless `question` says else."""
    file, evidence = _locate(file)
    shipped = evidence and evidence.result
    if shipped:
        axes = {axis: [getattr(shipped, axis)] for axis in AXES}
        backends = question.backends or [shipped.backend]
        question = replace(question, backends=backends, axes={**axes, **question.axes})
    if len(set(question.backends)) > 1 or question.exporters:
        raise InputError("verify takes one --backend, and no --exporter.")
    question = replace(question, backends=question.backends[:1] or [_backend_for(file)])
    changed = _changed_files(file.parent, evidence) if evidence else []
    # The names in a file that has been replaced come before those in the evidence.
    order = _order(evidence) if evidence and not changed else None
    task = functools.partial(verify_task, file.resolve(), Hints(order, match, without))

    with tempfile.TemporaryDirectory(prefix="conformance-") as name, CellRunner() as runner:
        scratch = Path(name)
        cell = without_export(cells_for(question, scratch)[0])
        if shipped and shipped.backend == cell.backend:
            cell = _as_shipped(cell, shipped)
        result = None
        if not question.axes.get("shapes") and try_model(runner, cell, scratch).declares_dynamic:
            result = runner.run(with_shapes(cell, "dynamic"), scratch / "cell", task)
        # A file that declares fixed shapes is compared on those.
        if result is None or (result.stage, result.failure) == (Stage.LOAD, Failure.SHAPE):
            result = runner.run(cell, scratch / "cell", task)
    if result.status is Status.INVALID:
        raise InputError(result.message)
    if changed:
        result.notes.append(f"Changed since it was shipped: {', '.join(changed)}.")
    result.diagnosis_note, result.commands = None, []
    return result


def _locate(path: Path) -> tuple[Path, Evidence | None]:
    """The artifact, and the evidence for it. `path` may be the folder that `ship` wrote."""
    if not path.exists():
        raise InputError("does not exist.", path)
    folder = path if (path / EVIDENCE).is_file() else path.parent
    if not (folder / EVIDENCE).is_file():
        return path, None
    try:
        evidence = Evidence.read(folder)
    except ValidationError as error:
        problem = f"cannot be read ({first_fault(error)}). Upgrade, or move it away from the file."
        raise InputError(problem, folder / EVIDENCE) from None
    artifact = folder / evidence.artifact
    if path not in (folder, artifact):
        return path, None
    if not artifact.exists():
        raise InputError("does not exist.", artifact)
    return artifact, evidence


def _backend_for(file: Path) -> str:
    backends = {name: registry.backend_class(name) for name in registry.working("backend")}
    takers = [name for name, one in backends.items() if file.suffix.lower() in one.suffixes]
    if not takers:
        known = sorted({suffix for one in backends.values() for suffix in one.suffixes})
        problem = f"no backend opens such a file. Known: {', '.join(known)}. Or name a --backend."
        raise InputError(problem, file)
    return min(takers, key=lambda name: bool(host.missing_packages(name, backends[name].requires)))


def _changed_files(folder: Path, evidence: Evidence) -> list[str]:
    stem = Path(evidence.artifact).stem
    own = {name: digest for name, digest in evidence.sha256.items() if name.startswith(stem)}
    return [
        name
        for name, digest in own.items()
        if not (folder / name).is_file() or sha256_of(folder / name) != digest
    ]


def _order(evidence: Evidence) -> Names:
    signature = evidence.signature
    return Names([one.name for one in signature.inputs], [one.name for one in signature.outputs])


def _as_shipped(cell: Cell, shipped: Result) -> Cell:
    """With the options, and the recipes that change what a model takes or returns."""
    recipes = []
    for name in shipped.recipes:
        if (recipe := registry.find_recipe(name)) is None:
            raise InputError(
                f"the file was shipped with the recipe {name}, which is not installed."
            )
        recipes += [recipe] if recipe.point is Point.MODULE else []
    options = {**shipped.options, **cell.backend_options}
    tolerances = cell.tolerances
    if shipped.quantized and shipped.comparison and shipped.comparison.sqnr_db is not None:
        # A quantized file must be about as near to the model as it was when it was shipped.
        tolerances = (Tolerance(min_sqnr_db=round(shipped.comparison.sqnr_db - 2, 1)), *tolerances)
    return replace(cell, recipes=tuple(recipes), backend_options=options, tolerances=tolerances)
