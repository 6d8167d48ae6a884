"""Comparing a file that exists already with a model."""

import contextlib
import functools
import mmap
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path

from pydantic import ValidationError

from torch_conformance.contracts import registry
from torch_conformance.contracts.recipe import Point
from torch_conformance.contracts.shipping import Names
from torch_conformance.contracts.tolerance import Tolerance
from torch_conformance.core import host
from torch_conformance.core.axes import MODEL_AXES
from torch_conformance.core.bundled import manual_page
from torch_conformance.core.errors import InputError
from torch_conformance.core.files import sha256_of
from torch_conformance.core.record import Result, first_fault
from torch_conformance.core.sizes import Range
from torch_conformance.core.vocabulary import THROUGH, Failure, Stage, Status
from torch_conformance.execution.engine import result_of
from torch_conformance.execution.outcome import Outcome
from torch_conformance.execution.pool import WorkerPool
from torch_conformance.isolation.worker import WorkerDied
from torch_conformance.runner.cells import CellRunner
from torch_conformance.runner.question import Question
from torch_conformance.runner.scratch import scratch_folder
from torch_conformance.shipping.cells import cells_for, survey, with_shapes
from torch_conformance.shipping.evidence import EVIDENCE, Evidence, Signature
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.shipping.worker.tasks import FileCell, FileSource, accepted_task, verify_task
from torch_conformance.suite.matrix.cell import Cell


def verify_file(
    path: Path, question: Question, match: Mapping[str, str], without: Sequence[str]
) -> Result:
    """A file that `ship` wrote is compared as its evidence says, unless `question` says else.

    The status is `pass` or `converted` only if the file was compared, and matches.
    """
    if len(set(question.backends)) > 1 or question.exporters:
        raise InputError("verify takes one --backend, and no --exporter.")
    file, evidence = _locate(path)
    if evidence is None:
        return _verify(file, None, False, question, Hints(None, match, without))
    whole = file != path
    folder = path.resolve() if whole and evidence.folder_checked else None
    comparison = evidence.result and evidence.result.comparison
    fidelity = comparison.fidelity if comparison else None
    hints = Hints(_order(evidence), match, without, fidelity=fidelity, folder=folder)
    result = _verify(file, evidence, whole, question, hints)
    of_parts = replace(question, source=question.source.removesuffix(f"#{evidence.part}"))
    for part in evidence.parts if whole and result.status in THROUGH else ():
        if (other := verify_file(path / part, of_parts, {}, ())).status not in THROUGH:
            return other.model_copy(update={"message": f"{part}: {other.message}"})
    return result


def _verify(
    file: Path, evidence: Evidence | None, whole: bool, asked: Question, hints: Hints
) -> Result:
    question = _with_defaults(asked, evidence) if evidence else asked
    question = replace(question, backends=question.backends[:1] or [_backend_for(file)])
    if not registry.backend_class(question.backends[0]).suffixes:
        page = manual_page("plugins")
        raise InputError(f"the backend {question.backends[0]} opens no file: see {page}.")
    with scratch_folder() as scratch, CellRunner() as runner:
        cell = _file_cell(cells_for(question, scratch)[0])
        if evidence and (changes := _changes(file.parent, evidence, whole)):
            return result_of(cell, Outcome(Status.FAIL, Stage.LOAD, changes, kind=Failure.ERROR))
        if evidence and evidence.result and evidence.result.backend == cell.backend:
            cell = _as_shipped(cell, evidence.result)

        found = survey(runner.pool, cell)
        if isinstance(found, Outcome):
            result = result_of(cell, found)
        else:
            if found.varying and not question.axes.get("shapes"):
                cell = with_shapes(cell, "dynamic")
            if evidence:
                cell = _within(cell, evidence.signature, evidence.sizes, asked)
            elif signature := _accepted(runner.pool, cell, file.resolve(), hints, scratch):
                cell = _within(cell, signature, {}, asked)
            task = functools.partial(verify_task, file.resolve(), hints)
            result = runner.run(cell, scratch / "cell", task)
    if result.status is Status.INVALID:
        raise InputError(result.message)
    if result.status in THROUGH and result.comparison is None:
        result.status = Status.UNAVAILABLE
    result.diagnosis_note, result.commands = None, []
    return result


def _file_cell(cell: Cell) -> Cell:
    given = {one.name: getattr(cell, one.name) for one in fields(cell)}
    return replace(FileCell(**given), exporter="file", diagnose=False)


def _locate(path: Path) -> tuple[Path, Evidence | None]:
    """The artifact, and the evidence for it. `path` may be the folder that `ship` wrote."""
    folder = path if (path / EVIDENCE).is_file() else path.parent
    if (folder / EVIDENCE).is_file():
        try:
            evidence = Evidence.read(folder)
        except ValidationError as error:
            fault = f"cannot be read ({first_fault(error)}). Upgrade, or move it from the file."
            raise InputError(fault, folder / EVIDENCE) from None
        if path in (folder, folder / evidence.artifact):
            return folder / evidence.artifact, evidence
    if not path.exists():
        raise InputError("does not exist.", path)
    if (path / "run.py").is_file():
        raise InputError(f"has lost its {EVIDENCE}. Ship it again, or name the file in it.", path)
    return path, None


