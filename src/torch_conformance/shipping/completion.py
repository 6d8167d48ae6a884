"""The part of the evidence that is known only once a route has passed."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch_conformance.core.host import installed_version
from torch_conformance.core.record import Result
from torch_conformance.core.vocabulary import Status
from torch_conformance.shipping.evidence import AppliedRecipe, Evidence
from torch_conformance.shipping.folder import hashes_of
from torch_conformance.suite.matrix.cell import Cell


def complete_evidence(folder: Path, cell: Cell, result: Result, part: str) -> Evidence:
    evidence = Evidence.read(folder)
    evidence.part, evidence.sizes = part, dict(cell.source.sizes)
    evidence.executed = result.status is Status.PASS
    evidence.versions = {"torch-conformance": installed_version("torch-conformance") or ""}
    evidence.versions |= result.versions
    evidence.sha256 = hashes_of(folder)
    # The commands name files that were not kept, and an option that is a path is this host's.
    options = {key: x for key, x in result.options.items() if _public(x, cell) == x}
    kept = result.model_copy(update={"commands": [], "options": options})
    evidence.result = Result.model_validate(_public(json.loads(kept.to_json()), cell))
    evidence.source = _public(cell.source.spec, cell)
    evidence.recipes = [
        AppliedRecipe(name=recipe.name, explanation=_public(recipe.explanation(), cell))
        for recipe in cell.recipes
    ]
    evidence.not_verified += [*not_verified(evidence.result), *_unbounded(evidence)]
    evidence.write(folder)
    return evidence


def not_verified(result: Result) -> Iterator[str]:
    """What a result that got through does not show."""
    if result.status is Status.CONVERTED:
        yield f"That the runtime loads and runs the file: {result.message}."
    if result.comparison is None:
        yield "That the file computes what the model does. It was never compared: run.py does that."
    else:
        yield from result.comparison.caveats
        if result.quantization != "none" and result.comparison.fidelity:
            yield f"That it is as accurate on inputs unlike {result.comparison.fidelity.data}."


def _unbounded(evidence: Evidence) -> Iterator[str]:
    largest: dict[str, int] = {}
    for one in evidence.signature.inputs:
        for tried in evidence.inputs_tried:
            for name, size in zip(one.shape or (), tried.shapes[one.name], strict=False):
                if isinstance(name, str) and evidence.signature.ranges[name][1] is None:
                    largest[name] = max(size, largest.get(name, 0))
    if largest:
        sizes = ", ".join(f"{name}={size}" for name, size in largest.items())
        yield (
            f"No call was larger than {sizes}. With --size NAME=MIN:MAX, both ends are run, "
            "and run.py refuses what is outside them."
        )


def _public(value: Any, cell: Cell) -> Any:
    """JSON without lines of source, and with each of this host's paths cut to its last name."""
    if isinstance(value, dict):
        return {key: _public(item, cell) for key, item in value.items() if key != "code"}
    if isinstance(value, list):
        return [_public(item, cell) for item in value]
    if not isinstance(value, str):
        return value
    # The model's own folders come first, since their names may hold spaces.
    place = Path(cell.source.spec.removeprefix("hf:")).parent
    for folder in (place, cell.source.folder):
        if folder.is_absolute() and folder.name:
            value = value.replace(f"{folder}/", "")
    # A node of an ONNX file is named like a path, too.
    return re.sub(
        r"(?<![\w./])(/[^\s/]+)(?:/[^\s/]+)*/(?=[^\s/])",
        lambda found: "" if found[1] in _top_folders() else found[0],
        value,
    )


def _top_folders() -> set[str]:
    return {str(entry) for entry in Path("/").iterdir()}