def _with_defaults(question: Question, evidence: Evidence) -> Question:
    if evidence.part and not question.source.endswith(f"#{evidence.part}"):
        # A size may be meant for another part.
        sizes = {name: x for name, x in question.sizes.items() if name in evidence.signature.ranges}
        question = replace(question, source=f"{question.source}#{evidence.part}", sizes=sizes)
    if (shipped := evidence.result) is None:
        return question
    axes = {axis: [getattr(shipped, axis)] for axis in MODEL_AXES}
    backends = question.backends or [shipped.backend]
    return replace(question, backends=backends, axes={**axes, **question.axes})


def _backend_for(file: Path) -> str:
    """By the suffix. Of those that share it, one with a marker opens only files that hold it."""
    backends = {name: registry.backend_class(name) for name in registry.working("backend")}
    takers = {name: one for name, one in backends.items() if file.suffix.lower() in one.suffixes}
    marked = [name for name, one in takers.items() if one.marker and _holds(file, one.marker)]
    if not (fitting := marked or [name for name, one in takers.items() if not one.marker]):
        known = sorted({suffix for one in backends.values() for suffix in one.suffixes})
        problem = f"no backend opens such a file. Known: {', '.join(known)}. Or name a --backend."
        raise InputError(problem, file)
    return min(fitting, key=lambda name: bool(host.missing_packages(name, takers[name].requires)))


def _holds(file: Path, marker: bytes) -> bool:
    if not file.is_file() or not file.stat().st_size:
        return False
    with file.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(marker) >= 0


def _changes(folder: Path, evidence: Evidence, whole: bool) -> str:
    """What differs from the evidence: in the `whole` folder, or else in the artifact's files."""
    stem = "" if whole else f"{Path(evidence.artifact).stem}."
    hashes = {name: digest for name, digest in evidence.sha256.items() if name.startswith(stem)}
    if not any(Path(name).is_relative_to(evidence.artifact) for name in hashes):
        return f"{EVIDENCE} has no hash of {evidence.artifact}"
    missing = [name for name in hashes if not (folder / name).is_file()]
    changed = [x for x in hashes if x not in missing and sha256_of(folder / x) != hashes[x]]
    found = {"missing": missing, "changed": changed}
    return "; ".join(
        f"{what} since it was shipped: {', '.join(names)}" for what, names in found.items() if names
    )


def _order(evidence: Evidence) -> Names:
    signature = evidence.signature
    return Names([one.name for one in signature.inputs], [one.name for one in signature.outputs])


def _as_shipped(cell: Cell, shipped: Result) -> Cell:
    """With the options, and the recipes that change them or what a model takes or returns."""
    recipes = []
    for name in shipped.recipes:
        if (recipe := registry.find_recipe(name)) is None:
            raise InputError(
                f"the file was shipped with the recipe {name}, which is not installed."
            )
        recipes += (
            [recipe] if recipe.point in (Point.MODULE, Point.NARROWING, Point.OPTIONS) else []
        )
    options = {**shipped.options, **cell.backend_options}
    # The floors that the user set for `ship` hold, unless others are set now.
    then = shipped.comparison.tolerance if shipped.comparison else {}
    floors = Tolerance(min_sqnr_db=then.get("min_sqnr_db"), min_agreement=then.get("min_agreement"))
    tolerances = (floors, *cell.tolerances)
    return replace(cell, recipes=tuple(recipes), backend_options=options, tolerances=tolerances)


def _accepted(
    pool: WorkerPool, cell: Cell, file: Path, hints: Hints, scratch: Path
) -> Signature | None:
    """None also where anything fails, which the comparison then reports."""
    # `--size` may name a dimension that only the file has.
    cell = replace(cell, source=replace(cell.source, sizes=()))
    with pool.lock_device(cell.axes.device), contextlib.suppress(WorkerDied):
        if pool.prepare(cell).failure is None:
            task = functools.partial(accepted_task, file, hints)
            return pool.perform(task, cell, scratch, pool.new_progress(cell))
    return None


def _within(cell: Cell, signature: Signature, sizes: Mapping[str, Range], asked: Question) -> Cell:
    """The cell that tests all the inputs of `signature`, as far as `--shapes` allows."""
    shapes = (asked.axes.get("shapes") or ["dynamic" if signature.varies else "static"])[0]
    if shapes == "dynamic" and not signature.varies:
        return cell
    source = FileSource(
        **vars(cell.source), signature=signature.model_dump_json(), shipped_sizes=(*sizes.items(),)
    )
    return with_shapes(replace(cell, source=source), shapes)
